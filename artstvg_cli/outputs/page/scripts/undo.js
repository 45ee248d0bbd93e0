// Undo and redo. Each search has steps of its own, so nothing changes that is not on screen.
// A step lists its changes: a decision's id, and some of its fields `before` and `after`.

const MAX_UNDO_STEPS = 1000;

const steps = { scope: "", undo: [], redo: [], pending: 0, latest: Promise.resolve() };

function openSteps(scope) {
  Object.assign(steps, { scope, undo: [], redo: [] }, recall(`steps ${scope}`));
}

function setSteps(stacks) {
  Object.assign(steps, stacks);
  remember(`steps ${steps.scope}`, { undo: steps.undo, redo: steps.redo });
}

function addUndoStep(step) {
  const last = steps.undo.at(-1), goesOn = step.typing && step.typing === last?.typing;
  if (goesOn) {
    const earlier = new Map(last.changes.map(change => [change.id, change]));
    for (const change of step.changes) earlier.set(change.id, { ...change, before: earlier.get(change.id)?.before ?? change.before });
    step = { ...step, changes: [...earlier.values()] };
  }
  setSteps({ undo: [...steps.undo.slice(0, goesOn ? -1 : undefined), step].slice(-MAX_UNDO_STEPS), redo: [] });
}

// `from` is "undo" or "redo". Gives the key of the event that it changed, if there was only one.
function takeStep(from) {
  const { scope } = steps;
  steps.pending++;
  return steps.latest = steps.latest
    .then(() => loadReview().catch(() => {}))  // another tab may have changed the same hit just now
    .then(() => scope === steps.scope ? reverseLast(from) : null)
    .finally(() => steps.pending--);
}

function reverseLast(from) {
  const to = from === "undo" ? "redo" : "undo", step = steps[from].at(-1);
  if (!step) return null;
  const reversed = step.changes.map(reversal), changes = reversed.filter(change => Object.keys(change.after).length);
  const isWhole = reversed.every((change, n) => Object.keys(change.after).length === Object.keys(step.changes[n].after).length);
  setAlert("undo", !isWhole && "Some of that has been changed elsewhere since, and is left as it is.");
  setSteps({ [from]: steps[from].slice(0, -1), [to]: steps[to].concat(changes.length ? [{ changes, eventKey: step.eventKey }] : []) });
  commit(changes.map(({ id, after }) => ({ id, ...after })));
  return step.eventKey;
}

// Takes back only what this tab did. Words that another has added to its note stay.
function reversal({ id, before, after }) {
  const now = review.decisions.get(id), back = {};
  for (const name of now ? Object.keys(after) : []) {
    if (isSame(now[name], after[name])) back[name] = before[name];
    else if (name === "note" && after.note && String(now.note ?? "").includes(after.note)) {
      back.note = String(now.note).replace(after.note, () => before.note ?? "").trim() || null;
    }
  }
  return { id, before: picked(now, Object.keys(back)), after: back };
}
