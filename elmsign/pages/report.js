"use strict";
// Users' names reach the page through textContent and attributes only, so they stay text.

const byId = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString("en");
const collator = new Intl.Collator("en", { numeric: true });
const leading = (text) => parseFloat(text.replace("−", "-").replaceAll(",", ""));
const ascending = (a, b) => leading(a) - leading(b) || collator.compare(a, b);

function sortBy(header) {
  const body = header.closest("table").tBodies[0];
  const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const keyed = [...body.rows].map((row) => {
    const cell = row.cells[header.cellIndex];
    return [cell.dataset.value ?? cell.textContent, row];
  });
  // Empty cells come last in both directions.
  keyed.sort(([a], [b]) => (a === "") - (b === "") || sign * ascending(a, b));
  body.replaceChildren(...keyed.map(([, row]) => row));
}

function listItem([name, image]) {
  const item = document.createElement("li");
  if (image) item.append(Object.assign(new Image(), { src: image, alt: "" }));
  item.append(name);
  return item;
}

function showMisread(run, actual, said, total) {
  const rows = run.cells[`${actual},${said}`];
  const listed = rows.length < total ? ` The first ${rows.length} are listed.` : "";
  byId("misread-title").textContent = `${run.names[actual]} read as ${run.names[said]}`;
  byId("misread-count").textContent =
    `${count(total)} of the ${count(run.support[actual])} rows of this class${run.mark}.${listed}`;
  byId("misread-rows").replaceChildren(...rows.map(listItem));
  byId("misread-note").textContent = run.note;
  byId("brighten").parentElement.hidden = !rows.some(([, image]) => image);
  byId("brighten").checked = false;
  byId("misread").showModal();
}

function setUpRun(article) {
  const run = JSON.parse(article.querySelector("script").textContent);
  const table = article.querySelector(".matrix");
  const rows = [...table.tBodies[0].rows];
  const classes = rows.map((row) => row.dataset.class);
  const cellAt = (row, column) => rows[row]?.querySelectorAll("td")[column];
  const placeOf = (cell) => [cell.parentElement.sectionRowIndex, cell.cellIndex - 1];
  const open = (cell) => {
    if (!cell.matches(".wrong")) return;
    const [row, column] = placeOf(cell);
    showMisread(run, classes[row], classes[column], Number(cell.textContent));
  };

  // The whole matrix is one tab stop, which follows the focus.
  let current = table.querySelector(".wrong") ?? cellAt(0, 0);
  current.tabIndex = 0;
  const focus = (cell) => {
    const previous = current;
    current = cell;
    cell.tabIndex = 0;
    cell.focus({ preventScroll: true });
    // The labels stay put above and beside the cells, so the cell must clear them.
    const corner = table.rows[0].cells[0];
    cell.style.scrollMargin = `${corner.offsetHeight + 2}px 2px 2px ${corner.offsetWidth + 2}px`;
    cell.scrollIntoView({ block: "nearest", inline: "nearest" });
    if (previous !== cell) previous.removeAttribute("tabindex");
  };

  table.classList.toggle("few", classes.length <= 20);
  for (const cell of table.querySelectorAll(".right, .wrong")) {
    const [actual, said] = placeOf(cell).map((place) => run.names[classes[place]]);
    cell.title = `${cell.textContent}× ${actual} read as ${said}`;
  }
  table.tBodies[0].addEventListener("click", ({ target }) => {
    if (!target.matches("td")) return;
    focus(target);
    open(target);
  });
  table.addEventListener("keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const [row, column] = placeOf(current);
    const next = {
      ArrowUp: [row - 1, column],
      ArrowDown: [row + 1, column],
      ArrowLeft: [row, column - 1],
      ArrowRight: [row, column + 1],
      Home: [row, 0],
      End: [row, classes.length - 1],
    }[event.key];
    if (next) focus(cellAt(...next) ?? current);
    else if (event.key === "Enter" || event.key === " ") open(current);
    else return;
    event.preventDefault();
  });
  for (const button of article.querySelectorAll(".confusions button")) {
    const place = [button.dataset.true, button.dataset.said].map((c) => classes.indexOf(c));
    button.addEventListener("click", () => open(cellAt(...place)));
  }
}

document.querySelectorAll("article.run").forEach(setUpRun);
for (const header of document.querySelectorAll(".sortable thead th:not(:empty)")) {
  const button = Object.assign(document.createElement("button"), { textContent: header.textContent });
  button.addEventListener("click", () => sortBy(header));
  header.replaceChildren(button);
}
byId("misread").addEventListener("click", ({ target, currentTarget, clientX, clientY, detail }) => {
  const { left, right, top, bottom } = currentTarget.getBoundingClientRect();
  const outside = clientX < left || clientX > right || clientY < top || clientY > bottom;
  // The second half of a double click on a cell lands here.
  if (target === currentTarget && outside && detail < 2) currentTarget.close();
});
