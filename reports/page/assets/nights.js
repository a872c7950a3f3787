// The chart of a pass rate night by night, and the edits made on the way.

const SMALL_CHARTS = 6;

const dateOf = (night) => night.replace(/^(\d{4})(\d\d)(\d\d).*/, "$1-$2-$3");
const rateOf = ([passed, measured, rate]) => (measured ? (rate ?? (100 * passed) / measured) : null);
// Where a steady cell stopped early, the rate is an estimate, which can be below 100% although no trial failed.
const isEstimate = (point) => point?.length > 2;
const seriesName = (series) => series.name + (series.isTrigger ? " (trigger)" : "");
const editsOf = (series) => data.trend.edits.filter(([skill]) => skill === series.skill);

// The series come with what dropped first, so the first is the one to open on.
function nightsSection(parameters) {
  if (!data.trend?.series.length) return [];
  const { series: all, nights } = data.trend;
  const series = all[parameters.series] ?? all[0];
  const at = (changes) => address("", { series: String(all.indexOf(series)), ...changes });
  const options = all.map((found, place) => [
    String(place),
    `${found.state && `${found.state}: `}${seriesName(found)}`,
  ]);
  const edits = editsOf(series);
  const edit = edits.find(([, night]) => night === (parameters.night ?? series.drop?.edit));
  const others = all.filter((found) => found !== series);
  const small = (found) => {
    const state = element("span", { className: "bad" }, found.state && `${found.state}: `);
    const tonight = element("span", { className: "quiet" }, `Tonight: ${pointText(found.points.at(-1)?.slice(0, 2))}`);
    return link(
      at({ series: String(all.indexOf(found)) }),
      "small stay",
      element("span", {}, state, breakable(seriesName(found))),
      chart(found, 44),
      tonight,
    );
  };
  const grid = (found) => element("div", { className: "smalls" }, found.map(small));
  const editLink = ([, night, what]) =>
    link(
      at({ night }),
      `button stay ${night === edit?.[1] ? "chosen" : ""}`,
      element("span", { className: "edited" }, "◆ "),
      `${dateOf(night)}: ${what} changed`,
    );
  return element(
    "section",
    { id: "nights" },
    heading("Night by night"),
    element(
      "div",
      { className: "controls" },
      choice("pass rate of", options, String(all.indexOf(series)), (value) => go(at({ series: value }))),
    ),
    element("div", { className: "chart" }, chart(series, 220, at)),
    quiet(
      "Each dot is a night: blue if no trial failed, red if any did, and hollow if nothing was measured. ",
      series.points.some(isEstimate) &&
        "Where a steady cell stopped early, the trials it was spared count at its usual rate, and grey replaces blue. ",
      series.drop && `The shaded nights are the drop, and the dashed line is the usual ${series.drop.reference}%.`,
    ),
    element(
      "p",
      { className: "buttons" },
      link(address("trials", { cells: String(series.cells) }), "button", "Tonight's trials"),
      edits.map(editLink),
    ),
    edit &&
      element(
        "div",
        { id: "edit" },
        element("h3", {}, `What changed in ${edit[0]} for the night of ${dateOf(edit[1])}`),
        editOf(...edit),
      ),
    fold("The chart in figures", () => nightsTable(series)),
    others.length > 0 && grid(others.slice(0, SMALL_CHARTS)),
    others.length > SMALL_CHARTS &&
      fold(counted(others.length - SMALL_CHARTS, "more pass rate"), () => grid(others.slice(SMALL_CHARTS))),
  );
}

function editOf(skill, night) {
  const blocks = data.edits.get(`${night} ${skill}`);
  return blocks ? draw(blocks) : quiet("This edit was left out to keep the page small.");
}

function pointText(point) {
  if (!point?.[1]) return point ? "not measured" : "not run";
  return `${point[0]} of ${point[1]} passed${isEstimate(point) ? `, and drawn at ${point[2]}% for the trials it was spared` : ""}`;
}

function nightsTable(series) {
  const rows = data.trend.nights.map((night, place) => [
    element("th", { scope: "row" }, dateOf(night)),
    element("td", {}, pointText(series.points[place])),
    element("td", {}, night),
  ]);
  return table("", ["night (UTC)", "result", "run"], rows.reverse());
}

// Places across are percentages, so a chart fits any width without being drawn again. `at` makes it the large one.
function chart(series, height, at) {
  const { nights } = data.trend;
  const [top, bottom] = at ? [22, height - 24] : [4, height - 4];
  const across = (place) => (100 * (place + 0.5)) / nights.length;
  const x = (place) => `${across(place)}%`;
  const y = (rate) => bottom - ((bottom - top) * rate) / 100;
  const level = (rate, className) => shape("line", { class: className, x1: 0, x2: "100%", y1: y(rate), y2: y(rate) });
  const points = series.points.map((point, place) => ({ point, place, rate: point && rateOf(point) }));
  const measured = points.filter(({ rate }) => rate !== null);
  const segments = measured
    .slice(1)
    .map(({ place, rate }, before) =>
      shape("line", {
        class: "rate",
        x1: x(measured[before].place),
        y1: y(measured[before].rate),
        x2: x(place),
        y2: y(rate),
      }),
    );
  const dot = ({ point, place, rate }) => {
    const tone = rate === null ? "warning" : point[0] < point[1] ? "bad" : isEstimate(point) ? "quiet" : "good";
    const title = shape("title", {}, `${dateOf(nights[place])}: ${pointText(point)}`);
    return shape("circle", { class: tone, cx: x(place), cy: y(rate ?? 0), r: nights.length > 40 ? 2.5 : 4 }, title);
  };
  const start = series.drop && across(Math.max(0, nights.indexOf(series.drop.began)) - 0.5);
  const shade =
    series.drop &&
    shape("rect", { class: "drop", x: `${start}%`, width: `${100 - start}%`, y: top, height: bottom - top });
  if (!at)
    return shape(
      "svg",
      { height, "aria-hidden": true },
      shade,
      level(0, "grid"),
      segments,
      measured.slice(-1).map(dot),
    );

  const edits = editsOf(series).map(([, night, what]) => {
    const place = nights.indexOf(night);
    return shape(
      "a",
      { class: "edited stay", href: at({ night }), tabindex: -1 },
      shape("title", {}, `${dateOf(night)}: ${what} changed`),
      shape("line", { x1: x(place), x2: x(place), y1: top - 6, y2: bottom }),
      shape("text", { x: x(place), y: top - 9, "text-anchor": "middle" }, "◆"),
    );
  });
  const last = nights.length - 1;
  const dates = [
    [0, "0%", "start"],
    [Math.round(last / 2), x(Math.round(last / 2)), "middle"],
    [last, "100%", "end"],
  ];
  return shape(
    "svg",
    { height, role: "img", "aria-label": `The pass rate of ${series.name} on ${counted(nights.length, "night")}` },
    shade,
    [0, 50, 100].map((rate) => [
      level(rate, "grid"),
      shape("text", { x: -6, y: y(rate) + 4, "text-anchor": "end" }, `${rate}%`),
    ]),
    series.drop && level(series.drop.reference, "reference"),
    (last > 3 ? dates : distinct([0, last]).map((place) => [place, x(place), "middle"])).map(([place, left, anchor]) =>
      shape("text", { x: left, y: height - 4, "text-anchor": anchor }, dateOf(nights[place])),
    ),
    edits,
    segments,
    points.filter(({ point }) => point).map(dot),
  );
}
