// Searching by an example: a picture, the subject of a hit or a visit, or a movement.
async function askBy(field, storing) {
  try {
    await ask({ [field]: (await storing).like });
  } catch (error) {
    setAlert("asking", `That cannot be searched: ${error.message}.`);
  }
}

const askByPicture = async file => file && askBy("like", send("POST", "/api/pictures", file, { name: file.name }));

// Of an event that runs over several files, the part that is on screen is taken.
function askBySelected(field) {
  const { event, part: { hit, section, video, offset } } = player, [from, to] = spanOf(event);
  const span = { start: Math.max(0, from - offset), end: Math.min(to - offset, video.duration || Infinity) };
  const source = section?.saved ? { hit: `${section.saved}#${hit.number}` } : { video: video.id, boxes: hit?.boxes ?? [] };
  askBy(field, send("POST", "/api/examples", { ...source, ...span }));
}

function showExampleButtons() {
  const { event } = player, isSubject = isListed(event) && (event.kind === "visit" || Boolean(event.parts[0].section.saved));
  $("#more").disabled = !isSubject;
  $("#same-movement").disabled = !(isSubject || event?.marked);
}

$("#more").onclick = () => askBySelected("like");
$("#same-movement").onclick = () => askBySelected("like_action");
for (const name of ["selected", "marked"]) on(name, showExampleButtons);
$("#pick-picture").onclick = () => $("#picture").click();
$("#picture").onchange = () => askByPicture($("#picture").files[0]).then(() => $("#picture").value = "");
on("paste", event => askByPicture(event.clipboardData.files[0]));
on("dragleave", event => event.relatedTarget || document.body.classList.remove("dropping"));
for (const name of ["dragover", "drop"]) {
  on(name, event => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", name === "dragover");
    if (name === "drop") askByPicture(event.dataTransfer.files[0]);
  });
}
