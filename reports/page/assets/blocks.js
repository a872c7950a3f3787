// Draws the blocks of blocks.py.

const LONG_TEXT_LINES = 24;
const LINES_BEFORE_A_FOLD = 12;

const draw = (blocks) => blocks.map(([kind, ...fields]) => BLOCKS[kind](...fields));

const figure = (caption, tone, ...content) =>
  element("figure", {}, element("figcaption", { className: tone }, caption), content);

const columns = (...sides) =>
  element(
    "div",
    { className: "columns" },
    sides.map((side) => element("div", {}, side)),
  );

// Lets a long name wrap between its words.
const breakable = (name) => name.split(/(?<=[/_])/).map((part, place) => [place > 0 && element("wbr"), part]);

const BLOCKS = {
  Heading: heading,
  Paragraph: (text, tone, trials) =>
    trials
      ? element("p", { className: `${tone} lead` }, text, " ", link(address("trials", trials), "", "See them"))
      : element("p", { className: tone }, text),
  Quote: (caption, text, tone) => figure(caption, tone, verbatim(text)),
  Contrast(...texts) {
    const show = (nodes) => (nodes.length ? element("pre", {}, nodes.map(elided)) : verbatim(""));
    const [expected, actual] = marked(...texts).map(show);
    const node = columns(figure("Expected", "", expected), figure("Actual", "", actual));
    node.classList.add("contrast");
    return node;
  },
  Diff: (caption, text) => figure(caption, "", element("pre", { className: "diff" }, diffLines(text.split("\n")))),
  Command(text, trial) {
    const open = data.traces.has(trial) && link(address(`trial/${trial}`), "button", `Open trial ${trial}`);
    return element("p", { className: "command" }, open, element("code", {}, text));
  },
  Table(names, rows) {
    const cells = rows.map((entries) => entries.map(entry));
    const isHeatMap = rows.some((entries) => entries.some(([, , , shares]) => shares));
    const layout = isHeatMap ? "heat" : names.length > 3 ? "stacked" : "";
    return table(layout, names.map(breakable), cells);
  },
  Fold: (title, blocks) => fold(title, () => draw(blocks)),
  Inset: (blocks) => element("div", { className: "inset" }, draw(blocks)),
  SideBySide(ids, ...sides) {
    const node = columns(...sides.map(draw));
    markColumns(...node.children);
    const isWhole = data.pairs.some((pair) => String(pair.ids) === String(ids));
    const whole = isWhole && link(address(`compare/${ids.join("/")}`), "button", "See both in full");
    return element("div", {}, node, element("p", {}, whole));
  },
};

function verbatim(text) {
  const lines = text.replace(/\n$/, "").split("\n");
  if (!text) return quiet("(empty)");
  if (lines.length <= LONG_TEXT_LINES) return element("pre", {}, text);
  const rest = lines.splice(LINES_BEFORE_A_FOLD);
  const more = fold(counted(rest.length, "more line"), () => element("pre", {}, rest.join("\n")));
  return [element("pre", {}, lines.join("\n")), more];
}

// Shortens a long stretch that two texts share, so that their differences stay in sight.
function elided(part) {
  const lines = typeof part === "string" ? part.split("\n") : [];
  if (lines.length <= LINES_BEFORE_A_FOLD) return part;
  const gap = element("span", { className: "quiet" }, `\n⋯ ${lines.length - 8} lines that are the same ⋯\n`);
  return [lines.slice(0, 4).join("\n"), gap, lines.slice(-4).join("\n")];
}

// A removed line that is followed by one added line was edited, so the words that differ are marked.
function diffLines(lines) {
  const signs = lines.map((line) => line[0]);
  const contents = [...lines];
  signs.forEach((sign, place) => {
    if (sign !== "-" || signs[place + 1] !== "+" || signs[place - 1] === "-") return;
    const [before, after] = marked(lines[place].slice(1), lines[place + 1].slice(1));
    contents.splice(place, 2, ["-", before], ["+", after]);
  });
  const classes = { "-": "removed", "+": "added", "@": "quiet" };
  return contents.map((content, place) => element("span", { className: classes[signs[place]] ?? "" }, content, "\n"));
}

function entry([text, tone, trials, shares], column) {
  if (shares) return element("td", {}, tile(text, tone, trials, ...shares));
  const content = trials ? link(address("trials", trials), "", breakable(text)) : breakable(text);
  return column ? element("td", { className: tone }, content) : element("th", { scope: "row" }, content);
}

// A cell of the heat map. Its colour only repeats what its text and its bar say.
function tile(text, tone, trials, rate, low, high) {
  const [first, ...rest] = text.split("\n");
  const bar = first.includes("%") && element("span", { className: "interval" });
  const words = element(
    "strong",
    {},
    first.split(" ").map((word) => element("span", {}, word, " ")),
  );
  const node = link(
    address("trials", trials),
    `tile ${tone}`,
    words,
    bar,
    rest.map((line) => element("small", {}, line)),
  );
  for (const [name, share] of Object.entries({ rate, low, high })) node.style.setProperty(`--${name}`, share ?? 0);
  return node;
}
