// A list of any length. Its rows are in chunks, and only the chunks near the window have elements.
// Each of the others is an empty box as tall as it was, or as it will roughly be.
const ROWS_IN_A_CHUNK = 30, USUAL_ROW_PX = 98, NEAR_PX = 1200;
const list = { rows: [], elements: new Map(), frame: 0 };
const rowsOf = number => list.rows.slice(number * ROWS_IN_A_CHUNK, (number + 1) * ROWS_IN_A_CHUNK);

function setRows(rows) {
  const holder = $("#list"), count = Math.ceil(rows.length / ROWS_IN_A_CHUNK);
  list.rows = rows;
  while (holder.children.length > count) holder.lastChild.remove();
  while (holder.children.length < count) {
    holder.append(element("div", { style: `height: ${rowsOf(holder.children.length).length * USUAL_ROW_PX}px` }));
  }
  renderList();
}

// `wanted` is the number of a chunk to fill, wherever it is.
function renderList(wanted = 0) {
  const focused = document.activeElement, elements = new Map();
  const chunks = [...$("#list").children].map(chunk => [chunk, chunk.getBoundingClientRect()]);
  chunks.forEach(([chunk, { top, bottom, height }], number) => {
    const isNear = top < innerHeight + NEAR_PX && bottom > -NEAR_PX;
    if (isNear || number === wanted || chunk.contains(focused)) {
      fillChunk(chunk, rowsOf(number), elements);
    } else if (!chunk.style.height) {
      chunk.style.height = `${height}px`;
      chunk.replaceChildren();
    }
  });
  for (const [key, old] of list.elements) {
    if (!elements.has(key)) old.querySelectorAll("img").forEach(forgetThumbnail);
  }
  list.elements = elements;
  if (document.activeElement !== focused) {  // moving an element, or building it anew, takes the focus off it
    const again = focused.isConnected ? focused : focused.matches(".card") && $(".card[aria-current=true]");
    if (again) again.focus({ preventScroll: true });
  }
}

function fillChunk(chunk, rows, elements) {
  rows.forEach((row, n) => {
    const built = list.elements.get(row.key) ?? row.build();
    row.update?.(built);
    elements.set(row.key, built);
    if (chunk.children[n] !== built) chunk.insertBefore(built, chunk.children[n] ?? null);
  });
  while (chunk.children.length > rows.length) chunk.lastChild.remove();
  chunk.style.height = "";
}

function revealRow(test, block = "nearest") {
  const number = list.rows.findIndex(test);
  if (number < 0) return null;
  const show = () => {
    renderList(Math.floor(number / ROWS_IN_A_CHUNK));
    list.elements.get(list.rows[number].key).scrollIntoView({ block });
  };
  show();
  show();  // the chunks around it have now been filled, which may have moved it
  return list.elements.get(list.rows[number].key);
}

function renderSoon() {
  list.frame ||= requestAnimationFrame(() => {
    list.frame = 0;
    renderList();
  });
}
addEventListener("scroll", renderSoon, { capture: true, passive: true });
addEventListener("resize", renderSoon);
