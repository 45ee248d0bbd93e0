// What the list holds: for each query, the videos with cards, best first, and a line for the rest.
// A row's element is built again only if its key changes.
const KIND_RANKS = { hit: 3, visit: 3, checking: 2, possible: 1, miss: 0 };
const CHART_HEIGHT = 100;

function listRows() {
  const byQuery = groupBy(results.sections, section => section.folded), rows = [], before = results.order;
  const addCard = event => {
    const { hit } = event.parts[0], key = [event.key, event.kind, hit.number, hit.score, hit.subject, event.parts.length, ordering.isByTime].join();
    rows.push({ key, event, build: () => buildCard(event), update: card => updateCard(card, event) });
    results.order.push(event);
  };
  results.order = [];
  for (const [folded, sections] of byQuery) {
    const warnings = [...new Set(sections.flatMap(section => section.query_warnings))];
    const name = document.body.matches(".report") && sections[0].query;
    rows.push({ key: JSON.stringify([folded, warnings]), folded, build: () => queryHeading(name, warnings) });
    if (sections.some(hasTotal)) rows.push(totalsRow(folded, sections));
    const isShown = section => section.hits.length || section.status === "partial";
    const listed = steadied(bestFirst(sections.filter(isShown)), before);
    for (const [section, events] of listed) {
      if (ordering.isByTime && !section.warnings.length) continue;
      rows.push({ key: `${section.id} ${versionOf(section)} ${events.length}`, build: () => videoHeading(section), update: heading => updateHeading(heading, section) });
      if (!ordering.isByTime) events.forEach(addCard);
    }
    if (ordering.isByTime) inOrderOfTime(listed.flatMap(([, events]) => events)).forEach(addCard);
    const empty = sections.filter(section => !isShown(section));
    if (empty.length) rows.push({ key: `empty ${folded}`, build: foldedLine, update: line => fillFoldedLine(line, empty) });
  }
  return rows;
}

function showJumps() {
  const byQuery = [...groupBy(results.sections, section => section.folded)];
  $("#jumps").replaceChildren(...byQuery.length > 1 ? byQuery.map(jumpButton) : []);
}

const versions = new WeakMap();
let latestVersion = 0;
function versionOf(section) {
  if (!versions.has(section)) versions.set(section, ++latestVersion);
  return versions.get(section);
}

function bestFirst(sections) {
  const rankOf = ({ hits }) => hits.reduce((best, hit) => Math.max(best, 2 * KIND_RANKS[hit.kind] + (hit.kind === "visit" ? 0 : hit.score)), -1);
  return sections.map(section => [rankOf(section), section]).sort((a, b) => b[0] - a[0]).map(pair => pair[1]);
}

// A hit counts unless it is rejected, and a possible one if it is kept, as in an export.
const isCounted = hit => decisionOf(hit).verdict === "keep" || (hit.kind === "hit" && !decisionOf(hit).verdict);
const hitsIn = sections => sections.flatMap(section => section.hits).filter(isCounted);

function jumpButton([folded, sections]) {
  const onclick = () => revealRow(row => row.folded === folded, "start");
  return element("button", { className: "chip", dir: "auto", onclick },
    element("small", {}, String(hitsIn(sections).length)), sections[0].query);
}

function queryHeading(name, warnings) {
  return element("div", {}, name && element("h2", { dir: "auto" }, name),
    ...warnings.map(warning => element("p", { className: "warning" }, `Warning: ${warning}.`)));
}

function updateHeading(heading, section) {
  const { hits } = section, found = hitsIn([section]), subjects = new Set(found.map(hit => hit.subject));
  const count = kind => hits.filter(hit => hit.kind === kind && !decisionOf(hit).verdict).length;
  const rejected = hits.filter(hit => decisionOf(hit).verdict === "reject").length;
  const sequels = hits.length - (results.bySection.get(section)?.length ?? 0);
  const counts = [
    count("visit") && counted(count("visit"), "visit"),
    found.length && counted(found.length, "hit"),
    found.length > 1 && !subjects.has(null) && counted(subjects.size, "subject"),
    sequels && `${sequels} shown with the file before`,
    count("checking") && `${count("checking")} being checked`,
    count("possible") && `${count("possible")} possible`,
    rejected && `${rejected} rejected`,
  ];
  setText(heading.querySelector("h3 small"), counts.filter(Boolean).join(", ") || (section.has_failed ? "failed" : "not found"));
}

function videoHeading(section) {
  const { video } = section;
  const began = video.recorded_at && `From ${timeOfDay(video, 0)} (${video.recorded_at_from}). `;
  const checksum = video.sha256 && document.body.matches(".report") && `SHA-256 ${video.sha256}`;
  return element("div", { className: "heading" },
    element("h3", {}, video.path, element("small")),
    checksum && element("p", { className: "dim" }, began, checksum),
    ...section.warnings.map(warning => element("p", { className: "warning" }, `${warning}.`)),
    section.timeline && scoreChart(section));
}

// Time runs across, and the score upward.
function scoreChart(section) {
  const [from, to] = section.examined, { start, step, scores } = section.timeline;
  const across = time => LANE_WIDTH * (time - from) / (to - from || 1);
  const heights = scores.map((score, n) => `V${CHART_HEIGHT * (1 - score)}H${across(start + (n + 1) * step)}`);
  const chart = shape("svg", { class: "chart", viewBox: `0 0 ${LANE_WIDTH} ${CHART_HEIGHT}`, preserveAspectRatio: "none" },
    shape("title", {}, `${section.stretches ? "The visits in view" : "The score"} from ${clock(from, 0)} to ${clock(to, 0)}`),
    shape("path", { class: "searched", d: `M${across(start)} ${CHART_HEIGHT}${heights.join("")}V${CHART_HEIGHT}z` }));
  const bars = section.hits.map(hit => ({ hit, left: across(hit.start), right: across(hit.end) }));
  for (const [kind, some] of groupBy(bars, bar => bar.hit.kind)) {
    chart.append(shape("path", { class: kind, d: pathOf(some, 0.92 * CHART_HEIGHT, CHART_HEIGHT) }));
  }
  chart.onclick = click => {
    const hit = barUnder(click, bars)?.hit;
    if (hit) select(results.order.find(event => event.parts.some(part => part.hit === hit)), { reveals: true });
  };
  return chart;
}

function foldedLine() {
  return element("details", { ontoggle: () => renderList() }, element("summary"), element("div"));
}

// Its list is made only while it is open, since an archive has thousands of such videos.
function fillFoldedLine(line, sections) {
  const warned = sections.filter(section => section.warnings.length).length, list = line.lastChild;
  setText(line.firstChild, `${sections[0].stretches ? "Nobody was seen" : "Not found"} in ${counted(sections.length, "video")}${warned ? `, ${warned} with a warning` : ""}`);
  if (!line.open || list.sections === sections) return;
  list.sections = sections;
  list.replaceChildren();
  for (const { video, closest, warnings } of sections) {
    const remarks = [closest && `closest: ${closest.score.toFixed(2)} at ${clock(closest.start)}`, ...warnings];
    const title = video.sha256 ? `SHA-256 ${video.sha256}` : "";
    list.append(element("p", { title }, video.path, element("small", {}, remarks.filter(Boolean).join("; "))));
  }
}
