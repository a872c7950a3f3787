// The list of a cell's trials, and one trial.

const PAGE_SIZE = 100;
const OUTCOMES = { fail: ["✗ failed", "bad"], error: ["! error", "warning"], pass: ["✓ passed", "good"] };

function openDialog(id, title, ...content) {
  const dialog = document.getElementById(id);
  const heading = element("h2", { id: `${id}-title` }, title);
  const header = element("header", {}, heading, button("Close", () => dialog.close()));
  dialog.replaceChildren(header, element("div", {}, ...content));
  dialog.onclick = (event) => event.target === dialog && dialog.close();
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
}

function showList(cells) {
  const { id, cell, number, ending, endings } = data.trials;
  const wanted = new Set(cells);
  const rank = (row) => 2 * Object.keys(OUTCOMES).indexOf(endings[ending[row]][0]) + !(id[row] in traces);
  const rows = [...id.keys()].filter((row) => wanted.has(cell[row])).sort((a, b) => rank(a) - rank(b));

  const columns = ["trial", "outcome", "cause", "fixture", "trace", ...(cells.length > 1 ? ["cell"] : [])];
  const line = (row) => {
    const [outcome, cause] = endings[ending[row]];
    const [word, className] = OUTCOMES[outcome];
    const rest = [cause, `${number[row]}`, id[row] in traces ? "included" : "left out", data.cells[cell[row]]];
    return element(
      "tr",
      {},
      element("th", { scope: "row" }, button(`${id[row]}`, () => showTrial(id[row]))),
      element("td", { className }, word),
      rest.slice(0, columns.length - 2).map((text) => element("td", {}, text)),
    );
  };
  const body = element("tbody", {});
  const extend = () => {
    const added = rows.slice(body.rows.length, body.rows.length + PAGE_SIZE).map(line);
    body.append(...added);
    more.hidden = body.rows.length === rows.length;
    return added;
  };
  const more = button("Show more", () => extend()[0].querySelector("button").focus());
  extend();
  const head = element("thead", {}, element("tr", {}, columns.map((name) => element("th", { scope: "col" }, name))));
  openDialog(
    "list",
    cells.length > 1 ? `${cells.length} cases` : data.cells[cells[0]],
    element("p", { className: "quiet" }, `Trials: ${count(rows.length)}, failures first.`),
    element("div", { className: "scroll" }, element("table", {}, head, body)),
    more,
  );
}

function showTrial(id) {
  const missing = [
    ["Paragraph", "This trace was left out to keep the page small, or was pruned from the store.", "plain"],
    ["Command", data.show.replace("TRIAL", id)],
  ];
  openDialog("trial", `Trial ${id}`, draw(traces[id] ?? missing));
}

function tracesLeftOut() {
  const [included, all] = [data.trials.id.filter((id) => id in traces).length, data.trials.id.length];
  const text =
    `This page holds ${count(included)} of ${count(all)} traces: first an example of each cause in each cell, then ` +
    `each cell's earliest trials. Its lists mark those left out. To see one: ${data.show}`;
  return included < all && element("p", { className: "quiet", id: "left-out" }, text);
}
