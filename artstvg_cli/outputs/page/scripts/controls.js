// Selecting an event, and the buttons and keys that act on it.
const NUDGE_S = 0.2, LONG_NUDGE_S = 2;
const isListed = event => Boolean(event) && results.events.get(event.key) === event;
const canDecide = event => isListed(event) && !["checking", "visit"].includes(event.kind);
const canMark = event => ["footage", "visit"].includes(event?.kind);  // a stretch of it, as an example
let typingKey = null;  // it is new each time that the note's field gets the focus

function select(event, { plays = true, reveals = false, at } = {}) {
  const wasOnACard = document.activeElement.matches(".card");
  player.event = event;
  typingKey = String(Math.random());
  if (event) seek(at ?? (plays ? spanOf(event)[0] : firstSightOf(event)), plays);
  else unload("There is nothing to play.");
  showSelected();
  if (!reveals) return;
  revealRow(row => row.event === event);
  if (wasOnACard) $(".card[aria-current=true]")?.focus({ preventScroll: true });
}

// A still picture should show the subject, and an entrance begins before it is in sight.
const firstSightOf = event => clamp(event.parts[0].hit.boxes[0]?.[0] ?? 0, ...spanOf(event));

// The results have changed, so the selected event may have become another, or have dropped out.
function selectAgain() {
  const old = player.event, { hit, video: itsVideo } = old?.parts[0] ?? {};
  if (!hit) return;
  const overlapOf = ({ hit: other, video }) => {
    const from = Math.max(hit.start, other.start), to = Math.min(hit.end, other.end);
    return video.id === itsVideo.id && from < to && boxOverlap(placeOf(video, other).boxes, hit.boxes, from, to);
  };
  const event = results.events.get(old.key)
    ?? results.order.find(other => other.parts.some(part => overlapOf(part) >= MIN_BOX_IOU));
  if (!event) return;
  const time = now(), part = event.parts.find(one => one.video.id === player.part.video.id);
  const isSamePart = part?.video.footage === player.part.video.footage && part.offset === player.part.offset;
  const [start, end] = stateOf(event).span;
  player.event = Object.assign(event, { marked: old.marked });
  if (isSamePart && (event.key === old.key || (start <= time && time <= end))) player.part = part;
  else seek(start);
}

