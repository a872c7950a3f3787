// Draws the blocks of blocks.py. Text only ever becomes text nodes, so nothing that a model printed can be markup.

const data = JSON.parse(document.getElementById("data").textContent);
const traces = JSON.parse(document.getElementById("traces").textContent);
const count = (number) => number.toLocaleString("en");

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter(Boolean));
  return node;
}

const button = (text, onclick) => element("button", { type: "button", className: "action", onclick }, text);

const breakable = (name) => name.split(/(?<=\/)/).flatMap((part) => [part, element("wbr")]);

const BLOCKS = {
  Heading: (text) => element("h2", {}, text),
  Paragraph: (text, tone) => element("p", { className: tone }, text),
  Quote: (caption, text, tone) =>
    element(
      "figure",
      {},
      element("figcaption", { className: tone }, caption),
      text ? element("pre", {}, text) : element("p", { className: "quiet" }, "(empty)"),
    ),
  Command: (text) => {
    const [, trial] = text.match(/^skilltrial show (\d+)/) ?? [];
    const open = trial in traces && button(`Open trial ${trial}`, () => showTrial(trial));
    return element("p", { className: "command" }, open, element("code", {}, text));
  },
  Table: (columns, rows) => {
    const head = element("tr", {}, columns.map((name) => element("th", { scope: "col" }, breakable(name))));
    const body = rows.map(([[name], ...entries]) =>
      element("tr", {}, element("th", { scope: "row" }, name), entries.map(entry)),
    );
    const className = rows.some((row) => row.some(([, , tally]) => tally)) ? "heat" : "";
    const table = element("table", { className }, element("thead", {}, head), element("tbody", {}, body));
    return element("div", { className: rows.length > 20 ? "scroll long" : "scroll" }, table);
  },
};

const draw = (blocks) => blocks.map(([kind, ...fields]) => BLOCKS[kind](...fields));

function entry([text, tone, tally]) {
  return tally ? element("td", {}, tile(text, ...tally)) : element("td", { className: tone }, text);
}

// A cell of the heat map. Its colour only repeats what its text and its interval bar say.
function tile(text, cells, rate, low, high) {
  const [first, ...rest] = text.split("\n");
  const bar = rate !== null && !data.sequential && element("span", { className: "interval" });
  const node = element(
    "button",
    { type: "button", className: rate === null ? "tile" : "tile measured", onclick: () => showList(cells) },
    element("strong", {}, first.split(" ").map((word) => element("span", {}, word, " "))),
    bar,
    rest.map((line) => element("small", {}, line)),
  );
  for (const [name, share] of Object.entries({ rate, low, high })) node.style.setProperty(`--${name}`, `${share * 100}%`);
  return node;
}

// Long tables are built when they are first opened.
function folded(title, blocks) {
  const details = element("details", {}, element("summary", {}, title));
  const tables = blocks.filter(([kind]) => kind !== "Heading");
  details.addEventListener("toggle", () => details.append(...draw(tables)), { once: true });
  return blocks.length > 0 && details;
}
