// Playing a hit with its box. Times are the source's; `hit.shift` takes them to the cut file's.
const $ = selector => document.querySelector(selector);
const video = $("video"), cards = [...document.querySelectorAll("[data-hit]")];
const factsOf = button => JSON.parse(button.dataset.hit);
const now = () => video.currentTime + hit.shift;
let card = null, hit = null;

function clock(time) {
  const tenths = Math.round(Math.max(0, time) * 10);
  const hours = String(Math.floor(tenths / 36000)).padStart(2, "0");
  return hours + new Date(tenths * 100).toISOString().slice(13, 21);
}

function rewind() {
  video.currentTime = Math.max(spanOf(card)[0], hit.played[0]) - hit.shift + 0.001;
}

function choose(button, plays) {
  card?.classList.remove("playing");
  [card, hit] = [button, factsOf(button)];
  card.classList.add("playing");
  $("#caption").textContent = hit.caption;
  $("#like").value = hit.like;
  $("#overlay").setAttribute("viewBox", `0 0 ${hit.size.join(" ")}`);
  $("#screen").style.aspectRatio = hit.size.join(" / ");
  if (!card.dataset.play) {
    video.removeAttribute("src");
    video.load();
  } else {
    if (video.getAttribute("src") !== card.dataset.play) video.src = card.dataset.play;
    rewind();
    if (plays) video.play().catch(() => {});  // another click may interrupt it
  }
  document.dispatchEvent(new Event("chosen"));
}

// Linear between the known boxes, and held beyond them.
function boxAt(time) {
  const before = hit.boxes.findLast(row => row[0] <= time) ?? hit.boxes[0];
  const after = hit.boxes.find(row => row[0] > time) ?? before;
  const share = after === before ? 0 : (time - before[0]) / (after[0] - before[0]);
  return before.map((edge, i) => edge + share * (after[i] - edge)).slice(1);
}

function finish() {
  if (hit.next) return choose(document.getElementById(hit.next), true);
  video.pause();
  rewind();
}

function draw() {
  if (!hit) return;
  const time = now(), [start, end] = spanOf(card);
  if (!video.paused && time > hit.played[1] - 0.1) return finish();
  // Past these bounds the file holds other hits, from other times.
  const isOwn = card.dataset.play && hit.played[0] - 0.1 <= time && time <= hit.played[1];
  const isHidden = hit.gaps.some(([from, to]) => from + 0.01 < time && time < to);
  const isShown = isOwn && !isHidden && hit.boxes.length > 0 && start <= time && time < end;
  $("#box").setAttribute("visibility", isShown ? "visible" : "hidden");
  if (isShown) {
    const [x, y, right, bottom] = boxAt(time);
    const place = { x, y, width: right - x, height: bottom - y };
    for (const name in place) $("#box").setAttribute(name, place[name]);
  }
  $("#clock").textContent = isOwn ? `${clock(time)} in the source` : "";
}

function step(by) {
  const button = cards[cards.indexOf(card) + by];
  if (!button) return;
  choose(button, true);
  button.scrollIntoView({ block: "nearest" });
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-hit]") ?? document.getElementById(target.dataset.card);
  if (button) choose(button, true);
  if (target.dataset.card) button?.scrollIntoView({ block: "nearest" });
  if (target.dataset.copy) {
    document.getElementById(target.dataset.copy).select();
    document.execCommand("copy");  // a page from disk may not be given `navigator.clipboard`
  }
});
document.addEventListener("keydown", event => {
  const isTyping = event.target.matches("input:not([readonly])");
  if (isTyping && ["Enter", "Escape"].includes(event.key)) event.target.blur();
  if (isTyping || !hit || event.ctrlKey || event.metaKey || event.altKey) return;
  $(`button[data-key="${CSS.escape(event.key.toLowerCase())}"]`)?.click();
});
$("#previous").onclick = () => step(-1);
$("#next").onclick = () => step(1);
video.addEventListener("error", () => {
  $("#caption").textContent = "This hit cannot be played. Is the report's folder still beside it?";
});
video.addEventListener("seeked", draw);
video.addEventListener("ended", finish);
(function everyFrame() { draw(); requestAnimationFrame(everyFrame); })();
addEventListener("load", () => {
  $("#controls").hidden = !cards.length;
  if (cards.length) choose(cards[0], false);
});
