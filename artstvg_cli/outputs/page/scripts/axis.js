// The timeline's axis. Long gaps between recordings are shortened, and the rest can be zoomed.

const GAPS_SHARE = 0.2;  // of the footage's length: the most that all the gaps take together
const ZOOM_STEP = 2, MAX_ZOOM = 2 ** 16, WHEEL_ZOOM_PER_PX = 0.01;

const view = { zoom: 1, left: 0 };  // `left` is a share of the whole axis, as is 1 / `zoom`

// `spans` are the [start, end] of each video. `shareAt` gives a time's share of the whole axis,
// and `timeAt` is its inverse. `breaks` are the places at which time is left out.
function axisOf(spans) {
  const runs = [];
  for (const [start, end] of [...spans].sort((a, b) => a[0] - b[0])) {
    if (runs.length && start <= runs.at(-1).end) runs.at(-1).end = Math.max(runs.at(-1).end, end);
    else runs.push({ start, end });
  }
  const longestGap = GAPS_SHARE * runs.reduce((sum, run) => sum + run.end - run.start, 0) / (runs.length - 1);
  const breaks = [];
  let length = 0;
  runs.forEach((run, n) => {
    const gap = n ? run.start - runs[n - 1].end : 0;
    if (gap > longestGap) breaks.push(length + longestGap / 2);
    run.at = length + (n ? Math.min(gap, longestGap) : 0);
    length = run.at + run.end - run.start;
  });
  length = Math.max(length, 1);
  const runBefore = test => runs[Math.max(0, firstNot(runs, test) - 1)];
  return {
    breaks: breaks.map(at => at / length),
    shareAt(time) {
      const run = runBefore(one => one.start <= time);
      return (run.at + Math.min(time, run.end) - run.start) / length;
    },
    timeAt(share) {
      const run = runBefore(one => one.at <= share * length);
      return Math.min(run.start + share * length - run.at, run.end);
    },
  };
}

const isInView = share => view.left <= share && share <= view.left + 1 / view.zoom;

function setView(zoom, left) {
  Object.assign(view, { zoom, left: clamp(left, 0, 1 - 1 / zoom) });
  Object.assign($("#pan"), { disabled: zoom === 1, step: 0.1 / zoom, max: 1 - 1 / zoom });
  $("#pan").value = view.left;
  $("#zoom-in").disabled = zoom === MAX_ZOOM;
  $("#zoom-out").disabled = zoom === 1;
  drawCameras();
}

// The place `around` stays where it is on screen. By default that is the playhead's, if it is in view.
function zoomBy(factor, around = playheadPlace()) {
  const zoom = clamp(view.zoom * factor, 1, MAX_ZOOM);
  const fixed = around != null && isInView(around) ? around : view.left + 0.5 / view.zoom;
  setView(zoom, fixed - (fixed - view.left) * view.zoom / zoom);
}

$("#zoom-in").onclick = () => zoomBy(ZOOM_STEP);
$("#zoom-out").onclick = () => zoomBy(1 / ZOOM_STEP);
$("#pan").oninput = () => setView(view.zoom, $("#pan").valueAsNumber);
$("#cameras").addEventListener("wheel", event => {
  const lane = event.target.closest(".lane")?.getBoundingClientRect();
  if (!lane || !(event.ctrlKey || (event.deltaX && view.zoom > 1))) return;  // a pinch comes as Ctrl and the wheel
  event.preventDefault();
  const shareOf = px => px / lane.width / view.zoom;
  if (event.ctrlKey) zoomBy(Math.exp(-WHEEL_ZOOM_PER_PX * event.deltaY), view.left + shareOf(event.clientX - lane.left));
  else setView(view.zoom, view.left + shareOf(event.deltaX));
}, { passive: false });
on("selected", () => {
  const place = playheadPlace();
  if (place != null && !isInView(place) && view.followed !== player.event.key) setView(view.zoom, place - 0.5 / view.zoom);
  view.followed = player.event?.key;
});
