// The search's zones over the video, and dragging a new one to get its flag.
const overlay = $("#overlay");
let corner = null;

function pointOf(event) {
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(overlay.getScreenCTM().inverse());
  return [x, y].map((value, i) => Math.min(Math.max(value, 0), hit.size[i]));
}

document.addEventListener("chosen", () => {
  $("#zones").replaceChildren(...["zones", "ignored"].flatMap(kind => hit[kind].map(points => {
    const polygon = document.createElementNS(overlay.namespaceURI, "polygon");
    polygon.setAttribute("points", points.join(" "));
    polygon.setAttribute("class", kind);
    return polygon;
  })));
  $("#drawn").removeAttribute("points");
});
$("#draw").onclick = () => {
  video.pause();
  overlay.classList.toggle("drawing");
};
overlay.onpointerdown = event => {
  corner = pointOf(event);
  overlay.setPointerCapture(event.pointerId);
};
overlay.onpointermove = event => {
  if (!corner) return;
  const [[x1, x2], [y1, y2]] = pointOf(event).map((value, i) => [value, corner[i]].sort((a, b) => a - b));
  $("#drawn").setAttribute("points", [x1, y1, x2, y1, x2, y2, x1, y2].join(" "));
  const shares = [x1, y1, x2, y2].map((value, i) => `${+(100 * value / hit.size[i % 2]).toFixed(1)}%`);
  $("#flag").value = `--zone ${shares.join(",")}`;
};
overlay.onpointerup = () => {
  corner = null;
  overlay.classList.remove("drawing");
};
