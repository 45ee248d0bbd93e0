// Standing questions: a chip for each, with how many of its hits are new since it was last looked at.
function showPins() {
  const pins = server.pinned ?? [], key = JSON.stringify([pins, search.id]);
  $("#pin").hidden = !search.id;
  $("#pin").ariaPressed = Boolean(search.latest?.pinned);
  if ($("#pins").key === key) return;
  $("#pins").key = key;
  $("#pins").replaceChildren(...pins.map(pin => {
    const isStalled = pin.state === "stopped" || pin.state === "failed";
    return element("a", { className: "chip", href: `#${pin.id}`, dir: "auto", title: pin.error ?? "", ariaCurrent: pin.id === search.id },
      pin.name, pin.new > 0 && element("b", {}, `${pin.new} new`), isStalled && element("small", { className: "warning" }, pin.state));
  }));
}

// Hits count as seen when the search is opened or used, and not while its tab merely stays open.
// Their cards go on saying "new" until another search is opened.
async function markSeen() {
  const { id, new_hits: hits } = search.latest ?? {};
  if (!hits?.length) return;
  search.latest.new_hits = [];
  await send("POST", `/api/searches/${id}/seen`, { hits }).catch(() => {});  // they then stay new
  pollSoon();
}

for (const name of ["pointerdown", "keydown"]) on(name, markSeen);
$("#pin").onclick = async () => {
  try {
    await send(search.latest.pinned ? "DELETE" : "PUT", `/api/searches/${search.id}/pin`);
    setAlert("pin");
  } catch (error) {
    setAlert("pin", `That could not be changed: ${error.message}.`, dismissal("pin"));
  }
  pollSoon();
};
