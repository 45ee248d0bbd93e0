// The decisions, and saving them. docs/output.md describes their fields.
//
// A change is a *patch*: a decision's id, and only the fields that change. So two tabs can work on
// one hit without overwriting each other. The server or the browser keeps them; see `review.store`.
const REVIEW_VERSION = 2, RETRY_MS = 2000;
const FIELDS = ["verdict", "span", "note"];  // what a person decides
const review = {
  store: null,  // `read()` gives all the decisions, and `write(patches)` keeps some changes
  decisions: new Map(),
  matches: new Map(),  // by hit
  unsaved: [],
  isSaving: false,
  edits: 0,  // counts this tab's changes
};
const decisionOf = hit => review.matches.get(hit)?.decision ?? {};

const isSame = (a, b) => String(a ?? "") === String(b ?? "");
const picked = (values, names) => Object.fromEntries(names.map(name => [name, values[name] || null]));

// These two are as in outputs/review/merging.py.
const changedAt = (decision, name) => String(decision.changed?.[name] || (decision[name] && decision.at) || "");

function patched(decision = {}, patch) {
  const dates = FIELDS.map(name => [name, name in patch ? patch.at : changedAt(decision, name)]);
  const changed = Object.fromEntries(dates.filter(([, at]) => at));
  return Object.fromEntries(Object.entries({ ...decision, ...patch, changed }).filter(([, value]) => value != null));
}

// A tab keeps these through reloads, if the browser has room for them.
function remember(name, value) {
  try {
    sessionStorage.removeItem(`${review.store.name} ${name}`);
    sessionStorage.setItem(`${review.store.name} ${name}`, JSON.stringify(value));
  } catch {}
}

function recall(name) {
  try {
    return JSON.parse(sessionStorage.getItem(`${review.store.name} ${name}`));
  } catch {
    return null;
  }
}

function applyPatches(patches) {
  for (const patch of patches) review.decisions.set(patch.id, patched(review.decisions.get(patch.id), patch));
  matchAgain();
  emit("decided");
}

function matchAgain() {
  review.matches = matchDecisions(review.decisions, results.sections);
}

async function loadReview() {
  let edits, stored;
  do {  // what was read may be older than a change that was made meanwhile
    edits = review.edits;
    stored = await review.store.read();
  } while (edits !== review.edits);
  review.decisions = new Map(stored.map(decision => [decision.id, decision]));
  applyPatches(review.unsaved);
}

function commit(patches) {
  const at = new Date().toISOString(), dated = patches.map(patch => ({ ...patch, at }));
  setUnsaved(review.unsaved.concat(dated));
  review.edits++;
  applyPatches(dated);
  saveUnsaved();
}

function setUnsaved(patches) {
  review.unsaved = patches;
  remember("unsaved", patches);
}

// A change that the store refuses outright is given up, or it would hold back all the later ones.
async function write(patches) {
  try {
    await review.store.write(patches);
  } catch (error) {
    if (error.status !== 400) throw error;
    if (patches.length === 1) setAlert("refused", `A decision could not be saved: ${error.message}.`);
    else for (const patch of patches) await write([patch]);
  }
}

async function saveUnsaved() {
  if (review.isSaving) return;
  review.isSaving = true;
  while (review.unsaved.length) {
    const batch = review.unsaved;
    try {
      await write(batch);
      setUnsaved(review.unsaved.slice(batch.length));
      review.edits++;
      setAlert("unsaved");
    } catch (error) {
      const action = { textContent: "Save them as a file", onclick: downloadReview };
      setAlert("unsaved", `Your latest decisions are not saved: ${error.message}.`, action);
      await new Promise(resolve => setTimeout(resolve, RETRY_MS));
    }
  }
  review.isSaving = false;
}

// `changes` are pairs of an event's part and its new verdict, span or note. A run of changes with
// one `typing` key is undone together, as the letters of a note should be.
function decideParts(changes, eventKey, typing) {
  const patches = [], made = [];
  for (const [{ hit, section }, fields] of changes) {
    const before = decisionOf(hit), names = Object.keys(fields).filter(name => !isSame(fields[name], before[name]));
    if (!names.length) continue;
    const { video, folded: query } = section;
    const target = review.matches.get(hit)?.isWhole ? { id: before.id } : {
      id: hit.id, video: video.file, query, number: hit.number, place: placeOf(video, hit),
      ...picked(before, FIELDS.filter(name => before[name])),
    };
    patches.push({ ...target, ...picked(fields, names) });
    made.push({ id: target.id, before: picked(before, names), after: picked(fields, names) });
  }
  if (!patches.length) return emit("decided");
  addUndoStep({ changes: made, eventKey, typing });
  commit(patches);
}

function startReview(store) {
  review.store = store;
  review.unsaved = recall("unsaved") ?? [];
  saveUnsaved();
  addEventListener("beforeunload", event => review.unsaved.length && event.preventDefault());
}

function downloadReview() {
  const lines = [...review.decisions.values()].map(decision => JSON.stringify(decision));
  const text = `{"review": ${REVIEW_VERSION}, "decisions": [\n${lines.join(",\n")}\n]}\n`;
  download(URL.createObjectURL(new Blob([text], { type: "application/octet-stream" })), review.store.fileName);
}
