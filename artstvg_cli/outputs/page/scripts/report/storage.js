// Where a report keeps decisions: in the browser, so that they are still there when it has been
// made again. Only what was decided here is stored, and it is laid over what the report came with.
// IndexedDB holds it, as ten thousand decisions would overfill localStorage. That is used only to
// tell the report's other tabs of a change.

const outcome = request => new Promise((resolve, reject) => {
  request.onsuccess = request.oncomplete = () => resolve(request.result);
  request.onerror = request.onabort = () => reject(new Error("this browser would not store them"));
});

// Gives a function that opens the table of decisions in the database of this name.
function decisionTable(name) {
  const database = (async () => {
    const opening = indexedDB.open(name);
    opening.onupgradeneeded = () => opening.result.createObjectStore("decisions", { keyPath: "id" });
    return outcome(opening);
  })();
  return async mode => (await database).transaction("decisions", mode).objectStore("decisions");
}

// Each field is that of the decision in which it changed last.
function newerFields(base, other) {
  const newer = FIELDS.filter(name => changedAt(other, name) > changedAt(base, name));
  const joined = newer.reduce((one, name) => patched(one, { [name]: other[name], at: changedAt(other, name) }), base);
  return newer.includes("note") ? { ...joined, given_note: other.given_note } : joined;
}

// `given_note` is the note that the report had when this browser wrote its own. If the sender has
// written another since, both are kept.
function laidOver(given, own) {
  const { given_note: seen, ...joined } = given ? newerFields(given, own) : own;
  const haveBothWritten = given?.note && own.note && !isSame(given.note, own.given_note);
  return haveBothWritten ? { ...joined, note: bothNotes(own.note, given.note) } : joined;
}

function browserStore({ report, decisions, sections }) {
  const name = `artstvg-report-${report}`, given = new Map(decisions.map(decision => [decision.id, decision]));
  // A report that is made again has the same name. One that is saved over it has the same place.
  const tables = [name, `artstvg-report-at-${location.pathname}`].map(decisionTable);
  const searches = new Set(sections.map(({ video, folded }) => `${video.footage} ${folded}`));

  async function readOwn() {
    const own = new Map();
    for (const table of tables) {
      const stored = await table("readonly").then(opened => outcome(opened.getAll())).catch(() => []);
      for (const one of stored) own.set(one.id, own.has(one.id) ? newerFields(own.get(one.id), one) : one);
    }
    // An earlier report here may have been of another matter, whose notes must not be saved.
    return new Map([...own].filter(([id, one]) => given.has(id) || one.place?.footage.some(x => searches.has(`${x} ${one.query}`))));
  }

  async function read() {
    const own = await readOwn(), joined = new Map(own);
    for (const [id, one] of own) joined.set(id, laidOver(given.get(id), one));
    for (const [id, one] of given) if (!own.has(id)) joined.set(id, one);
    // If the search was made again, a hit's decision from the sender has another id than ours.
    const earlier = new Map([...own].filter(([id]) => !given.has(id)));
    for (const [hit, { decision, isWhole }] of matchDecisions(earlier, sections)) {
      if (!given.has(hit.id)) continue;
      joined.set(hit.id, laidOver(given.get(hit.id), own.has(hit.id) ? newerFields(own.get(hit.id), decision) : decision));
      if (isWhole) joined.delete(decision.id);
    }
    return [...joined.values()];
  }

  function stored(id, before, patches) {
    const { video, query, number, place } = review.decisions.get(id) ?? {};
    const after = patches.reduce(patched, before ?? { id, video, query, number, place });
    return patches.some(patch => "note" in patch) ? { ...after, given_note: given.get(id)?.note } : after;
  }

  async function write(patches) {
    for (const table of tables) {
      const opened = await table("readwrite");
      for (const [id, its] of groupBy(patches, patch => patch.id)) {
        opened.get(id).onsuccess = ({ target }) => opened.put(stored(id, target.result, its));
      }
      await outcome(opened.transaction);
    }
    try {
      localStorage.setItem(name, Math.random());
    } catch {}  // the other tabs will still read it when they get the focus
  }

  addEventListener("storage", event => event.key === name && loadReview());
  addEventListener("focus", loadReview);
  const fileName = decodeURIComponent(location.pathname).split("/").pop().replace(/\.html?$/i, "") + ".review";
  return { name, fileName, read, write };
}
