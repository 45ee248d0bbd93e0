// The timeline under the player: a lane for each camera, across the time of day. Videos that have
// no time of day get lanes of their own, on which a camera's files lie end to end.
const LANE_WIDTH = 1000, LEAST_GAP = 1;  // in the units of a lane's viewBox
const REACH_PX = 8;
const MAX_EMPTY_LANES = 12;  // past this many lanes, those with nothing on them are left out
const LAYERS = ["unsearched", "searched", "miss", "possible", "checking", "visit", "reject", "hit", "keep"];
let laneOfVideo = new Map();  // by its id: the lane's playhead, and how to place the video's times

// Bars too close to tell apart are joined, because a path of thousands makes every repaint slow.
function pathOf(bars, top, bottom) {
  const joined = [];
  for (const { left, right } of bars.filter(bar => bar.right >= 0 && bar.left <= LANE_WIDTH).sort((a, b) => a.left - b.left)) {
    const last = joined.at(-1);
    if (last && left < last.right + LEAST_GAP) last.right = Math.max(last.right, right);
    else joined.push({ left, right });
  }
  const edges = joined.map(bar => [bar.left, bar.right].map(x => clamp(x, 0, LANE_WIDTH)));
  return edges.map(([left, right]) => `M${left} ${top}H${right}V${bottom}H${left}z`).join("");
}

function acrossOf(click) {
  const { left, width } = click.currentTarget.getBoundingClientRect();
  return [LANE_WIDTH * (click.clientX - left) / width, LANE_WIDTH * REACH_PX / width];
}

// Of the bars that a click is on or near, the one whose middle is nearest.
function barUnder(click, bars) {
  const [x, reach] = acrossOf(click), distance = bar => Math.abs(bar.left + bar.right - 2 * x);
  return bars.filter(bar => bar.left - reach <= x && x <= bar.right + reach).sort((a, b) => distance(a) - distance(b))[0];
}

function drawCameras() {
  const videos = footage.videos(), focused = document.activeElement.closest("#cameras button")?.textContent;
  const events = groupBy(results.order, event => event.parts[0].video.id);
  const sections = groupBy(results.sections.filter(section => !section.is_draft), section => section.video.id);
  laneOfVideo = new Map();
  $("#cameras").replaceChildren();
  for (const [isTimed, some] of groupBy(videos, video => video.began != null)) {
    const lanes = [...groupBy(some, video => video.camera)].sort((a, b) => a[0].localeCompare(b[0]));
    const starts = new Map();
    for (const [, ofCamera] of lanes) {
      ofCamera.reduce((at, video) => (starts.set(video, isTimed ? video.began : at), at + video.duration), 0);
    }
    const axis = axisOf(some.map(video => [starts.get(video), starts.get(video) + video.duration]));
    const placeIn = (video, time) => axis.shareAt(starts.get(video) + Math.min(time, video.duration));
    const shown = lanes.filter(([, ofCamera], n) => n < MAX_EMPTY_LANES || ofCamera.some(video => events.has(video.id)));
    for (const [name, ofCamera] of shown) addLane(name, ofCamera, placeIn, axis.breaks, events, sections);
    const labels = [view.left, view.left + 1 / view.zoom].map(axis.timeAt).map(time => isTimed ? dateAndTime(time) : clock(time, 0));
    const hidden = lanes.length - shown.length;
    const remarks = [axis.breaks.some(isInView) && "time is left out at the dashes", hidden && `and ${counted(hidden, "more camera")}, with no hit`];
    labels.splice(1, 0, remarks.filter(Boolean).join("; "));
    $("#cameras").append(element("div", { className: "axis" }, ...labels.map(label => element("span", {}, label))));
  }
  $("#zooming").hidden = !videos.length;
  [...$("#cameras").children].find(child => child.textContent === focused)?.focus({ preventScroll: true });
  drawPlayhead();
}

const inLane = share => LANE_WIDTH * (share - view.left) * view.zoom;

function addLane(name, videos, placeIn, breaks, events, sections) {
  const across = (video, time) => inLane(placeIn(video, time));
  const bar = (video, [start, end], more) => ({ left: across(video, start), right: across(video, end), ...more });
  const files = videos.map(video => bar(video, [0, video.duration], { layer: "unsearched", video }));
  const searched = videos.flatMap(video => (sections.get(video.id) ?? []).map(section =>
    bar(video, section.examined, { layer: "searched" })));
  const marks = videos.flatMap(video => (events.get(video.id) ?? []).map(event => {
    const { verdict, span } = stateOf(event);
    return bar(video, span, { layer: verdict ?? event.kind, event });
  }));
  const layers = groupBy([...files, ...searched, ...marks], one => one.layer);
  const playhead = shape("path", { class: "playhead" });
  const lane = shape("svg", { class: "lane", viewBox: `0 0 ${LANE_WIDTH} 10`, preserveAspectRatio: "none" },
    ...LAYERS.filter(layer => layers.has(layer)).map(layer => {
      const inset = layer.endsWith("searched") ? 0 : 2.5;
      return shape("path", { class: layer, d: pathOf(layers.get(layer), inset, 10 - inset) });
    }), shape("path", { class: "breaks", d: breaks.filter(isInView).map(at => `M${inLane(at)} 0V10`).join("") }), playhead);
  lane.onclick = click => {
    const mark = barUnder(click, marks), file = barUnder(click, files);
    if (mark) select(mark.event, { reveals: true });
    else if (file) footage.watch?.(file.video, file.video.duration * (acrossOf(click)[0] - file.left) / (file.right - file.left));
  };
  const onclick = () => marks.length ? select(marks[0].event, { reveals: true }) : footage.watch?.(videos[0], 0);
  $("#cameras").append(element("button", { onclick }, name, element("small", {}, zoneOf(videos[0]))), lane, footage.underLane?.(marks) || "");
  for (const video of videos) laneOfVideo.set(video.id, { playhead, placeIn: time => placeIn(video, time) });
}

let drawnPlayhead = null;

// Its share of the whole axis, if it is on a lane.
function playheadPlace() {
  const part = player.event && partAt(player.event, now());
  return laneOfVideo.get(part?.video.id)?.placeIn(now() - part.offset);
}

function drawPlayhead() {
  const lane = laneOfVideo.get(player.event && partAt(player.event, now()).video.id);
  if (drawnPlayhead !== lane?.playhead) drawnPlayhead?.removeAttribute("d");
  drawnPlayhead = lane?.playhead;
  drawnPlayhead?.setAttribute("d", `M${inLane(playheadPlace())} 0V10`);
}
