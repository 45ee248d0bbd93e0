// The served videos: how they are played, and the list of them with their progress.
const AROUND_S = 5;  // can be played on each side of a hit
const MAX_LISTED_FILES = 200;
const library = { videos: [], errors: [], revision: null, playback: new Map() };
const videoUrl = (video, path, more) => urlOf(`/api/videos/${video.id}/${path}`, { footage: video.footage, ...more });

const footage = {
  // A result knows its video's real length, and the library perhaps only what the header says.
  videos() {
    const known = [...library.videos.filter(video => video.footage), ...results.sections.map(section => section.video)];
    return [...new Map(known.map(video => [video.id, video])).values()];
  },

  thumbnailOf: ({ hit, video }) => urlOf(hit.kind === "visit"
    ? `/api/videos/${video.id}/visits/${hit.id}/thumbnail` : `/api/searches/${search.id}/thumbnails/${video.id}/${hit.id}`),

  underLane: marks => thumbnailStrip(marks),

  rangeOf({ hit, video }) {
    if (!hit) return [0, video.duration || 1];
    const [start, end] = decisionOf(hit).span ?? [hit.start, hit.end], last = Math.max(hit.end, end);
    return [Math.max(0, Math.min(hit.start, start) - AROUND_S), Math.min(last + AROUND_S, video.duration || last)];
  },

  // The file itself is tried first. If the browser cannot play it, the server cuts pieces.
  async pieceAt(part, time) {
    const { video } = part, duration = video.duration || this.rangeOf(part)[1];
    if (!library.playback.has(video.footage)) {
      library.playback.set(video.footage, await (await fetched(videoUrl(video, "playback"))).json());
    }
    const { direct, piece_seconds: length } = library.playback.get(video.footage), number = Math.floor(time / length);
    if (direct) return { url: videoUrl(video, "file"), start: 0, end: duration, shift: 0, direct };
    const urlOfPiece = n => videoUrl(video, `pieces/${n}`, { duration }), start = number * length;
    if (player.isPlaying && start + length < this.rangeOf(part)[1]) {
      // Have the next piece cut while this one plays.
      firstByteOf(urlOfPiece(number)).then(() => firstByteOf(urlOfPiece(number + 1))).catch(() => {});
    }
    return { url: urlOfPiece(number), start, end: Math.min(start + length, duration), shift: start };
  },

  async giveUpOn({ video }, piece) {
    await firstByteOf(piece.url);  // which throws the server's own reason, if it has one
    if (!piece.direct) throw new Error("this browser cannot play H.264");
    library.playback.get(video.footage).direct = false;
  },

  watch(video, at) {
    select({ key: video.id, kind: "footage", parts: [{ video, offset: 0 }] }, { plays: false, at });
  },
};

const isPlayable = video => Boolean(video.footage) && !["failed", "missing"].includes(video.state);
const firstByteOf = url => fetched(url, { headers: { range: "bytes=0-0" } });

function showIndexing({ ready, videos, indexed, failed, missing }) {
  const done = !ready ? "loading the models" : indexed + failed < videos ? `indexing, ${indexed} of ${videos}` : counted(videos, "file");
  setText($("#indexing"), done);
  setText($("#failures"), [failed && `${failed} failed`, missing && `${missing} missing`].filter(Boolean).join(", "));
}

function stateText(video, indexing) {
  if (video.id === indexing?.video) {
    const share = video.duration && Math.min(100, Math.round(100 * indexing.seconds / video.duration));
    return `indexing, ${video.duration ? `${share}%` : clock(indexing.seconds, 0)}`;
  }
  return !isPlayable(video) && video.error ? video.error : [video.state, video.error].filter(Boolean).join("; ");
}

// Its buttons are kept from one call to the next, so that the focus stays while progress is shown.
function showFiles(indexing) {
  if (!$("#footage").open) return;
  const words = $("#find-file").value.toLowerCase(), holder = $("#files");
  const videos = library.videos.filter(video => video.path.toLowerCase().includes(words));
  const listed = [...videos.filter(video => video.error), ...videos.filter(video => !video.error)].slice(0, MAX_LISTED_FILES);
  const remarks = [...library.errors, videos.length > listed.length && `And ${videos.length - listed.length} more.`,
    !library.videos.length && "There is no video here yet. New files are picked up by themselves."].filter(Boolean);
  while (holder.children.length > listed.length + remarks.length) holder.lastChild.remove();
  [...listed, ...remarks].forEach((video, n) => {
    const entry = holder.children[n] ?? holder.appendChild(element("button", { className: "entry" }, element("span"), element("small")));
    setText(entry.firstChild, video.path ?? video);
    setText(entry.lastChild, video.path ? stateText(video, indexing) : "");
    entry.lastChild.className = video.error ? "warning" : "";
    entry.disabled = !isPlayable(video);
    entry.onclick = () => {
      $("#footage").close();
      footage.watch(video, 0);
    };
  });
}

$("#find-file").oninput = () => showFiles(server.indexing);
$("#open-footage").onclick = () => {
  $("#footage").showModal();
  showFiles(server.indexing);
};
