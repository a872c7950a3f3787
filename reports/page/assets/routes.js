// Shows the view that the address names, and keeps the reader's place in each entry of the history.

const main = document.querySelector("main");
const answer = document.getElementById("answer");
const VIEWS = { "": summaryView, trials: listView, trial: trialView, compare: compareView };
const FOCUSABLE = "a[href], button, input, select, summary";

function summaryView(parameters) {
  const appendix = data.appendix.length > 0 && [heading("More figures"), draw(data.appendix)];
  return [answer, draw(data.report.opening), nightsSection(parameters), draw(data.report.body), appendix];
}

const folds = () => [...main.querySelectorAll("details")];
const focusables = () => [...main.querySelectorAll(FOCUSABLE)];

function place() {
  const open = folds().flatMap((details, index) => (details.open ? [index] : []));
  return { top: scrollY, open, focus: focusables().indexOf(document.activeElement) };
}

let shownAddress, pendingSave;
function savePlace() {
  clearTimeout(pendingSave);
  if (shownAddress === location.hash) history.replaceState(place(), "");
}

// Browsers limit how often the history may be written.
function savePlaceSoon() {
  clearTimeout(pendingSave);
  pendingSave = setTimeout(savePlace, 150);
}

// For a view that has already redrawn itself. `how` is "push" or "replace".
function rewriteAddress(hash, how) {
  savePlace();
  history[`${how}State`](history.state, "", hash);
  shownAddress = location.hash;
}

// Goes to another state of the same view, where the reader stays at the same place.
function go(hash) {
  const control = document.activeElement;
  savePlace();
  history.pushState({ top: scrollY, open: [], focus: -1 }, "", hash);
  show();
  const again = (node) =>
    node.tagName === control.tagName &&
    (control.name ? node.name === control.name : node.textContent === control.textContent);
  focusables().find(again)?.focus({ preventScroll: true });
}

function show() {
  const [, path, query] = location.hash.match(/^#?([^?]*)\??(.*)/);
  const [name, ...ids] = path.split("/");
  const view = Object.hasOwn(VIEWS, name) ? VIEWS[name] : () => notFound("This page has no such address.");
  main.replaceChildren();
  filled(main, [view(Object.fromEntries(new URLSearchParams(query)), ...ids.map(Number))]);
  const isFirst = shownAddress === undefined;
  shownAddress = location.hash;
  for (const tab of document.querySelectorAll("header a")) tab.ariaCurrent = tab.hash.slice(1) === name ? "page" : null;

  const { top = 0, open = [], focus = -1 } = history.state ?? {};
  for (const index of open) folds()[index]?.unfold();
  const title = Object.assign(main.querySelector("h1"), { tabIndex: -1 });
  if (focus >= 0 || !isFirst) (focusables()[focus] ?? title).focus({ preventScroll: true });
  scrollTo(0, top);
}

let pressedAt = [0, 0];

function onClick(event) {
  const target = event.target.closest("a, summary");
  // A drag across a link, as to select its text, is no click on it.
  const isDrag = event.detail && Math.hypot(event.clientX - pressedAt[0], event.clientY - pressedAt[1]) > 8;
  if (target && isDrag) return event.preventDefault();
  savePlace();
  if (target?.matches(".stay") && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    go(target.getAttribute("href"));
  }
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  const search = event.key === "/" && main.querySelector("input[type=search]");
  if (search) {
    event.preventDefault();
    search.focus();
  }
  document.getElementById(`step-${event.key}`)?.click();
}

unpack().then(() => {
  const tabs = [link("#", "", "Summary"), link("#trials", "", `Trials (${count(data.report.trialCount)})`)];
  filled(document.querySelector("header nav"), tabs);
  history.scrollRestoration = "manual";
  addEventListener("hashchange", () => shownAddress === location.hash || show());
  addEventListener("mousedown", (event) => (pressedAt = [event.clientX, event.clientY]));
  addEventListener("click", onClick);
  addEventListener("keydown", onKey);
  addEventListener("beforeunload", savePlace);
  addEventListener("scroll", savePlaceSoon);
  addEventListener("toggle", savePlaceSoon, true);
  show();
});
