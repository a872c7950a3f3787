// Marks the words in which two texts differ.

const MOST_STEPS = 2_000_000;

const wordsOf = (text) => text.match(/[\p{L}\p{N}_]+(?:\.\d+)?|\s+|[^]/gu) ?? [];

// Finds a longest common subsequence, and returns the places of its words in each list.
function sharedWords(one, other) {
  const shared = [new Set(), new Set()];
  const share = (i, j) => [shared[0].add(i), shared[1].add(j)];
  let [start, oneEnd, otherEnd] = [0, one.length, other.length];
  for (; start < Math.min(oneEnd, otherEnd) && one[start] === other[start]; start++) share(start, start);
  while (Math.min(oneEnd, otherEnd) > start && one[oneEnd - 1] === other[otherEnd - 1]) share(--oneEnd, --otherEnd);
  const [height, width] = [oneEnd - start, otherEnd - start];
  if (height * width > MOST_STEPS) return shared;

  const lengths = Array.from({ length: height + 1 }, () => new Uint16Array(width + 1));
  const same = (i, j) => one[start + i] === other[start + j];
  for (let i = height - 1; i >= 0; i--)
    for (let j = width - 1; j >= 0; j--)
      lengths[i][j] = same(i, j) ? lengths[i + 1][j + 1] + 1 : Math.max(lengths[i + 1][j], lengths[i][j + 1]);
  for (let i = 0, j = 0; i < height && j < width;) {
    if (same(i, j)) share(start + i++, start + j++);
    else if (lengths[i + 1][j] >= lengths[i][j + 1]) i++;
    else j++;
  }
  return shared;
}

// Returns each text as nodes, with a <mark> around what the other lacks.
function marked(...texts) {
  const words = texts.map(wordsOf);
  return sharedWords(...words).map((shared, side) => {
    const runs = [];
    words[side].forEach((word, place) => {
      if (runs.at(-1)?.isShared === shared.has(place)) runs.at(-1).text += word;
      else runs.push({ text: word, isShared: shared.has(place) });
    });
    return runs.map(({ text, isShared }) => (isShared ? text : element("mark", {}, text)));
  });
}

// Marks each quotation in two columns against the one at the same place in the other.
function markColumns(left, right) {
  const [these, those] = [left, right].map((column) => column.querySelectorAll("pre"));
  these.forEach((one, place) => {
    const both = [one, those[place]];
    if (!both[1]) return;
    marked(...both.map((pre) => pre.textContent)).forEach((nodes, side) => both[side].replaceChildren(...nodes));
  });
}
