// Unpacks what bundle.py packed.

const data = {
  report: null,
  appendix: [],
  trend: null,
  edits: new Map(), // by night and skill
  trials: [],
  traces: new Map(),
  pairs: [],
  files: new Map(),
  contents: new Map(),
};
const endings = [];

const READERS = {
  report: (report) => (data.report = report),
  appendix: (blocks) => data.appendix.push(...blocks),
  trend: (trend) => (data.trend = trend),
  edit: (skill, night, blocks) => data.edits.set(`${night} ${skill}`, blocks),
  trace: (id, trace) => data.traces.set(id, trace),
  pair: (ids, names, starts, sameFixture) => data.pairs.push({ ids, names, starts, sameFixture }),
  files: (id, files) => data.files.set(id, files),
  content: (key, content) => data.contents.set(key, content),
  trials(columns, newEndings) {
    endings.push(...newEndings);
    let id = 0;
    columns.idStep.forEach((step, row) => {
      const [cell, number, tokens, ms] = ["cell", "number", "tokens", "ms"].map((name) => columns[name][row]);
      const [outcome, cause, broken] = endings[columns.ending[row]];
      const isExpected = outcome === "fail" && data.report.mayFail.includes(cell);
      id += step;
      data.trials.push({ id, cell, number, outcome: isExpected ? "expected" : outcome, cause, broken, tokens, ms });
    });
  },
};

const bytesOf = (base64) => Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));

async function unpack() {
  const packed = new Blob([bytesOf(document.getElementById("data").textContent)]);
  const text = await new Response(packed.stream().pipeThrough(new DecompressionStream("deflate"))).text();
  for (const line of text.trimEnd().split("\n")) {
    const [kind, ...fields] = JSON.parse(line);
    READERS[kind](...fields);
  }
}
