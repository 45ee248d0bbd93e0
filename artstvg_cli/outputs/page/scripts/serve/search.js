// Asking: the search box, how the sentence is read, and past searches.
// The open search's id is in the address, so reloading, going back and a second tab all work.
const READING_DELAY_MS = 200, RECENT_SEARCHES = 6, MAX_OPEN_LINES = 6;
const EXAMPLES = ["a person", "a red car", "a man falls", "how many people enter?"];
const search = { id: null, latest: null, sections: new Map(), past: [], readText: "", timer: 0 };

async function ask(asked) {
  const typed = $("#query").value;
  try {
    const latest = await send("POST", "/api/searches", asked);
    setAlert("asking");
    setDrawing(false);
    if (latest.id !== search.id) history.pushState(null, "", `#${latest.id}`);
    showSearch(latest, true, $("#query").value !== typed);
    pollSoon();
  } catch (error) {
    setAlert("asking", `That cannot be searched: ${error.message}.`);
  }
}

async function openFromAddress() {
  const id = location.hash.slice(1);
  try {
    const latest = id ? await get(`/api/searches/${encodeURIComponent(id)}`) : null;
    if (id === location.hash.slice(1)) showSearch(latest, true);
    setAlert("asking");
  } catch (error) {
    setAlert("asking", `That search cannot be opened: ${error.message}.`);
    showSearch(null, true);
  }
}

async function refreshSearch() {
  const known = search.latest;
  const latest = known && await get(`/api/searches/${known.id}`, { since: known.revision });
  if (latest && search.latest === known) showSearch(latest, false);
}

// `latest` has only the sections that have changed, unless it `isOpened` just now.
function showSearch(latest, isOpened, isTypingOn = false) {
  const isOther = (latest?.id ?? null) !== search.id, before = search.sections;
  const changed = new Map(latest?.sections.map(section => [section.id, section]));
  search.sections = new Map(latest?.section_ids.map(id => [id, changed.get(id) ?? before.get(id)]));
  Object.assign(search, { id: latest?.id ?? null, latest });
  if (isOpened) {
    if (!isTypingOn) $("#query").value = latest?.query ?? "";
    const chosen = latest ? { zones: latest.zones, camera: latest.camera, like: latest.like, like_action: latest.like_action } : {};
    setFilters({ chosen, offered: {}, areInherited: Boolean(latest) });
    dropInheritedFilters();
    showReading();
    document.title = latest ? `${latest.name} · artstvg` : "artstvg";
  }
  if (isOther && player.event?.parts[0].hit) footage.watch(player.part.video, now() - player.part.offset);
  if (isOther && review.store) openSteps(search.id);
  if (isOther) $("main").scrollTop = 0;
  if (isOther) search.selectsFirst = Boolean(latest);
  if (isOther) forgetOrder();
  const known = isOther ? [] : [...results.newKeys];
  results.newKeys = new Set([...known, ...latest?.new_hits ?? []]);
  if (!latest) showVisits();
  else if (isOpened || changed.size || search.sections.size !== before.size || results.newKeys.size > known.length) {
    setResults([...search.sections.values()], latest.links);
  }
  if (isOpened) markSeen();
  // Until the user picks something, the player follows the top of the list.
  if (search.selectsFirst && results.order.length && player.event !== results.order[0] && !isDrawing()) {
    select(results.order[0], { plays: false });
  }
  showProgress();
}
for (const name of ["pointerdown", "keydown"]) {
  on(name, ({ target }) => search.selectsFirst &&= !results.order.length || Boolean(target.closest("header")));
}

function showProgress() {
  const { state, videos = 0, searched = 0, failed = [], doing } = search.latest ?? {};
  const isActive = state === "waiting" || state === "searching", left = videos - searched - failed.length;
  const checking = results.order.filter(event => event.kind === "checking").length;
  const activity = !server.ready ? "Loading the models. The first time, they are downloaded."
    : state === "waiting" ? server.searching ? `Waiting until "${server.searching}" is done` : "Waiting to begin"
    : !doing ? "Searching…" : doing.phase === "checking" ? `Checking ${doing.video}`
    : `Looking through ${doing.video}, ${Math.round(100 * doing.share)}%`;
  const remarks = [left > 0 && `${counted(left, "video")} ${isActive ? "to go" : "not searched"}`, isActive && activity];
  setText($("#title"), !state ? "Ask about your footage" : isActive ? `${counted(hitsIn(results.sections).length, "hit")} so far${checking ? `, ${checking} being checked` : ""}`
    : state === "failed" ? "The search failed" : hitsTitle(state === "stopped" ? results.sections.length : videos - failed.length));
  setText($("#progress"), state ? remarks.filter(Boolean).join(" · ") : visitsSummary());
  $("#by-time").hidden = !results.order.length;
  showPins();
  $("#bar").hidden = $("#stop").hidden = !isActive;
  $("#bar").value = (videos - left + 0.8 * (doing?.share ?? 0)) / (videos || 1);
  $("#resume").hidden = !state || isActive || (state !== "failed" && !left);
  setText($("#resume"), state === "failed" ? "Try again" : "Search the rest");
  $("#open-exports").disabled = !state || !(results.sections.some(section => !section.is_draft) || search.latest?.changed.length);
  showEmpty();
}

