"use strict";

const UNITS = { KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30, TiB: 2 ** 40 };

// The figure that a cell starts with, as in "1,405 [1,315, 1,838]", "2.5MiB" or "<1".
function figureOf(text) {
  if (text === "baseline") return 1;
  const match = /^(<?)([\d,.]+(?:e[-+]\d+)?)([KMGT]iB)?/.exec(text);
  if (!match) return NaN;
  return Number(match[2].replaceAll(",", "")) * (UNITS[match[3]] ?? 1) * (match[1] ? 0.5 : 1);
}

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  // A column of figures is marked by their kind, in small print.
  const numeric = heading.querySelector("small") !== null;
  const textOf = (row) => row.cells[heading.cellIndex]?.textContent.trim() ?? "";
  const compare = (one, other) => {
    if (!numeric) return sign * one.localeCompare(other, "en", { numeric: true });
    const [a, b] = [one, other].map(figureOf);
    // What was not observed comes last either way.
    return isNaN(a) || isNaN(b) ? isNaN(a) - isNaN(b) : sign * (a - b);
  };
  body.append(...[...body.rows].sort((one, other) => compare(textOf(one), textOf(other))));
}

for (const heading of document.querySelectorAll(".sortable thead th")) {
  const button = document.createElement("button");
  button.append(...heading.childNodes);
  button.addEventListener("click", () => sortBy(heading));
  heading.append(button);
}
