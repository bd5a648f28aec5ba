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

// Paper cannot be unfolded.
addEventListener("beforeprint", () => {
  for (const section of document.querySelectorAll(".section")) section.open = true;
});
