// An event's card, and its thumbnail.
const KIND_NAMES = { hit: "found", checking: "being checked", possible: "possible", miss: "nearest miss" };
const BLANK = "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg'/%3E";

function badgeOf({ kind, parts: [{ hit }] }) {
  if (kind === "checking") return KIND_NAMES[kind];
  if (kind === "visit") return hit.noun;
  const moved = !hit.learnt ? "" : hit.score > hit.learnt.score_before ? "↑ " : "↓ ";
  return `${moved}${hit.score.toFixed(2)} ${KIND_NAMES[kind]}${hit.verified ? "" : ", not verified"}`;
}

function buildCard(event) {
  const { hit, section } = event.parts[0], files = event.parts.length;
  const seen = event.parts.flatMap(part => part.hit.steps.map(step => `${step.text} at ${clock(step.start)}`));
  // The decisions that moved it are named under the player, so that no card changes its height.
  const own = hit.evidence.slice(0, hit.evidence.length - (hit.learnt?.decisions.length ?? 0));
  const evidence = own.map(part => `${part.text} ${part.score.toFixed(2)}`);
  const facts = [
    ordering.isByTime && section.video.camera,
    hit.number && event.kind !== "visit" && `#${hit.number}`,
    hit.subject && section.hits.length > 1 && `subject ${hit.subject}`,
    files > 1 && `runs over ${files} files`,
  ];
  const picture = element("img", { src: BLANK, alt: "" });
  wantThumbnail(picture, footage.thumbnailOf(event.parts[0]));
  const card = element("button", { className: `card ${event.kind}` }, picture, element("span", {},
    element("span", { className: "top" }, element("b"), element("small", { className: "new" }), element("span", { className: "badge" }, badgeOf(event))),
    element("small", {}, element("span", { className: "span" }), ...facts.map(fact => fact && ` · ${fact}`)),
    seen.length && element("small", { dir: "auto" }, seen.join(", then ")),
    hit.missing.length && element("small", { className: "warning", dir: "auto" }, `Not seen: ${hit.missing.join(", ")}`),
    event.kind !== "checking" && evidence.length && element("small", { dir: "auto" }, evidence.join(" · ")),
    element("em", { dir: "auto" })));
  card.dataset.event = event.key;
  return card;
}

function updateCard(card, event) {
  const { verdict, span, isTrimmed, note } = stateOf(event), day = timeOfDay(event.parts[0].video, span[0]);
  const between = `${clock(span[0])} to ${clock(span[1])}`, length = `${(span[1] - span[0]).toFixed(1)} s`;
  const words = [{ keep: "Kept", reject: "Rejected" }[verdict], isTrimmed && "trimmed", note];
  card.dataset.verdict = verdict ?? "";
  card.ariaCurrent = event.key === player.event?.key;
  setText(card.querySelector("b"), day || between);
  setText(card.querySelector(".new"), results.newKeys.has(event.key) ? "new" : "");
  setText(card.querySelector(".span"), day ? between : length);
  setText(card.querySelector("em"), words.filter(Boolean).join(", "));
}

// Only thumbnails that are in view are fetched, and two at a time. The server has to cut each one,
// and a browser has few connections to it, which the decisions need too.
const THUMBNAILS_AT_ONCE = 2;
const thumbnails = { urls: new WeakMap(), inView: new Set(), loading: 0 };
const thumbnailWatcher = new IntersectionObserver(entries => {
  for (const { target, isIntersecting } of entries) thumbnails.inView[isIntersecting ? "add" : "delete"](target);
  loadThumbnails();
});

function wantThumbnail(picture, url) {
  if (!url) return;
  thumbnails.urls.set(picture, url);
  thumbnailWatcher.observe(picture);
}

function forgetThumbnail(picture) {
  thumbnailWatcher.unobserve(picture);
  thumbnails.inView.delete(picture);
}

function loadThumbnails() {
  for (const picture of thumbnails.inView) {
    if (thumbnails.loading === THUMBNAILS_AT_ONCE) return;
    forgetThumbnail(picture);
    thumbnails.loading++;
    picture.src = thumbnails.urls.get(picture);
    picture.decode().catch(() => picture.src = BLANK).finally(() => {
      thumbnails.loading--;
      loadThumbnails();
    });
  }
}
