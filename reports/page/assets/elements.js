// Makes elements and addresses. Text only ever becomes text nodes, so nothing that a model wrote can be markup.

function filled(node, children) {
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

const element = (tag, properties, ...children) =>
  filled(Object.assign(document.createElement(tag), properties), children);

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return filled(node, children);
}

// An address is a view and its parameters, as in #trial/12?cause=wrong-path.
function address(view, parameters = {}) {
  const query = String(new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)));
  return `#${view}${query && "?"}${query.replaceAll("%2C", ",")}`;
}

const link = (href, className, ...children) => element("a", { href, className, draggable: false }, children);
const quiet = (...children) => element("p", { className: "quiet" }, children);
const heading = (text) => element("h2", {}, text);
const count = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const distinct = (values) => [...new Set(values)];

// Its content is built when it is first opened, since there may be thousands of rows in it.
function fold(title, content) {
  const details = element("details", {}, element("summary", {}, title));
  details.unfold = () => {
    if (details.children.length === 1) filled(details, [content()]);
    details.open = true;
  };
  details.addEventListener("toggle", () => details.open && details.unfold());
  return details;
}

// On a phone, a `stacked` table shows each row as a card, with the columns' names beside the values.
function table(className, columns, rows) {
  const head = element(
    "tr",
    {},
    columns.map((name) => element("th", { scope: "col" }, name)),
  );
  const body = rows.map((cells) => {
    cells.forEach((cell, column) => (cell.dataset.column = head.children[column].textContent));
    return element("tr", {}, cells);
  });
  const node = element("table", { className }, element("thead", {}, head), element("tbody", {}, body));
  return element("div", { className: "scroll" }, node);
}

function choice(name, options, selected, onchange) {
  const items = options.map(([value, text]) => new Option(text, value, false, value === selected));
  const select = element("select", { name, onchange: () => onchange(select.value) }, items);
  return element("label", {}, element("span", {}, name), select);
}
