// Which decision each hit has. These are the rules of outputs/review/matching.py, which explains
// them and which exports follow. A test holds the two to the same answers.
const PLACE_BOXES = 9, MIN_SHARE_INSIDE = 0.5, MIN_BOX_IOU = 0.4, SAME_HIT_TIOU = 0.5;
const middleOf = hit => (hit.start + hit.end) / 2;
const rounded = (value, decimals) => Math.round(value * 10 ** decimals) / 10 ** decimals;

// The first index at which a test fails, of a list in which it holds only for a first stretch.
function firstNot(items, test) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (test(items[middle])) low = middle + 1;
    else high = middle;
  }
  return low;
}

// Rows are a time and four edges. A box is linear between them, and held beyond them.
function boxAt(rows, time) {
  const next = firstNot(rows, row => row[0] <= time);
  const before = rows[next - 1] ?? rows[0], after = rows[next] ?? before;
  const share = after === before ? 0 : (time - before[0]) / (after[0] - before[0]);
  return [1, 2, 3, 4].map(i => before[i] + share * (after[i] - before[i]));
}

function boxIou(a, b) {
  const side = i => Math.max(0, Math.min(a[i + 2], b[i + 2]) - Math.max(a[i], b[i]));
  const area = box => (box[2] - box[0]) * (box[3] - box[1]), shared = side(0) * side(1);
  return shared / Math.max(area(a) + area(b) - shared, 1e-9);
}

function placeOf(video, hit) {
  const times = Array.from({ length: hit.boxes.length && PLACE_BOXES }, (_, n) =>
    rounded(hit.start + (n + 0.5) / PLACE_BOXES * (hit.end - hit.start), 2));
  const boxes = times.map(time => [time, ...boxAt(hit.boxes, time).map(edge => rounded(edge, 1))]);
  return { footage: [video.footage], track: video.track, start: hit.start, end: hit.end, boxes };
}

// Returns `{ decision, isWhole }` for each hit that has one. `isWhole` is false if the hit is
// only a part of what was decided.
function matchDecisions(decisions, sections) {
  const placed = [...decisions.values()].flatMap(one => one.place?.footage.map(id => [id, one]) ?? []);
  const bySearch = groupBy(placed, ([id, one]) => `${id} ${one.place.track ?? null} ${one.query}`);
  const files = new Set(sections.map(({ video }) => `${video.footage} ${video.file}`));
  const matches = new Map();
  for (const { video, folded, hits, left_out = [] } of sections) {
    const ids = new Set([...hits.map(hit => hit.id), ...left_out]);
    const isOfIt = one => one.video === video.file || !files.has(`${video.footage} ${one.video}`);
    const alike = bySearch.get(`${video.footage} ${video.track} ${folded}`) ?? [];
    matchByPlace(alike.map(([, one]) => one).filter(one => !ids.has(one.id) && isOfIt(one)), hits, matches);
    for (const hit of hits) {
      if (decisions.has(hit.id)) matches.set(hit, { decision: decisions.get(hit.id), isWhole: true });
    }
  }
  return matches;
}

function matchByPlace(decisions, hits, matches) {
  const byMiddle = decisions.length ? [...hits].sort((a, b) => middleOf(a) - middleOf(b)) : [];
  for (const decision of decisions) {
    const taken = [];
    for (const { hit, quality, timeIou } of fits(decision.place, byMiddle).sort((a, b) => b.quality - a.quality)) {
      if (taken.some(other => hit.start < other.end && other.start < hit.end)) continue;
      taken.push(hit);
      if (quality < matches.get(hit)?.quality) continue;
      const isWhole = timeIou >= SAME_HIT_TIOU;
      matches.set(hit, { decision: isWhole ? decision : shareOf(decision, hit), isWhole, quality });
    }
  }
}

function fits({ start, end, boxes }, byMiddle) {
  const first = firstNot(byMiddle, hit => middleOf(hit) < start);
  return byMiddle.slice(first, firstNot(byMiddle, hit => middleOf(hit) <= end)).flatMap(hit => {
    const from = Math.max(start, hit.start), to = Math.min(end, hit.end);
    if (to - from < MIN_SHARE_INSIDE * (hit.end - hit.start)) return [];
    const overlap = boxOverlap(boxes, hit.boxes, from, to);
    const timeIou = (to - from) / (Math.max(end, hit.end) - Math.min(start, hit.start));
    return overlap >= MIN_BOX_IOU ? [{ hit, timeIou, quality: timeIou * overlap }] : [];
  });
}

function boxOverlap(decided, found, from, to) {
  if (!decided.length || !found.length) return 1;
  const own = decided.map(row => row[0]).filter(time => from <= time && time <= to);
  const times = own.length ? own : [(from + to) / 2];
  return times.reduce((sum, time) => sum + boxIou(boxAt(decided, time), boxAt(found, time)), 0) / times.length;
}

function shareOf(decision, hit) {
  if (!decision.span) return decision;
  const span = [Math.max(decision.span[0], hit.start), Math.min(decision.span[1], hit.end)];
  return { ...decision, ...span[0] < span[1] ? { span } : { span: null, verdict: "reject" } };
}
