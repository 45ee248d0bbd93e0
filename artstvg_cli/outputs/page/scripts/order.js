// The order of the list: the best first, or by time of day. When decisions rank the hits anew,
// nothing moves that has been passed or decided, and nothing at all while the pointer is on the list.
const ordering = { isByTime: false, hasLearnt: false, sections: [], events: new Map() };

function forgetOrder() {
  Object.assign(ordering, { hasLearnt: false, sections: [], events: new Map() });
  results.order = [];
}

// The rules are those of outputs/timeline.py.
function inOrderOfTime(events) {
  const videos = events.map(event => event.parts[0].video).filter(video => video.began != null);
  const hasZones = videos.every(zoneOf);
  const beganOf = video => hasZones ? Date.parse(video.recorded_at) / 1000 : video.began;
  const keyed = events.map(event => {
    const { video, hit } = event.parts[0];
    return { event, video, start: hit.start, at: video.began == null ? Number.MAX_VALUE : beganOf(video) + hit.start };
  });
  const byName = (a, b) => (a.video.path > b.video.path) - (a.video.path < b.video.path);
  return keyed.sort((a, b) => a.at - b.at || byName(a, b) || a.start - b.start).map(one => one.event);
}

// The items that are fixed stay where `before` has their keys. The others fill the places between.
function keepPlaces(items, before, keyOf, isFixed) {
  const places = new Map(before.map((key, n) => [key, n])), placeOf = item => places.get(keyOf(item));
  const groups = groupBy(items, item => places.has(keyOf(item)) && isFixed(item)), placed = groups.get(false) ?? [];
  for (const item of (groups.get(true) ?? []).sort((a, b) => placeOf(a) - placeOf(b))) placed.splice(placeOf(item), 0, item);
  return placed;
}

// From a query's sections, best first, to pairs of a section and its events, as they are to be listed.
// `before` are the events as they were listed until now.
function steadied(sections, before) {
  ordering.hasLearnt ||= sections.some(section => section.hits.some(hit => hit.learnt));
  const isHovered = $("#list").matches(":hover"), reached = before.findIndex(event => event.key === player.event?.key);
  const passed = new Set((isHovered ? before : before.slice(0, reached + 1)).map(event => event.key));
  const isFixed = event => ordering.hasLearnt && (passed.has(event.key) || Boolean(stateOf(event).verdict));
  const eventsOf = section => results.bySection.get(section) ?? [];
  const listed = keepPlaces(sections, ordering.sections, section => section.id, section => eventsOf(section).some(isFixed))
    .map(section => [section, keepPlaces(eventsOf(section), ordering.events.get(section.id) ?? [], event => event.key, isFixed)]);
  ordering.sections = listed.map(([section]) => section.id);
  ordering.events = new Map(listed.map(([section, events]) => [section.id, events.map(event => event.key)]));
  return listed;
}

// Rows above the selected card may grow or shrink, so the list is scrolled to keep it where it is.
function withSelectedInPlace(change) {
  const topOf = () => $(".card[aria-current=true]")?.getBoundingClientRect().top, before = topOf();
  change();
  if (ordering.hasLearnt) $("main").scrollTop += (topOf() - before) || 0;
}

$("#by-time").onclick = () => {
  $("#by-time").ariaPressed = ordering.isByTime = !ordering.isByTime;
  forgetOrder();
  emit("results");
  revealRow(row => row.event && row.event === player.event);
};
$("#list").onpointerleave = () => ordering.hasLearnt && emit("results");
