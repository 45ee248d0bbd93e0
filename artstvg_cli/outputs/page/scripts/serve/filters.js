// The chips under the search box: a zone, a camera or an example. Those of the open search belong
// to its sentence. Once another is typed, they are only offered.

const filters = { chosen: {}, offered: {}, areInherited: false };  // of `zones`, `camera`, `like` and `like_action`

function filterNames({ zones, camera, like, like_action }) {
  return [
    zones?.length && { text: `in a zone${camera ? ` of ${camera}` : ""}`, fields: ["zones", "camera"] },
    !zones?.length && camera && { text: `on ${camera}`, fields: ["camera"] },
    like && { text: `like ${like}`, fields: ["like"] },
    like_action && { text: `moving like ${like_action}`, fields: ["like_action"] },
  ].filter(Boolean);
}

const without = (values, names) => Object.fromEntries(Object.entries(values).filter(([name]) => !names.includes(name)));

function setFilters(changes) {
  const { chosen, offered } = Object.assign(filters, changes);
  const chip = (text, fields, properties) => element("button", properties,
    fields.includes("like") && element("img", { src: urlOf(`/api/searches/${search.id}/example`), alt: "" }), text);
  $("#filters").replaceChildren(
    ...filterNames(chosen).map(({ text, fields }) =>
      chip(`${text} ×`, fields, { className: "chip", ariaLabel: `Remove: ${text}`, onclick: () => removeFilter(fields) })),
    ...filterNames(offered).map(({ text, fields }) =>
      chip(`+ ${text}`, fields, { className: "chip offered", ariaLabel: `Add: ${text}`, onclick: () => addFilter(picked(offered, fields)) })));
}

function addFilter(values) {
  const given = Object.fromEntries(Object.entries(values).filter(([, value]) => value));
  setFilters({ chosen: { ...filters.chosen, ...given }, offered: without(filters.offered, Object.keys(values)), areInherited: false });
  $("#query").focus();
}

// The answer on screen was found with it, so that is asked again, or else is put away.
function removeFilter(fields) {
  const { areInherited } = filters, chosen = without(filters.chosen, fields);
  setFilters({ chosen });
  $("#query").focus();
  if (!areInherited) return;
  if (search.latest.query || chosen.like || chosen.like_action) ask({ ...chosen, query: search.latest.query });
  else location.hash = "";
}

function dropInheritedFilters() {
  if (filters.areInherited && $("#query").value.trim() !== search.latest.query) {
    setFilters({ chosen: {}, offered: filters.chosen, areInherited: false });
  }
}
