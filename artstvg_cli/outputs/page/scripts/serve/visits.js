// Who was there. While no search is open, the visits are listed, and have thumbnails on the timeline.
const MAX_VISITS = 20000;  // of the latest videos; the earlier ones are only counted
const THUMBNAIL_PX = 56, THUMBNAIL_ROWS = 3;
const visits = { sections: new Map(), revisions: new Map(), pictures: new Map() };
const visitsIn = video => Object.values(video.visits.counts).reduce((sum, count) => sum + count, 0);

function showVisits() {
  if (!search.id) setResults([...visits.sections.values()], []);
}

async function refreshVisits() {
  const wanted = [], latestFirst = library.videos.filter(video => video.visits && isPlayable(video)).sort((a, b) => b.began - a.began);
  let count = 0;
  for (const video of latestFirst) {
    if (count < MAX_VISITS) wanted.push(video);
    count += visitsIn(video);
  }
  const stale = wanted.filter(video => visits.revisions.get(video.id) !== video.visits.revision);
  if (search.id || (!stale.length && wanted.length === visits.sections.size)) return;
  for (const video of stale) {
    const section = await get(`/api/videos/${video.id}/visits`).catch(() => null);  // its file may just have changed
    if (!section) continue;
    visits.sections.set(video.id, section);
    visits.revisions.set(video.id, video.visits.revision);
  }
  const shown = wanted.filter(video => visits.sections.has(video.id)).sort((a, b) => a.began - b.began);
  visits.sections = new Map(shown.map(video => [video.id, visits.sections.get(video.id)]));
  for (const id of visits.revisions.keys()) if (!visits.sections.has(id)) visits.revisions.delete(id);
  showVisits();
}

function visitsSummary() {
  const surveyed = library.videos.filter(video => video.visits && isPlayable(video)), counts = new Map();
  for (const [kind, count] of surveyed.flatMap(video => Object.entries(video.visits.counts))) {
    counts.set(kind, count + (counts.get(kind) ?? 0));
  }
  const total = surveyed.reduce((sum, video) => sum + visitsIn(video), 0), left = server.videos - server.failed - server.indexed;
  const kinds = [...counts].sort((a, b) => b[1] - a[1]).map(([kind, count]) => `${kind}: ${count}`).join(", ");
  const isCut = results.order.length < total && results.order.length >= MAX_VISITS;
  return !surveyed.length ? "" : `Who was there: ${counted(total, "visit")}${kinds && ` (${kinds})`}${left > 0 ? ", so far" : ""}`
    + (isCut ? `. The latest ${counted(visits.sections.size, "video")} are listed` : "");
}

// Returns the thumbnails that go under a camera's lane. Where they crowd, zooming in shows the rest.
function thumbnailStrip(marks) {
  const room = LANE_WIDTH * THUMBNAIL_PX / ($("#stage").clientWidth * 0.7), rowEnds = [], buttons = [];
  const inView = marks.filter(mark => mark.layer === "visit" && mark.right >= 0 && mark.left <= LANE_WIDTH);
  for (const { event, left } of inView.sort((a, b) => a.left - b.left)) {
    const at = clamp(left, 0, LANE_WIDTH - room), free = rowEnds.findIndex(end => end <= at), row = free < 0 ? rowEnds.length : free;
    if (row === THUMBNAIL_ROWS) continue;
    rowEnds[row] = at + room;
    const { hit } = event.parts[0], button = visits.pictures.get(event.key) ?? thumbnailButton(event);
    Object.assign(button, { title: `${hit.noun} at ${clock(hit.start)}`, onclick: () => select(results.events.get(event.key), { reveals: true }) });
    button.style = `left: ${100 * at / LANE_WIDTH}%; --row: ${row}`;
    buttons.push(button);
  }
  return buttons.length > 0 && element("div", { className: "strip", style: `--rows: ${rowEnds.length}` }, ...buttons);
}

function thumbnailButton(event) {
  const picture = element("img", { src: BLANK, alt: event.parts[0].hit.noun });
  wantThumbnail(picture, footage.thumbnailOf(event.parts[0]));
  visits.pictures.set(event.key, element("button", { tabIndex: -1 }, picture));  // its card is reached by Tab
  return visits.pictures.get(event.key);
}

$("#open-overview").onclick = () => location.hash = "";
