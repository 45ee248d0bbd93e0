// Loading a review that was saved elsewhere, such as from a report that was sent on.

// As `_both_notes` in outputs/review/merging.py.
function bothNotes(a, b) {
  const [shorter, longer] = [a, b].map(note => String(note ?? "")).sort((x, y) => x.length - y.length);
  return ` ${longer}`.includes(` ${shorter}`) ? longer : `${a}; ${b}`;
}

function parseReview(text) {
  const { review: version, decisions } = JSON.parse(text);
  if (version !== 1 && version !== REVIEW_VERSION) throw new Error();
  const isSound = ({ verdict, span }) => [null, "keep", "reject"].includes(verdict ?? null)
    && (!span?.length || (span.length === 2 && span.every(Number.isFinite) && 0 <= span[0] && span[0] < span[1]));
  if (!decisions.every(isSound)) throw new Error();
  const normal = one => ({ ...one, id: one.id ?? one.hit, span: one.span?.length ? one.span : null, query: foldedOf(one.query) });
  return new Map(decisions.map(normal).map(one => [one.id, one]));
}

const foldedOf = query => results.sections.find(section => section.folded === query)?.folded
  ?? String(query ?? "").toLowerCase().trim().replace(/\s+/g, " ");

// Its verdicts and trims replace ours, and its notes are added. That is one step to undo.
async function loadReviewFile(file) {
  let loaded, matches;
  try {
    loaded = parseReview(await file.text());
    matches = matchDecisions(loaded, results.sections);
  } catch {
    return setAlert("loaded", `${file.name} is not a review that this release can read.`, dismissal("loaded"));
  }
  const parts = [...results.events.values()].filter(canDecide).flatMap(event => event.parts).filter(part => matches.has(part.hit));
  let replaced = 0;
  const changes = parts.map(part => {
    const ours = decisionOf(part.hit), theirs = matches.get(part.hit).decision;
    const fields = picked({ ...theirs, note: theirs.note && bothNotes(ours.note, theirs.note) }, FIELDS.filter(name => theirs[name]));
    replaced += ["verdict", "span"].some(name => ours[name] && theirs[name] && !isSame(ours[name], theirs[name]));
    return [part, fields];
  });
  decideParts(changes, null);
  const isDecided = one => FIELDS.some(name => one[name]);
  const used = new Set(parts.map(part => matches.get(part.hit).decision).filter(isDecided).map(one => one.id));
  const others = [...loaded.values()].filter(isDecided).length - used.size;
  setAlert("loaded", [
    `Loaded ${counted(used.size, "decision")} from ${file.name}.`,
    replaced && `On ${counted(replaced, "hit")} it replaced yours; Undo takes it all back.`,
    others && `It has ${others} more, on hits that are not shown here.`,
  ].filter(Boolean).join(" "), dismissal("loaded"));
}

$("#load").onclick = () => $("#review-file").click();
$("#review-file").onchange = async ({ target }) => {
  if (target.files[0]) await loadReviewFile(target.files[0]);
  target.value = "";
};
