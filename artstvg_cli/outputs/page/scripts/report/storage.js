// Where a report keeps decisions: in the browser, under the report's own name, so that they are
// still there when it has been made again. IndexedDB holds them, as ten thousand would overfill
// localStorage. That is used only to tell the report's other tabs of a change.
function browserStore({ report, decisions: given, sections }) {
  const name = `artstvg-report-${report}`, givenById = new Map(given.map(decision => [decision.id, decision]));
  const footageIds = new Set(sections.map(section => section.video.footage));
  const outcome = request => new Promise((resolve, reject) => {
    request.onsuccess = request.oncomplete = () => resolve(request.result);
    request.onerror = request.onabort = () => reject(new Error("this browser would not store them"));
  });
  const database = (async () => {
    const opening = indexedDB.open(name);
    opening.onupgradeneeded = () => opening.result.createObjectStore("decisions", { keyPath: "id" });
    return outcome(opening);
  })();
  const table = async mode => (await database).transaction("decisions", mode).objectStore("decisions");

  // The review that the report was made with may be newer than what this browser has.
  function latest(id, stored) {
    const other = givenById.get(id);
    return !stored || (other && String(other.at ?? "") > stored.at) ? other : stored;
  }

  async function read() {
    const stored = await table("readonly").then(opened => outcome(opened.getAll())).catch(() => []);
    // An earlier report of this name may have been of another matter, whose notes must not be saved.
    const own = stored.filter(one => givenById.has(one.id) || one.place?.footage.some(id => footageIds.has(id)));
    return [...given, ...own.map(one => latest(one.id, one))];
  }

  async function write(patches) {
    const opened = await table("readwrite");
    for (const [id, itsPatches] of groupBy(patches, patch => patch.id)) {
      opened.get(id).onsuccess = ({ target }) => opened.put(itsPatches.reduce(patched, latest(id, target.result)));
    }
    await outcome(opened.transaction);
    try {
      localStorage.setItem(name, Math.random());
    } catch {}  // the other tabs will still read it when they get the focus
  }

  addEventListener("storage", event => event.key === name && loadReview());
  addEventListener("focus", loadReview);
  const fileName = decodeURIComponent(location.pathname).split("/").pop().replace(/\.html?$/i, "") + ".review";
  return { name, fileName, read, write };
}
