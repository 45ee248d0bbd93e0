// The search's zones over the picture, and drawing a new one, by dragging or by typing.
const overlay = $("#overlay"), zoneFields = [...document.querySelectorAll("#zone [type=number]")];
const FIRST_ZONE = [25, 50, 75, 100];  // left, top, right and bottom, in percent
const isDrawing = () => !$("#zone").hidden;
const zoneText = () => zoneFields.map(field => `${field.value || 0}%`).join(",");
const pictureSize = () => [player.event.parts[0].video.width, player.event.parts[0].video.height];
let firstCorner = null;

function showZones() {
  const section = player.event?.parts[0].section;
  if (player.event) overlay.setAttribute("viewBox", `0 0 ${pictureSize().join(" ")}`);
  $("#zones").replaceChildren(...["zones", "ignored"].flatMap(kind =>
    section?.[kind].map(points => shape("polygon", { points: points.join(" "), class: kind })) ?? []));
  showDrawnZone();
}

function showDrawnZone() {
  if (!isDrawing() || !player.event) return $("#drawn").removeAttribute("points");
  const [x1, y1, x2, y2] = zoneFields.map((field, n) => (field.valueAsNumber || 0) * pictureSize()[n % 2] / 100);
  $("#drawn").setAttribute("points", [x1, y1, x2, y1, x2, y2, x1, y2].join(" "));
  emit("zone");
}

function setZone(shares) {
  zoneFields.forEach((field, n) => field.value = rounded(shares[n], 1));
  showDrawnZone();
}

function setDrawing(isOn) {
  $("#zone").hidden = !isOn;
  $("#draw").ariaPressed = isOn;
  overlay.classList.toggle("drawing", isOn);
  if (isOn) pause();
  if (zoneFields[0].value) showDrawnZone();
  else setZone(FIRST_ZONE);
}

function sharesAt({ clientX, clientY }) {
  const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(overlay.getScreenCTM().inverse());
  return [x, y].map((value, n) => clamp(100 * value / pictureSize()[n], 0, 100));
}

$("#draw").onclick = () => setDrawing(!isDrawing());
$("#zone").oninput = showDrawnZone;
$("#zone").addEventListener("submit", event => event.preventDefault());
overlay.onclick = () => player.event && !isDrawing() && togglePlaying();
overlay.onpointerdown = event => {
  if (!isDrawing() || !player.event) return;
  firstCorner = sharesAt(event);
  overlay.setPointerCapture(event.pointerId);
};
overlay.onpointermove = event => {
  if (!firstCorner) return;
  const [[x1, x2], [y1, y2]] = sharesAt(event).map((value, n) => [value, firstCorner[n]].sort((a, b) => a - b));
  setZone([x1, y1, x2, y2]);
};
overlay.onlostpointercapture = () => firstCorner = null;
