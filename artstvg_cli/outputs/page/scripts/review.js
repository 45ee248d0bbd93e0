// The decisions, saving them and undoing them. docs/output.md describes their fields.
//
// A change is a *patch*: a decision's id, and only the fields that change. So two tabs can work on
// one hit without overwriting each other. The server or the browser keeps them; see `review.store`.
const REVIEW_VERSION = 2, RETRY_MS = 2000, MAX_UNDO_STEPS = 1000;
const review = {
  store: null,  // `read()` gives all the decisions, and `write(patches)` keeps some changes
  decisions: new Map(),
  matches: new Map(),  // by hit
  unsaved: [],
  isSaving: false,
  edits: 0,  // counts this tab's changes
  undoSteps: [],
};
const decisionOf = hit => review.matches.get(hit)?.decision ?? {};

function patched(decision, patch) {
  return Object.fromEntries(Object.entries({ ...decision, ...patch }).filter(([, value]) => value != null));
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
  review.unsaved = review.unsaved.concat(dated);
  review.edits++;
  applyPatches(dated);
  saveUnsaved();
}

async function saveUnsaved() {
  if (review.isSaving) return;
  review.isSaving = true;
  while (review.unsaved.length) {
    const batch = review.unsaved;
    try {
      await review.store.write(batch);
      review.unsaved = review.unsaved.slice(batch.length);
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
  const patches = [], inverses = [];
  for (const [{ hit, section }, fields] of changes) {
    const { id, verdict, span, note } = decisionOf(hit), before = { verdict, span, note };
    const names = Object.keys(fields).filter(name => String(fields[name] ?? "") !== String(before[name] ?? ""));
    if (!names.length) continue;
    const { video, folded: query } = section;
    const target = review.matches.get(hit)?.isWhole ? { id }
      : patched({ id: hit.id, video: video.file, query, number: hit.number, place: placeOf(video, hit) }, before);
    const only = values => Object.fromEntries(names.map(name => [name, values[name] || null]));
    patches.push({ ...target, ...only(fields) });
    inverses.push({ id: target.id, ...only(before) });
  }
  if (!patches.length) return emit("decided");
  if (!typing || typing !== review.undoSteps.at(-1)?.typing) {
    setUndoSteps([...review.undoSteps, { inverses, eventKey, typing }].slice(-MAX_UNDO_STEPS));
  }
  commit(patches);
}

// Returns the key of the event that it changed back, if there was only one.
function undo() {
  const step = review.undoSteps.at(-1);
  if (!step) return null;
  setUndoSteps(review.undoSteps.slice(0, -1));
  commit(step.inverses);
  return step.eventKey;
}

// The steps last as long as the tab, through reloads too, if the browser has room for them.
function setUndoSteps(steps) {
  review.undoSteps = steps;
  try {
    sessionStorage.removeItem(review.store.name);
    sessionStorage.setItem(review.store.name, JSON.stringify(steps));
  } catch {}
}

function startReview(store) {
  review.store = store;
  try {
    review.undoSteps = JSON.parse(sessionStorage.getItem(store.name)) ?? [];
  } catch {}
  addEventListener("beforeunload", event => review.unsaved.length && event.preventDefault());
}

function downloadReview() {
  const lines = [...review.decisions.values()].map(decision => JSON.stringify(decision));
  const text = `{"review": ${REVIEW_VERSION}, "decisions": [\n${lines.join(",\n")}\n]}\n`;
  download(URL.createObjectURL(new Blob([text], { type: "application/octet-stream" })), review.store.fileName);
}
