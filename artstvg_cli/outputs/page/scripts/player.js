// Plays an event with its box. All times here are the event's, whichever file is really playing:
// the source, or a *piece* that was cut from it, whose own times are less by its `shift`.
//
// `footage` says where the pictures come from. A report and the server each define it.
const LAST_MOMENT_S = 0.002, NEAR_END_S = 0.05, INTO_FRAME_S = 0.001;
const video = $("video");
const player = {
  event: null,
  part: null,
  piece: null,
  sought: 0,  // the time that it is going to; null once it is there
  turn: 0,  // counts the seeks, so that one which has been overtaken gives up
  isPlaying: false,
  stopsAtEnd: false,  // of the event's span; if it was started past that, it plays on
};

function now() {
  const { sought, part, piece } = player;
  return sought ?? clamp(video.currentTime + piece.shift, piece.start, piece.end) + part.offset;
}

const rangeOfPart = part => footage.rangeOf(part, player.event).map(time => time + part.offset);
const playable = () => [rangeOfPart(player.event.parts[0])[0], rangeOfPart(player.event.parts.at(-1))[1]];
const spanOf = event => event.marked ?? (event.kind === "footage" ? playable() : stateOf(event).span);

function setNotice(text, isWaiting = false) {
  setText($("#notice"), text);
  $("#notice").hidden = !text;
  $("#notice").className = isWaiting ? "waiting" : "";
}

function unload(notice) {
  Object.assign(player, { sought: player.event ? now() : 0, piece: null, isPlaying: false, turn: player.turn + 1 });
  video.removeAttribute("src");
  video.load();
  setNotice(notice);
  drawPlayer();
}

async function seek(time, plays = player.isPlaying) {
  const turn = ++player.turn, part = partAt(player.event, time), [first, last] = rangeOfPart(part);
  const sought = clamp(time, first, last - LAST_MOMENT_S);
  Object.assign(player, { sought, part, isPlaying: plays, stopsAtEnd: sought < spanOf(player.event)[1] - NEAR_END_S });
  video.pause();
  drawPlayer();
  try {
    const piece = await footage.pieceAt(part, sought - part.offset);
    if (turn !== player.turn) return;
    const isLoaded = await load(piece.url);
    if (turn !== player.turn) return;
    if (!isLoaded) return await retry(part, piece);
    video.currentTime = sought - part.offset - piece.shift + INTO_FRAME_S;
    video.playbackRate = $("#speed").value;
    Object.assign(player, { piece, sought: null });
    setNotice("");
    if (player.isPlaying) video.play().catch(() => turn === player.turn && pause());
    drawPlayer();
  } catch (error) {
    if (turn === player.turn) unload(`This cannot be played: ${error.message}.`);
  }
}

async function retry(part, piece) {
  const turn = player.turn;
  await footage.giveUpOn(part, piece);  // which throws unless there is another way
  if (turn === player.turn) seek(now());
}

// Returns whether the browser can show this file.
async function load(url) {
  if (video.getAttribute("src") !== url || video.error) {
    video.src = url;
    setNotice("Loading…", true);
  }
  if (!video.readyState) {
    const listening = new AbortController();
    await new Promise(resolve => {
      for (const name of ["loadedmetadata", "error"]) video.addEventListener(name, resolve, { signal: listening.signal });
    });
    listening.abort();
  }
  return !video.error && video.videoWidth > 0;
}

function pause() {
  player.isPlaying = false;
  video.pause();
  drawPlayer();
}

function togglePlaying() {
  if (player.isPlaying) return pause();
  const [start, end] = spanOf(player.event);
  const isAtAnEnd = [end, playable()[1]].some(time => Math.abs(now() - time) <= NEAR_END_S);
  seek(isAtAnEnd ? start : now(), true);
}

// Stops at the event's end, and otherwise goes on into the next piece or the next file.
function advance() {
  if (!player.isPlaying || player.sought != null) return;
  const { event, part, piece } = player, end = spanOf(event)[1], pieceEnd = piece.end + part.offset;
  if (player.stopsAtEnd && now() >= end - NEAR_END_S / 2) return seek(end - LAST_MOMENT_S, false);
  if (!video.ended && now() < pieceEnd - NEAR_END_S / 2) return;
  const next = event.parts[event.parts.indexOf(part) + 1];
  if (pieceEnd < rangeOfPart(part)[1] - NEAR_END_S) seek(pieceEnd + INTO_FRAME_S);
  else if (next) seek(rangeOfPart(next)[0]);
  else seek(player.stopsAtEnd ? Math.min(end - LAST_MOMENT_S, pieceEnd) : pieceEnd, false);
}

function drawPlayer() {
  setText($("#play"), player.isPlaying ? "Pause" : "Play");
  $("#transport").disabled = !player.event;
  drawPlayhead();
  if (!player.event) {
    setText($("#clock"), "");
    $("#span").style.width = 0;
    $("#others").removeAttribute("d");
    return $("#box").setAttribute("visibility", "hidden");
  }
  const time = now(), [first, last] = playable(), [start, end] = spanOf(player.event);
  const share = at => 100 * clamp((at - first) / (last - first), 0, 1), { hit, offset } = partAt(player.event, time);
  Object.assign($("#scrub"), { min: rounded(first, 2), max: rounded(last, 2), value: time, ariaValueText: clock(time, 2) });
  Object.assign($("#span").style, { left: `${share(start)}%`, width: `${hit || player.event.marked ? share(end) - share(start) : 0}%` });
  setText($("#clock"), clock(time, 2));

  const own = time - offset, isHidden = hit?.gaps.some(([from, to]) => from + 0.01 < own && own < to);
  const hasBox = hit?.boxes.length > 0 && !isHidden && hit.start <= own + INTO_FRAME_S && own < hit.end;  // not where it was lengthened
  const isShown = player.sought == null && hasBox && start <= time && time < end;
  $("#box").setAttribute("visibility", isShown ? "visible" : "hidden");
  const outline = ([x, y, right, bottom]) => `M${x},${y}H${right}V${bottom}H${x}Z`;
  $("#others").setAttribute("d", isShown ? hit.others.map(boxes => outline(boxAt(boxes, own))).join("") : "");
  if (!isShown) return;
  const [x, y, right, bottom] = boxAt(hit.boxes, own);
  const place = { x, y, width: right - x, height: bottom - y, class: hit.kind };
  for (const name in place) $("#box").setAttribute(name, place[name]);
}

function everyFrame() {
  advance();
  drawPlayer();
  if (!video.paused) player.frame = requestAnimationFrame(everyFrame);
}

video.onplay = () => {
  cancelAnimationFrame(player.frame);
  everyFrame();
};
video.ontimeupdate = video.onended = advance;  // a tab in the background is given no frames
video.onseeked = drawPlayer;
video.onerror = () => {
  if (player.sought != null) return;  // `seek` is waiting for this
  player.sought = now();
  retry(player.part, player.piece).catch(error => unload(`This cannot be played: ${error.message}.`));
};
$("#play").onclick = togglePlaying;
$("#scrub").oninput = () => seek($("#scrub").valueAsNumber, false);
$("#speed").onchange = () => video.playbackRate = $("#speed").value;
$("#mute").onclick = () => $("#mute").ariaPressed = video.muted = !video.muted;
