// A click on a heading sorts its table. Cells without a value stay last in either direction.
function sortKey(cell) {
  if (!cell.classList.contains("number")) return cell.textContent;
  return Number((cell.dataset.value ?? "nan").replace("inf", "Infinity"));
}

function compare(one, other, direction) {
  if (typeof one === "string") return direction * one.localeCompare(other, "en", { numeric: true });
  if (Number.isNaN(one) || Number.isNaN(other)) return Number.isNaN(one) - Number.isNaN(other);
  return direction * ((one > other) - (one < other));
}

document.addEventListener("click", (event) => {
  const heading = event.target.closest("th");
  if (!heading) return;
  const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.children) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
  const body = heading.closest("table").tBodies[0];
  const key = (row) => sortKey(row.cells[heading.cellIndex]);
  body.append(...[...body.rows].sort((one, other) => compare(key(one), key(other), direction)));
});

// Paper can be neither unfolded nor scrolled. So every fold opens, and each table is printed in
// as many parts as its columns need, which all start with the rows' names.
const PAPER = 680; // pixels that fit between the margins of A4 and of US Letter
const opened = new Set();

function copyOf(table, keeps) {
  const copy = table.cloneNode(true);
  copy.className = "printed";
  // Chromium repeats a heading on each page, but not a button in it.
  for (const button of copy.querySelectorAll("button")) {
    const words = document.createElement("div");
    words.append(...button.childNodes);
    button.replaceWith(words);
  }
  for (const row of copy.rows) row.replaceChildren(...[...row.cells].filter((_, k) => keeps(k)));
  return copy;
}

function printInParts(table) {
  const whole = copyOf(table, () => true);
  table.parentElement.after(whole);
  const [names, ...widths] = [...whole.rows[0].cells].map((cell) => cell.offsetWidth);
  const parts = [[0]];
  let used = names;
  widths.forEach((width, k) => {
    if (k && used + width > PAPER) {
      parts.push([0]);
      used = names;
    }
    parts.at(-1).push(k + 1);
    used += width;
  });
  whole.replaceWith(...parts.map((columns) => copyOf(table, (k) => columns.includes(k))));
}

function restore() {
  for (const copy of document.querySelectorAll(".printed")) copy.remove();
  for (const fold of opened) fold.open = false;
  opened.clear();
}

addEventListener("beforeprint", () => {
  restore();
  for (const fold of document.querySelectorAll("details:not([open])")) {
    fold.open = true;
    opened.add(fold);
  }
  document.querySelectorAll("table").forEach(printInParts);
});
addEventListener("afterprint", restore);
