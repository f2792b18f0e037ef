const collator = new Intl.Collator("en", { numeric: true });

// A column with any key sorts by number, with rows that have none last in both directions.
function sortRows(body, column, sign) {
  const rows = [...body.rows];
  const key = (row) => Number(row.cells[column].dataset.key || NaN);
  const text = (row) => row.cells[column].textContent;
  const byNumber = (a, b) => isNaN(key(a)) - isNaN(key(b)) || sign * ((key(a) > key(b)) - (key(a) < key(b)));
  const byText = (a, b) => sign * collator.compare(text(a), text(b));
  body.append(...rows.sort(rows.some((row) => !isNaN(key(row))) ? byNumber : byText));
}

for (const block of document.querySelectorAll(".table")) {
  const body = block.querySelector("tbody");
  const headings = [...block.querySelectorAll("th")];
  headings.forEach((heading, column) => {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    heading.addEventListener("click", () => {
      const ascending = heading.getAttribute("aria-sort") !== "ascending";
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
      sortRows(body, column, ascending ? 1 : -1);
    });
  });

  const filter = Object.assign(document.createElement("input"), { type: "search", placeholder: "Filter" });
  filter.autocomplete = "off"; // or else Back restores its text, with no event to filter on
  filter.setAttribute("aria-label", "Filter the rows");
  filter.addEventListener("input", () => {
    const words = filter.value.toLowerCase().split(/\s+/);
    for (const row of body.rows) {
      const text = [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
      row.hidden = !words.every((word) => text.includes(word));
    }
  });
  if (body.rows.length > 1) block.querySelector(".files").prepend(filter);
}

// In a notebook's frame, a link to a section would otherwise load the notebook's own address.
document.addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="#"]');
  if (link && location.protocol === "about:") {
    event.preventDefault();
    document.getElementById(link.getAttribute("href").slice(1)).scrollIntoView();
  }
});
