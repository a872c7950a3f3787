// The page, from the top.

const section = (id, ...content) => element("section", { id }, ...content);
const [headline, tone] = data.headline;

document.title = `skilltrial ${data.run}`;
document.querySelector("main").replaceChildren(
  section("verdict", element("h1", { className: tone }, headline), draw(data.top)),
  section("rates", draw(data.rates), tracesLeftOut()),
  section("causes", draw(data.causes.slice(0, 1)), causesChart(), draw(data.causes.slice(1))),
  section("comparisons", draw(data.comparisons), folded("Every paired difference", data.differences)),
  section("checks", draw(data.triggers), folded("Each assertion by itself", data.assertions)),
  section("cost", draw(data.costs.slice(0, 1)), costChart(), folded("Cost and consistency in figures", data.costs)),
  section("trend", trendChart()),
);
