// The export dialog. The server makes each export, and the browser downloads it.
function orderOf(format) {
  const cutting = { handles: $("#handles").valueAsNumber || 0, merge: $("#merge").checked };
  const style = {
    boxes: $("#boxes").checked,
    spotlight: $("#spotlight").checked,
    follow: $("#follow").value || null,
    mute: $("#silent").checked,
  };
  const by_time = $("#one-timeline").checked && ["mp4", "csv", "otio", "edl"].includes(format);
  return { format, by_time, ...cutting, ...format === "clips" && style };
}

async function exportAs(button) {
  const show = (...lines) => $("#exported").replaceChildren(...lines);
  const warning = text => element("p", { className: "warning" }, text);
  $("#formats").disabled = true;
  show(element("p", {}, element("progress"), ` Making: ${button.textContent}`));
  try {
    await steps.latest;
    if (review.unsaved.length) await write(review.unsaved);  // the export reads the file
    const { name, url, warnings } = await send("POST", `/api/searches/${search.id}/exports`, orderOf(button.dataset.format));
    show(element("p", {}, "Downloaded ", element("a", { href: urlOf(url), download: name }, name)), ...warnings.map(warning));
    download(urlOf(url), name);
  } catch (error) {
    show(warning(`That could not be exported: ${error.message}.`));
  }
  $("#formats").disabled = false;
  button.focus();
}

$("#formats").onclick = ({ target }) => target.dataset.format && exportAs(target);
$("#open-exports").onclick = () => {
  const kept = results.order.filter(event => stateOf(event).verdict === "keep").length;
  const undecided = results.order.filter(isUndecided).length;
  const possible = !results.order.some(event => stateOf(event).verdict) && results.order.length - undecided;
  setText($("#exporting"), [
    `An export holds the ${kept} kept and the ${undecided} undecided, as trimmed, with their notes. Rejected hits are left out.`,
    possible && `Until a hit is kept or rejected, a report also plays the ${possible} that may be worth checking.`,
  ].filter(Boolean).join(" "));
  setText($("#review-path"), `The review is ${server.review}`);
  if (!$("#formats").disabled) $("#exported").replaceChildren();
  $("#one-timeline").checked = ordering.isByTime;
  $("#exports").showModal();
};
