// Charts, by plotly.js. Each repeats figures that the page or the JSON report also gives as text.

// Okabe and Ito's colours stay distinct for colour-blind readers. Shapes and patterns vary with them.
const COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#999999"];
const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "cross", "x", "star", "triangle-down"];
const PATTERNS = ["", "/", ".", "x", "\\", "-", "+", "|"];
const MAX_BARS = 24;
const RATE_AXIS = { title: { text: "pass rate" }, tickformat: ".0%", range: [-0.05, 1.05] };

const cycle = (values, index) => values[index % values.length];
const marker = (index) => ({ color: cycle(COLOURS, index), symbol: cycle(SYMBOLS, index), size: 9 });
const distinct = (values) => [...new Set(values)];
const shorten = (text, length) => (text.length > length ? `${text.slice(0, length / 2)}…${text.slice(1 - length / 2)}` : text);
// Plotly reads a subset of HTML in every label, and cannot lay out one that is wider than the chart.
const literal = (text, length = innerWidth / 11) =>
  shorten(text, Math.min(length, 80)).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

const painters = [];
const paintAll = () => painters.forEach((paint) => paint());
// The library comes last in the file, so the tables are on screen while it loads.
addEventListener("load", paintAll);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", paintAll);

function chart(description, height, figure) {
  const node = element("div", { className: "chart", role: "img", ariaLabel: description });
  node.style.height = `${height}px`;
  node.paint = () => {
    const { series, xaxis, yaxis, ...layout } = figure();
    const style = getComputedStyle(node);
    const axis = { gridcolor: style.borderColor, zeroline: false, automargin: true, fixedrange: true };
    const theme = {
      font: { color: style.color, family: style.fontFamily },
      paper_bgcolor: "transparent",
      plot_bgcolor: "transparent",
      margin: { t: 10, r: 10, b: 40, l: 10 },
      showlegend: true,
      legend: { orientation: "h", traceorder: "normal", x: 1, xanchor: "right", y: 1.02, yanchor: "bottom" },
      xaxis: { ...axis, ...xaxis },
      yaxis: { ...axis, ...yaxis },
    };
    Plotly.react(node, series, { ...theme, ...layout }, { displayModeBar: false, responsive: true });
  };
  painters.push(node.paint);
  return node;
}

function causesChart() {
  const failing = data.setups.filter((setup) => setup.failed && setup.arm !== "without");
  if (failing.length < 2) return [];
  const shown = failing.sort((a, b) => a.rate - b.rate).slice(0, MAX_BARS);
  const figure = () => ({
    series: distinct(shown.flatMap((setup) => Object.keys(setup.causes))).map((cause, index) => ({
      type: "bar",
      orientation: "h",
      name: literal(cause),
      x: shown.map((setup) => setup.causes[cause] ?? 0),
      marker: { color: cycle(COLOURS, index), pattern: { shape: cycle(PATTERNS, index) } },
    })),
    barmode: "stack",
    xaxis: { title: { text: "failed trials" } },
    yaxis: {
      range: [shown.length - 0.5, -0.5],
      showgrid: false,
      tickvals: [...shown.keys()],
      ticktext: shown.map((setup) => `${literal(setup.name, innerWidth / 15)} `),
    },
  });
  const note = `The chart shows the ${MAX_BARS} lowest pass rates of ${count(failing.length)}.`;
  return [
    chart("Failed trials by cause", 110 + 22 * shown.length, figure),
    failing.length > MAX_BARS && element("p", { className: "quiet" }, note),
  ];
}

function costChart() {
  if (data.setups.length < 2) return [];
  // An unknown price is not a price of zero, so such a run is charted by tokens.
  const priced = data.setups.every((setup) => setup.cost !== null) && data.setups.some((setup) => setup.cost);
  const spent = (setup) => (priced ? setup.cost / (setup.passed + setup.failed) : setup.mean_tokens || null);
  const figure = () => ({
    series: distinct(data.setups.map((setup) => setup.model)).map((model, index) => {
      const setups = data.setups.filter((setup) => setup.model === model);
      return {
        mode: "markers",
        name: literal(model),
        x: setups.map(spent),
        y: setups.map((setup) => setup.rate),
        text: setups.map((setup) => literal(setup.name)),
        hoverinfo: "text+x+y",
        marker: marker(index),
        error_y: {
          visible: !data.sequential,
          array: setups.map((setup) => setup.high - setup.rate),
          arrayminus: setups.map((setup) => setup.rate - setup.low),
          thickness: 1,
        },
      };
    }),
    xaxis: { title: { text: priced ? "US dollars a trial" : "tokens a trial" }, rangemode: "tozero" },
    yaxis: RATE_AXIS,
  });
  const note = "Cost is unknown or zero here, so tokens stand in for it.";
  return [chart("Pass rate against cost", 340, figure), !priced && element("p", { className: "quiet" }, note)];
}

function trendChart() {
  if (!data.trend.length) return [];
  const choice = element("select", { onchange: () => node.paint() }, data.trend.map(({ skill }) => new Option(skill)));
  const node = chart("Pass rate by night", 440, () => {
    const { nights, lines, marks } = data.trend[choice.selectedIndex];
    return {
      series: lines.map(({ name, counts, rates }, index) => ({
        mode: "lines+markers",
        name: literal(name),
        x: nights,
        y: rates,
        text: counts.map(([passed, measured]) => `${passed}/${measured}`),
        marker: { ...marker(index), size: 7 },
      })),
      shapes: marks.map(([night, text]) => ({
        type: "line",
        ...{ x0: night, x1: night, y0: 0, y1: 1, yref: "paper" },
        line: { dash: "dot", width: 1.5, color: "#888" },
        label: { text, textposition: "start", xanchor: "left", yanchor: "bottom", textangle: -90 },
      })),
      xaxis: { type: "date", title: { text: "night (UTC)" } },
      yaxis: RATE_AXIS,
    };
  });
  return [element("h2", {}, "Night by night"), element("label", {}, "Skill ", choice), node];
}