// What stands above the list, or in its place.
function showEmpty() {
  const { state, error, failed = [], searched, changed = [], missing = [] } = search.latest ?? {};
  const isNothing = state === "done" && searched > 0 && !results.order.some(event => event.kind === "hit" || isCounted(event.parts[0].hit));
  const hasNoVideo = server.videos === 0, key = JSON.stringify([state ? error : search.past, failed, changed, missing, isNothing, hasNoVideo]);
  if ($("#empty").key === key) return;
  $("#empty").key = key;
  const line = (text, className = "") => element("p", { className }, text);
  const example = query => element("button", { className: "chip", onclick: () => ask({ query }) }, query);
  const listed = (lines, words) => lines.length && element("details", { open: lines.length <= MAX_OPEN_LINES },
    element("summary", { className: "warning" }, `${counted(lines.length, "file")} ${words}`), ...lines.map(text => line(text)));
  $("#empty").replaceChildren(...[
    hasNoVideo && line("There is no video in these folders yet. New files are picked up by themselves."),
    error && line(error, "warning"),
    listed(failed.map(one => `${one.video}: ${one.error}`), "could not be searched"),
    listed(changed, "had other footage when this was searched. Those results are not shown"),
    listed(missing, "cannot be found now. The results are kept"),
    isNothing && line("Nothing was found. That does not prove that it never happened: try fewer words, or the subject alone."),
    ...state ? [] : [
      line("Say who or what, and what happens. Or drop a picture of someone anywhere on this page, or pick a visit and press L."),
      element("div", { className: "chips" }, ...EXAMPLES.map(example)),
      search.past.length && element("div", {}, element("h3", {}, "Past searches"), ...search.past.slice(0, RECENT_SEARCHES).map(pastEntry)),
    ],
  ].filter(Boolean));
}

function pastEntry(past) {
  const onclick = () => {
    $("#history").close();
    location.hash = past.id;
  };
  return element("button", { className: "entry", onclick },
    element("span", { dir: "auto" }, [past.query, ...filterNames(past).map(one => one.text)].filter(Boolean).join(", ")),
    element("small", {}, past.at.slice(0, 16).replace("T", " ")));
}

async function showReading() {
  const query = $("#query").value.trim();
  if (query === search.readText || (query && !server.ready)) return;
  search.readText = query;
  const { explanation = [] } = /[\p{L}\p{N}]/u.test(query) ? await get("/api/plan", { query }).catch(() => ({})) : {};
  if (query !== search.readText) return;
  $("#reading").replaceChildren(...explanation.map(([part, text]) =>
    element("span", { className: `chip${part === "Warning" ? " warning" : ""}`, dir: "auto" }, element("small", {}, part), text)));
}

$("#search").onsubmit = event => {
  event.preventDefault();
  $("#query").focus();  // so that what is typed next is no command
  dropInheritedFilters();
  ask({ ...filters.chosen, query: $("#query").value });
};
$("#query").oninput = () => {
  dropInheritedFilters();
  clearTimeout(search.timer);
  search.timer = setTimeout(showReading, READING_DELAY_MS);
};
$("#zone").addEventListener("submit", () => {
  addFilter({ zones: [zoneText()], camera: player.part.video.camera });
  if ($("#query").value.trim() || filters.chosen.like || filters.chosen.like_action) $("#search").requestSubmit();
});
$("#resume").onclick = () => {
  const { query, zones, camera, like, like_action } = search.latest;
  ask({ query, zones, camera, like, like_action });
};
$("#stop").onclick = () => send("POST", `/api/searches/${search.id}/cancel`).catch(() => {}).then(pollSoon);
$("#open-history").onclick = () => {
  $("#past").replaceChildren(...search.past.length ? search.past.map(pastEntry) : ["Nothing has been asked yet."]);
  $("#history").showModal();
};
on("decided", showProgress);
addEventListener("hashchange", openFromAddress);
