// What is on show. An *event* is a hit, or several that a recorder split over consecutive files.
// It has one card, and is decided as one. Its times run on from the beginning of its first file:
// each of its *parts* has an `offset` to add to that file's own times.
const results = {
  sections: [],  // each is one video's answer to one query; see outputs/page/sections.py
  events: new Map(),  // by key
  bySection: new Map(),  // the events that begin in each
  order: [],  // as they are listed
  newKeys: new Set(),  // of a standing question's events that had not been seen when it was opened
};

function setResults(sections, links) {
  const parts = new Map(sections.flatMap(section => section.hits.map(hit =>
    [`${section.id}/${hit.id}`, { hit, section, video: section.video, offset: 0 }])));
  const next = new Map(links.filter(pair => pair.every(key => parts.has(key))));
  const sequels = new Set(next.values());
  results.sections = sections;
  results.events = new Map();
  for (const [key, first] of parts) {
    if (sequels.has(key)) continue;
    const event = { key, kind: first.hit.kind, parts: [first] };
    for (let later = next.get(key); later; later = next.get(later)) {
      const before = event.parts.at(-1);
      event.parts.push({ ...parts.get(later), offset: before.offset + before.video.duration });
    }
    results.events.set(key, event);
  }
  results.bySection = groupBy(results.events.values(), event => event.parts[0].section);
  matchAgain();
  emit("results");
}

// An event's verdict, span and note, from those of its parts. A part that was trimmed away is
// stored as rejected.
function stateOf({ parts }) {
  const decisions = parts.map(part => decisionOf(part.hit)), verdicts = decisions.map(one => one.verdict);
  const isRejected = verdicts.every(verdict => verdict === "reject");
  const left = parts.filter((_, n) => isRejected ? decisions[n].span : verdicts[n] !== "reject");
  const live = left.length ? left : parts;
  const spanOf = ({ hit, offset }) => (decisionOf(hit).span ?? [hit.start, hit.end]).map(time => time + offset);
  return {
    verdict: isRejected ? "reject" : verdicts.includes("keep") ? "keep" : null,
    span: [spanOf(live[0])[0], spanOf(live.at(-1))[1]],
    isTrimmed: live.length < parts.length || decisions.some(one => one.span),
    note: [...new Set(decisions.map(one => String(one.note ?? "")).filter(Boolean))].join("; "),
    live,
  };
}

// Whether an export would hold it, although nobody has kept it.
function isUndecided(event) {
  return (event.kind === "hit" || event.parts[0].hit.is_exported) && !stateOf(event).verdict;
}

function setVerdict(events, verdict) {
  const changes = events.flatMap(event => stateOf(event).live.map(part => [part, { verdict }]));
  decideParts(changes, events.length === 1 ? events[0].key : null);
}

// The note is on the first part that is left, so that an export has it once.
function setNote(event, note, typing) {
  const first = stateOf(event).live[0];
  decideParts(event.parts.map(part => [part, { note: part === first ? note : null }]), event.key, typing);
}

// With no span, it is given back its whole length. Returns false if nothing of it would be left.
function setSpan(event, span) {
  const { verdict, note } = stateOf(event);
  const shares = event.parts.map(({ section, offset }) => {
    if (!span) return null;
    const share = [Math.max(0, span[0] - offset), Math.min(span[1] - offset, section.examined[1])];
    return share.map(time => rounded(time, 3));
  });
  const isLeft = shares.map(share => !share || share[0] < share[1]), first = isLeft.indexOf(true);
  if (first < 0) return false;
  decideParts(event.parts.map((part, n) => [part, {
    verdict: isLeft[n] ? verdict ?? (span && "keep") : "reject",
    span: isLeft[n] ? shares[n] : null,
    note: n === first ? note : null,
  }]), event.key);
  return true;
}

// The part that holds one of an event's times.
const partAt = (event, time) => event.parts.findLast(part => part.offset <= time) ?? event.parts[0];
