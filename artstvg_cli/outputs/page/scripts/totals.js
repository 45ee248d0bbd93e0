// The answer to "how many" or "who longest" over all of a query's videos, and for each camera.
// A count follows what is kept and rejected.
const hasTotal = section => section.counts || section.longest_s;

function totalsRow(folded, sections) {
  const update = row => {
    const cameras = [...groupBy(sections, section => section.video.camera)];
    const lines = [totalOf(sections), ...cameras.length > 1 ? cameras.map(([name, its]) => `${name}: ${totalOf(its)}`) : []];
    while (row.children.length > lines.length) row.lastChild.remove();
    while (row.children.length < lines.length) row.append(element("p", { className: row.children.length ? "dim" : "total" }));
    lines.forEach((line, n) => setText(row.children[n], n ? line : `Answer: ${line}`));
  };
  return { key: `totals ${folded}`, build: () => element("div", { className: "totals" }), update };
}

function totalOf(sections) {
  if (!sections.some(section => section.counts)) return longestOf(sections);
  // A subject's number holds within its recording, or else within its one file.
  const found = new Map(), possible = new Set();
  for (const section of sections) {
    for (const event of results.bySection.get(section) ?? []) {
      const { hit } = event.parts[0], { verdict } = stateOf(event), isOwn = section.counts === "hits" || hit.subject === null;
      const key = isOwn ? event.key : `${section.video.recording ?? section.id} ${section.video.track} ${hit.subject}`;
      if (verdict === "keep" || (!verdict && event.kind === "hit")) found.set(key, found.get(key) ?? hit.noun);
      else if (!verdict && event.kind === "possible" && !hit.continued) possible.add(key);
    }
  }
  const kinds = [...groupBy([...found.values()].filter(Boolean), noun => noun)].sort((a, b) => b[1].length - a[1].length);
  const more = [...possible].filter(key => !found.has(key)).length;
  return `${found.size}${kinds.length ? ` (${kinds.map(([noun, all]) => `${noun}: ${all.length}`).join(", ")})` : ""}`
    + (more ? `, and ${more} more possible` : "");
}

function longestOf(sections) {
  const standing = sections.filter(section => section.longest_s && hitsIn([section]).length);
  const best = standing.sort((a, b) => b.longest_s - a.longest_s)[0];
  return best ? `${best.answer.replace("answer: ", "")}, from ${best.video.path}` : "nobody";
}