function showSelected() {
  const event = player.event, { hit, section, video: itsVideo } = event?.parts[0] ?? {};
  const name = hit && (event.kind === "visit" ? `Subject ${hit.subject}` : `${hit.number ? `#${hit.number} ` : ""}${section.query}`);
  const verdict = hit && (isListed(event) || event.kind === "visit" ? badgeOf(event) : "dropped out when it was checked");
  const files = event?.parts.map(part => part.video.path).join(", then ");
  $("#caption").replaceChildren(...!event ? [] : [
    element("b", { dir: "auto" }, name || itsVideo.path),
    element("small", {}, hit ? `${verdict} · ${files}` : timeOfDay(itsVideo, 0)),
  ]);
  $("#facts").replaceChildren(...hit && event.kind !== "checking" ? factsOf(event) : []);
  $("#draw").disabled = !event;
  showZones();
  showDecisions();
  emit("selected");
}

function factsOf({ parts }) {
  const chips = parts.flatMap(({ hit, offset }) => hit.steps.map(step =>
    element("button", { className: "chip", dir: "auto", onclick: () => seek(step.start + offset, true) },
      element("small", {}, clock(step.start + offset)), step.is_whole_stay ? `${step.text} (the whole stay)` : step.text)));
  const evidence = parts[0].hit.evidence.map(({ text, score }) =>
    element("small", { dir: "auto" }, element("meter", { value: score, low: 0.3, high: 0.6, optimum: 1, ariaLabel: text }), text));
  return [...chips, ...evidence];
}

function showDecisions() {
  const event = player.event, state = canDecide(event) ? stateOf(event) : null;
  const span = state?.span ?? event?.marked;
  $("#verdicts").disabled = $("#note").disabled = !state;
  $("#edits").disabled = !(state || canMark(event));
  for (const verdict of ["keep", "reject"]) $(`#${verdict}`).ariaPressed = state?.verdict === verdict;
  ["#start", "#end"].forEach((id, n) => {
    const value = span ? String(rounded(span[n], 3)) : "";
    if ($(id).shown !== value) $(id).value = $(id).shown = value;  // or what is half typed would be lost
  });
  if ($("#note").value !== (state?.note ?? "")) $("#note").value = state?.note ?? "";
  $("#untrim").hidden = !(state?.isTrimmed || event?.marked);

  const verdicts = results.order.map(one => stateOf(one).verdict), undecided = results.order.filter(isUndecided).length;
  const count = verdict => verdicts.filter(one => one === verdict).length;
  setText($("#tally"), `${count("keep")} kept, ${count("reject")} rejected, ${undecided} undecided`);
  $("#reviewing").hidden = !results.order.some(canDecide);
  $("#reject-rest").disabled = !undecided;
  for (const name of ["undo", "redo"]) $(`#${name}`).disabled = !steps[name].length;
  $("#previous").disabled = $("#next").disabled = !results.order.length;
  renderList();
  drawPlayer();
}

function hitsTitle(videos) {
  const hits = hitsIn(results.sections).length, events = results.order.filter(event => event.parts.some(part => isCounted(part.hit))).length;
  return `${counted(hits, "hit")} in ${counted(videos, "video")}${events < hits ? `, as ${counted(events, "event")}` : ""}`;
}

function step(by) {
  const event = results.order[results.order.indexOf(player.event) + by];
  if (event) select(event, { reveals: true });
}

function mark(event, span) {
  if (span && !(0 <= span[0] && span[0] < span[1])) return false;
  event.marked = span;
  showDecisions();
  emit("marked");
  return true;
}

function trim(span) {
  $("#start").shown = $("#end").shown = null;  // so that a span which is refused is put back
  const isTrimmed = span?.some(Number.isNaN) ? false : (canMark(player.event) ? mark : setSpan)(player.event, span);
  setAlert("trim", !isTrimmed && "A hit must start before it ends, within its video.");
  if (!isTrimmed) showDecisions();
}

for (const verdict of ["keep", "reject"]) {  // a second press takes the verdict back
  $(`#${verdict}`).onclick = () => setVerdict([player.event], stateOf(player.event).verdict === verdict ? null : verdict);
}
$("#start-here").onclick = () => trim([rounded(now(), 2), spanOf(player.event)[1]]);
$("#end-here").onclick = () => trim([spanOf(player.event)[0], rounded(now(), 2)]);
$("#start").onchange = $("#end").onchange = () => trim(["#start", "#end"].map((id, n) =>
  canMark(player.event) && !$(id).value ? spanOf(player.event)[n] : $(id).valueAsNumber));
$("#untrim").onclick = () => {
  $("#end-here").focus();  // this button is about to be hidden
  trim(null);
};
$("#note").onfocus = () => typingKey = String(Math.random());
$("#note").oninput = () => setNote(player.event, $("#note").value, typingKey);
$("#previous").onclick = () => step(-1);
$("#next").onclick = () => step(1);
$("#reject-rest").onclick = () => setVerdict(results.order.filter(isUndecided), "reject");
$("#save").onclick = downloadReview;
for (const name of ["undo", "redo"]) {
  $(`#${name}`).onclick = async () => {
    const event = results.events.get(await takeStep(name));
    if (event && event !== player.event) select(event, { plays: false, reveals: true });
  };
}
$("#list").onclick = ({ target }) => {
  const event = results.events.get(target.closest(".card")?.dataset.event);
  if (!event) return;
  select(event);
  $("#stage").scrollTop = 0;
};

on("selected", () => ["trim", "undo"].forEach(name => setAlert(name)));
on("decided", () => {
  showDecisions();
  showJumps();
  drawCameras();
});
on("results", () => {
  const rows = listRows();
  withSelectedInPlace(() => {
    selectAgain();
    setRows(rows);
    showJumps();
    showSelected();
  });
  drawCameras();
});
on("keydown", event => {
  const { target, key } = event, isCommand = event.ctrlKey || event.metaKey;
  if (target.matches("input:not([readonly], [type=range], [type=checkbox]), select")) {
    // Enter does not leave a field, or the next letters would keep, reject and trim.
    if (key !== "Escape" || event.isComposing || target.closest("dialog")) return;
    event.preventDefault();  // it would also empty the search box
    return target.blur();
  }
  const button = { z: event.shiftKey ? "#redo" : "#undo", y: "#redo" }[key.toLowerCase()];
  const action = isCommand ? button && (() => $(button).click()) : actionOf(event);
  if (!action || event.altKey || $("dialog[open]")) return;
  event.preventDefault();
  action();
});

function actionOf({ key, target, shiftKey }) {
  const nudge = { ArrowLeft: -1, ArrowRight: 1 }[key] * (shiftKey ? LONG_NUDGE_S : NUDGE_S);
  const by = { ArrowUp: -1, ArrowDown: 1 }[key], button = $(`button[data-key="${CSS.escape(key.toLowerCase())}"]`);
  if (nudge && player.event && !target.matches("[readonly]")) return () => seek(rounded(now(), 2) + nudge, false);
  if (by && target.matches(".card")) return () => step(by);
  if (key === "/" && $("#query")) return () => $("#query").select();
  if (key === "=") return () => $("#zoom-in").click();  // it shares its key with +
  if (key === "Escape" && isDrawing()) return () => setDrawing(false);
  if (key === " " && target.matches("button:not(.card[aria-current=true]), summary")) return null;  // it presses that
  return button && (() => button.click());
}
