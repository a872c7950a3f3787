// One trial with its files, and two trials side by side.

const IMAGE_STARTS = { iVBORw0KGgo: "image/png", "/9j/": "image/jpeg", R0lGOD: "image/gif", UklGR: "image/webp" };

function trialView(filter, id) {
  const trace = data.traces.get(id);
  const row = data.trials.find((trial) => trial.id === id);
  if (!trace) {
    if (!row) return notFound(`This page has no trial ${id}.`);
    return [
      trialSteps(filter, id),
      element(
        "h1",
        { className: OUTCOMES[row.outcome].tone },
        `Trial ${id} ${OUTCOMES[row.outcome].word} ${row.cause}`,
      ),
      quiet(cellName(row.cell)),
      element(
        "p",
        {},
        "Its trace was left out to keep the page small, or was pruned. If the store has it, this shows it:",
      ),
      BLOCKS.Command(data.report.show.replace(" show 0 ", ` show ${id} `)),
    ];
  }
  const [[, title, tone], ...detail] = trace.outcome;
  const counterparts = data.pairs
    .filter(({ ids }) => ids.includes(id))
    .map(({ ids, names }) => {
      const other = 1 - ids.indexOf(id);
      return link(
        address(`compare/${ids.join("/")}`),
        "button",
        `Side by side with trial ${ids[other]}: ${names[other]}`,
      );
    });
  return [
    trialSteps(filter, id),
    element("h1", { className: tone }, title),
    draw([...detail, ...trace.circumstances]),
    counterparts.length > 0 && element("p", { className: "buttons" }, counterparts),
    section("checks", "Checks", trace.checks.map(drawCheck)),
    section("steps", "What happened", trace.steps.map(drawStep)),
    trace.files && section("files", "Files", filesOf(id, trace.files)),
    section("commands", "In a terminal", [
      quiet("The whole trial, with no text shortened:"),
      BLOCKS.Command(trace.show),
      quiet("Its commands again, on the skill as it is today:"),
      BLOCKS.Command(trace.replay),
    ]),
  ];
}

const section = (id, title, content) => content.length > 0 && element("section", { id }, heading(title), content);

const notFound = (text) => [element("h1", {}, text), element("p", {}, link("#", "button", "Go to the summary"))];

// The way to the previous and the next trial of the list that led here.
function trialSteps(filter, id) {
  const trials = selectTrials(filter);
  const place = trials.findIndex((trial) => trial.id === id);
  const step = (offset, key, text) => {
    const trial = place >= 0 && trials[place + offset];
    if (!trial) return element("span", { className: "button disabled" }, text);
    const node = link(address(`trial/${trial.id}`, filter), "button", text);
    return Object.assign(node, { ariaKeyShortcuts: key, title: `Or press ${key}`, id: `step-${key}` });
  };
  const where = place < 0 ? "All trials" : `${count(place + 1)} of ${count(trials.length)} in the list`;
  const steps = [step(-1, "p", "← Previous"), link(address("trials", filter), "", where), step(1, "n", "Next →")];
  return element("nav", { className: "steps", ariaLabel: "Trials" }, steps);
}

// A check that held needs no reading, so what it saw is folded away.
function drawCheck([first, ...rest]) {
  const [, text, tone] = first;
  if (tone === "bad" || !rest.length) return draw([first, ...rest]);
  return fold(element("span", { className: tone }, text), () => draw(rest));
}

function drawStep(blocks) {
  const [kind, caption, text] = blocks[0];
  return kind === "Quote" && caption === "System message" ? fold(caption, () => verbatim(text)) : draw(blocks);
}

function filesOf(id, command) {
  const files = data.files.get(id);
  const list = (title, found) => [
    element("h3", {}, title),
    found.length ? found.map(drawFile) : quiet(files.isWhole ? "None." : "None here."),
  ];
  const isWhole =
    files?.isWhole && [...files.inputs, ...files.outputs].every((file) => !file.content || wholeContent(file));
  return [
    files && [list("It was given", files.inputs), list("It produced", files.outputs)],
    quiet(
      isWhole
        ? "To write them into a folder:"
        : `${files ? "Some" : "The"} files are not in this page. This writes them into a folder:`,
    ),
    BLOCKS.Command(command),
  ];
}

function wholeContent(file) {
  const content = data.contents.get(file.content);
  return content && !("start" in content) && (content.base64 ? bytesOf(content.base64) : [content.text]);
}

// Only bitmaps are shown as pictures. HTML and SVG are text, and a download is never opened in this page.
function drawFile(file) {
  const size = "size" in file && counted(file.size, "byte");
  const title = [
    element("code", {}, file.path),
    element("span", { className: "quiet" }, ` ${[size, file.note].filter(Boolean).join(", ")}`),
  ];
  const content = data.contents.get(file.content);
  if (!content) return element("p", {}, title, size && element("span", { className: "quiet" }, ", left out"));
  return fold(title, () => {
    const whole = wholeContent(file);
    const download =
      whole &&
      link(
        URL.createObjectURL(new Blob(content.base64 ? [whole] : whole, { type: "application/octet-stream" })),
        "button",
        "Download",
      );
    if (download) download.download = file.path.split("/").at(-1);
    return [
      element("p", {}, download),
      !whole && quiet("Only its start is in this page."),
      preview(content, file.path),
    ];
  });
}

function preview({ text, start, base64 }, alt) {
  if (!base64) return verbatim(spelledOut(text ?? start));
  const [, type] = Object.entries(IMAGE_STARTS).find(([magic]) => base64.startsWith(magic)) ?? [];
  return type
    ? element("img", { src: `data:${type};base64,${base64}`, alt })
    : quiet("It is not text, so it has no preview.");
}

// Spells out the characters that would hide or reorder text. A download keeps them.
const spelledOut = (text) =>
  text
    .replaceAll("\r\n", "\n")
    .replace(
      /[\0-\x08\x0b-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2066-\u2069\ufeff]/g,
      (found) => `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`,
    );

function compareView(_, ...ids) {
  const pair = data.pairs.find((pair) => String(pair.ids) === String(ids));
  if (!pair) return notFound(`This page does not have trials ${ids.join(" and ")} side by side.`);
  const traces = ids.map((id) => data.traces.get(id));
  const named = (side, content) => [element("p", { className: "side quiet" }, pair.names[side]), content];
  const beside = (part) => columns(...traces.map((trace, side) => named(side, part(trace, side))));
  const [before, after] = [(steps, start) => steps.slice(0, start), (steps, start) => steps.slice(start)].map((cut) =>
    traces.map((trace, side) => cut(trace.steps, pair.starts[side])),
  );
  const parted = beside((_, side) => (after[side].length ? after[side].map(drawStep) : quiet("Nothing more.")));
  markColumns(...parted.children);
  const earlier = () => beside((_, side) => before[side].map(drawStep));
  return [
    element(
      "h1",
      {},
      `Trials ${ids.join(" and ")}, on ${pair.sameFixture ? "the same fixture" : "different fixtures"}`,
    ),
    columns(
      ...traces.map((trace, side) => [
        element("h2", {}, pair.names[side]),
        draw(trace.outcome),
        element("p", {}, link(address(`trial/${ids[side]}`), "button", `Open trial ${ids[side]}`)),
      ]),
    ),
    section("before", "Before they part", [fold("The prompt, and the steps in which both did the same", earlier)]),
    section("parted", "From where they part", [after.flat().length ? parted : quiet("Both did the same throughout.")]),
    section("checks", "Checks", [beside((trace) => trace.checks.map(drawCheck))]),
  ];
}
