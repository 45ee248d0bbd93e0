// A report: the results are in the page, and the pictures are in the folder beside it.
const data = JSON.parse($("#data").textContent);
const EDITION_EVERY_MS = 2000, OUT_OF_DATE = "this page is out of date, as the report has been made again";
let isOutOfDate = false;

// The folder has a script that calls this with the edition that its videos belong to.
function onEdition(edition) {
  if (edition === data.edition || isOutOfDate) return;
  isOutOfDate = true;
  const action = { textContent: "Reload", onclick: () => location.reload() };
  setAlert("edition", "This page is out of date: the report has been made again. Your decisions are kept.", action);
  unload(`This cannot be played: ${OUT_OF_DATE}.`);
}

// Returns whether the folder is there.
function checkEdition() {
  const script = element("script", { src: `${data.edition_url}?${Date.now()}` });
  document.head.append(script);
  return new Promise(resolve => script.onload = script.onerror = ({ type }) => {
    script.remove();
    resolve(type === "load");
  });
}

const footage = {
  videos: () => [...new Map(data.sections.map(({ video }) => [video.id, video])).values()],
  thumbnailOf: ({ hit }) => hit.thumbnail,
  rangeOf: ({ hit }) => [(hit.piece ?? hit).start, (hit.piece ?? hit).end],

  async pieceAt({ hit }) {
    await checkEdition();
    if (isOutOfDate) throw new Error(OUT_OF_DATE);
    if (!hit.piece) throw new Error("its video was not at hand when the report was made");
    return hit.piece;
  },

  async giveUpOn() {
    throw new Error("the report's folder must be beside the page");
  },
};

on("selected", () => {
  const { hit, section } = player.event?.parts[0] ?? {};
  $("#like").value = hit ? section.like.replace(/(.*#)NUMBER/, (_, head) => head + hit.number) : "";
  $("#like").parentElement.hidden = !hit;
});
on("zone", () => $("#flag").value = `--zone ${zoneText()}`);
on("click", ({ target }) => {
  if (!target.dataset.copy) return;
  document.getElementById(target.dataset.copy).select();
  document.execCommand("copy");  // a page from disk may not be given `navigator.clipboard`
});

document.title = "artstvg report";
startReview(browserStore(data));
openSteps("report");
on("decided", () => setText($("#title"), hitsTitle(footage.videos().length)));
review.decisions = new Map(data.decisions.map(decision => [decision.id, decision]));
setResults(data.sections, data.links);
setText($("#title"), hitsTitle(footage.videos().length));
loadReview().then(() => player.event || select(results.order[0] ?? null, { plays: false }));
(async function watchEdition() {
  if (await checkEdition() && !isOutOfDate) setTimeout(watchEdition, EDITION_EVERY_MS);
})();
