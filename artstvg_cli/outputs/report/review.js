// Keeping, rejecting, trimming and noting. docs/output.md describes the file that is saved.
const storageKey = `artstvg-${$("main").dataset.key}`;
let review = JSON.parse($("main").dataset.review), isStored = true;
try {
  review = JSON.parse(localStorage.getItem(storageKey)) ?? review;
} catch {
  isStored = false;
}
const decisions = new Map(review.decisions.map(decision => [decision.hit, decision]));
const decisionOf = button => decisions.get(button.id) ?? {};
const foundSpans = new Map(cards.map(button => [button, factsOf(button).span]));
const spanOf = button => decisionOf(button).span ?? foundSpans.get(button);
const reviewText = () => JSON.stringify({ ...review, decisions: [...decisions.values()] }, null, 1);
const undecided = () => cards.filter(button => button.matches(".hit") && !decisionOf(button).verdict);

function decide(buttons, change) {
  for (const button of buttons) {
    const { video, query, number } = factsOf(button);
    decisions.set(button.id, { hit: button.id, video, query, number, ...decisionOf(button), ...change });
  }
  try {
    localStorage.setItem(storageKey, reviewText());
  } catch {
    isStored = false;
  }
  showDecisions(buttons);
}

function showDecisions(buttons) {
  for (const button of buttons) {
    const { verdict, span, note } = decisionOf(button);
    for (const shape of [button, ...document.querySelectorAll(`[data-card="${button.id}"]`)]) {
      shape.dataset.verdict = verdict ?? "";
    }
    button.querySelector(".span").textContent = spanOf(button).map(clock).join(" to ");
    const words = [{ keep: "Kept", reject: "Rejected" }[verdict], span && "trimmed", note];
    button.querySelector("em").textContent = words.filter(Boolean).join(", ");
  }
  const count = verdict => [...decisions.values()].filter(one => one.verdict === verdict).length;
  $("#tally").textContent = `${count("keep")} kept, ${count("reject")} rejected, and `
    + `${undecided().length} undecided, which count as kept.`
    + (isStored ? "" : " This browser keeps nothing: save before you leave.");
  if (!card) return;
  for (const id of ["keep", "reject"]) $(`#${id}`).ariaPressed = decisionOf(card).verdict === id;
  [$("#start").value, $("#end").value] = spanOf(card);
  if ($("#note").value !== (decisionOf(card).note ?? "")) $("#note").value = decisionOf(card).note ?? "";
}

function trim(start, end) {
  const span = [Math.max(0, start), Math.min(end, hit.duration)].map(x => Math.round(x * 1000) / 1000);
  if (span[0] < span[1]) decide([card], { span, verdict: decisionOf(card).verdict ?? "keep" });
  else showDecisions([]);  // which puts the fields back
}

for (const id of ["keep", "reject"]) {
  // A second press takes the verdict back.
  $(`#${id}`).onclick = () => decide([card], { verdict: decisionOf(card).verdict === id ? null : id });
}
$("#start-here").onclick = () => card.dataset.play && trim(now(), spanOf(card)[1]);
$("#end-here").onclick = () => card.dataset.play && trim(spanOf(card)[0], now());
$("#start").onchange = $("#end").onchange = () => trim($("#start").valueAsNumber, $("#end").valueAsNumber);
$("#note").oninput = () => decide([card], { note: $("#note").value });
$("#reject-rest").onclick = () => {
  if (confirm(`Reject ${undecided().length} undecided hits?`)) decide(undecided(), { verdict: "reject" });
};
$("#save").onclick = () => {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([reviewText()], { type: "application/octet-stream" }));
  link.download = decodeURIComponent(location.pathname).split("/").pop().replace(/\.html?$/i, "") + ".review";
  link.click();
};
document.addEventListener("chosen", () => showDecisions([]));
showDecisions(cards);
