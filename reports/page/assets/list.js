// The list of trials, with its filters, search and order. All of them are in its address.

const PAGE_SIZE = 100;
const OUTCOMES = {
  fail: { word: "✗ failed", tone: "bad" },
  error: { word: "! error", tone: "warning" },
  expected: { word: "○ failed as expected", tone: "quiet" },
  pass: { word: "✓ passed", tone: "good" },
};
const OUTCOME_ORDER = Object.keys(OUTCOMES);
const SORT_KEYS = {
  trial: (trial) => trial.id,
  outcome: (trial) => OUTCOME_ORDER.indexOf(trial.outcome),
  cause: (trial) => trial.cause || "~",
  cell: (trial) => trial.cell,
  fixture: (trial) => trial.number,
  tokens: (trial) => trial.tokens,
  time: (trial) => trial.ms,
};

const varyingAxes = () => Object.entries(data.report.axes).filter(([, values]) => distinct(values).length > 1);

function cellName(cell, axes = Object.entries(data.report.axes)) {
  return axes
    .map(([, values]) => values[cell])
    .filter(Boolean)
    .join(" · ");
}

function searchedText(trial) {
  const texts = ([kind, ...fields]) =>
    kind === "Inset" ? fields[0].map(texts) : fields.slice(0, kind === "Paragraph" ? 1 : 2);
  const trace = data.traces.get(trial.id);
  const said = trace ? [...trace.outcome, ...trace.checks.flat(), ...trace.steps.flat()].map(texts) : [];
  return (trial.text ??= [trial.id, cellName(trial.cell), trial.cause, trial.broken, said]
    .flat(9)
    .join("\n")
    .toLowerCase());
}

function selectTrials(filter) {
  const cells = filter.cells && new Set(filter.cells.split(",").map(Number));
  const axes = Object.entries(data.report.axes).filter(([axis]) => filter[axis]);
  const words = filter.search?.toLowerCase().split(/\s+/) ?? [];
  const found = data.trials.filter(
    (trial) =>
      (!cells || cells.has(trial.cell)) &&
      (!filter.outcome || trial.outcome === filter.outcome) &&
      (!filter.cause || trial.cause === filter.cause) &&
      (!filter.check || trial.broken.includes(filter.check)) &&
      axes.every(([axis, values]) => values[trial.cell] === filter[axis]) &&
      words.every((word) => searchedText(trial).includes(word)),
  );
  const key = SORT_KEYS[filter.sort?.replace("-", "")] ?? SORT_KEYS.outcome;
  const sign = filter.sort?.startsWith("-") ? -1 : 1;
  return found.sort((a, b) => sign * ((key(a) > key(b)) - (key(a) < key(b))) || a.id - b.id);
}

function listView(filter) {
  const results = element("div", { id: "results" });
  const change = (changes, how) => {
    filter = { ...filter, rows: "", ...changes };
    rewriteAddress(address("trials", filter), how);
    results.replaceChildren();
    filled(results, listResults(filter, change));
  };
  const select = (name, options) =>
    options.length > 1 &&
    choice(name, [["", "any"], ...options], filter[name], (value) => change({ [name]: value }, "push"));
  const plain = (values) =>
    distinct(values)
      .filter(Boolean)
      .map((value) => [value, value]);
  const outcomes = OUTCOME_ORDER.filter((outcome) => data.trials.some((trial) => trial.outcome === outcome));
  const search = element("input", { type: "search", name: "search", value: filter.search ?? "" });
  search.oninput = () => change({ search: search.value }, "replace");

  const controls = element(
    "div",
    { className: "controls", role: "search" },
    element("label", { className: "wide" }, element("span", {}, "search"), search),
    select(
      "outcome",
      outcomes.map((outcome) => [outcome, OUTCOMES[outcome].word]),
    ),
    select("cause", plain(data.trials.map((trial) => trial.cause).sort())),
    varyingAxes().map(([axis, values]) => select(axis, plain(values))),
  );
  return [element("h1", {}, "Trials"), controls, filled(results, listResults(filter, change))];
}

function listResults(filter, change) {
  const trials = selectTrials(filter);
  const shown = trials.slice(0, Number(filter.rows) || PAGE_SIZE);
  const axes = varyingAxes().length ? varyingAxes() : undefined;
  const sort = filter.sort || "outcome";
  const headings = Object.keys(SORT_KEYS).map((name) => {
    const className = sort === name ? "ascending" : sort === `-${name}` ? "descending" : "";
    return link(address("trials", { ...filter, sort: sort === name ? `-${name}` : name }), `${className} stay`, name);
  });
  const rows = shown.map((trial) => [
    element("th", { scope: "row" }, link(address(`trial/${trial.id}`, filter), "", `Trial ${trial.id}`)),
    element("td", { className: OUTCOMES[trial.outcome].tone }, OUTCOMES[trial.outcome].word),
    element("td", {}, trial.cause),
    element("td", { className: "name" }, cellName(trial.cell, axes)),
    element("td", {}, String(trial.number)),
    element("td", {}, count(trial.tokens)),
    element("td", {}, trial.ms < 1000 ? `${trial.ms} ms` : `${trial.ms / 1000} s`),
  ]);
  const more = () => {
    change({ rows: shown.length + 5 * PAGE_SIZE }, "replace");
    document.querySelectorAll("#results tbody a")[shown.length].focus();
  };
  return [
    chosenFilters(filter),
    element("p", { role: "status" }, `${count(trials.length)} of ${counted(data.report.trialCount, "trial")}`),
    trials.length > 0 && table("trials", headings, rows),
    trials.length > shown.length && element("button", { className: "button", onclick: more }, "Show more"),
    leftOut(),
  ];
}

// The filters that a link set, which have no control of their own.
function chosenFilters(filter) {
  const cells = filter.cells?.split(",") ?? [];
  const shared = Object.entries(data.report.axes).filter(
    ([, values]) => distinct(cells.map((cell) => values[cell])).length === 1,
  );
  const names = {
    cells: `${cells.length > 1 ? `${cells.length} cells` : "Cell"}: ${cellName(cells[0], shared)}`,
    check: `Broke the check: ${filter.check}`,
  };
  const chips = Object.keys(names)
    .filter((name) => filter[name])
    .map((name) => {
      const chip = link(address("trials", { ...filter, [name]: "" }), "button", `${names[name]} ✕`);
      return Object.assign(chip, { title: "Remove this filter" });
    });
  return chips.length > 0 && element("p", { className: "buttons" }, chips);
}

function leftOut() {
  const [all, listed] = [data.report.trialCount, data.trials.length];
  const traced = data.trials.filter((trial) => data.traces.has(trial.id)).length;
  const text =
    `This page ${listed < all ? `lists ${count(listed)} trials and ` : ""}holds ${count(traced)} of ${counted(all, "trace")}, ` +
    "failures before passes. For the others, a search sees only the cell, the cause and the broken checks.";
  return traced < all && element("p", { className: "quiet", id: "left-out" }, text);
}
