// Starts the page, and renders the current view whenever the state changes.
const byId = (id) => document.getElementById(id);
const VIEWS = new Map([
  ["overview", ["Overview", overviewView]],
  ["series", ["Series", seriesView]],
  ["compare", ["Compare", compareView]],
  ...(OPS.length ? [["ops", ["Ops", opsView]]] : []),
]);
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const isDark = () => (stateNow().theme ?? (prefersDark.matches ? "dark" : "light")) === "dark";

function emptyView() {
  return [
    heading("There are no results yet"),
    card(
      el("p", {}, "Add result files to the warehouse, or run benchmarks that write some:"),
      el("pre", {}, "benchhouse run -o results/ -- python benchmarks.py\nbench-ingest results/"),
      el("p", {}, "Then write this page again:"),
      el("pre", {}, "benchhouse report -o report.html"),
      faint("If you expected results, check that -w names the right warehouse."),
    ),
  ];
}

function render() {
  const state = stateNow();
  const name = VIEWS.has(state.view) ? state.view : "overview";
  const focused = document.activeElement?.id;
  document.documentElement.dataset.theme = isDark() ? "dark" : "light";
  byId("theme").textContent = isDark() ? "Light theme" : "Dark theme";
  if (DATA.series) {
    const tab = ([key, [title]]) => el("a", { id: `tab-${key}`, href: linkTo({ view: key }), "aria-current": key === name && "page" }, title);
    byId("tabs").replaceChildren(...[...VIEWS].map(tab));
    for (const control of byId("filters").elements) control.value = state[control.name] ?? "";
  }
  byId("view").replaceChildren(...flat([DATA.series ? VIEWS.get(name)[1](state) : emptyView()]));
  if (focused) byId(focused)?.focus({ preventScroll: true });
}

function buildFilters() {
  // Searching or filtering on the page of one series returns to the list.
  const apply = ({ target }) => update({ [target.name]: target.value, benchmark: null, of: null });
  const search = el("input", { type: "search", id: "search", name: "q", placeholder: "Search benchmarks (press /)", "aria-label": "Search benchmarks", autocomplete: "off", oninput: apply });
  const selects = FILTERS.map((field) => [field, distinct(SERIES.map((series) => series[field]))])
    .filter(([field, values]) => values.length > 1 || stateNow()[field])
    .map(([field, values]) =>
      el("select", { id: `filter-${field}`, name: field, "aria-label": field, onchange: apply }, el("option", { value: "" }, `All ${field}s`), values.map((value) => el("option", { value }, clipped(value, 60)))),
    );
  byId("filters").append(search, ...selects);
  byId("filters").addEventListener("submit", (event) => event.preventDefault());
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input, select")) return;
    event.preventDefault();
    search.focus();
  });
}

function buildFooter() {
  const leftOut = DATA.left_out?.length ? el("p", { id: "left-out" }, `Left out: ${DATA.left_out.join("; ")}.`) : null;
  const size = DATA.series ? ` from ${counted(SERIES.length, "series", "series")} and ${counted(POINTS.length, "commit")}` : "";
  byId("footer").append(...flat([leftOut, (DATA.notes ?? []).map((note) => el("p", {}, note)), el("p", {}, `Written by benchhouse on ${DATA.made}${size}. Times are UTC.`)]));
}

document.title = byId("title").textContent = DATA.title;
byId("theme").addEventListener("click", () => update({ theme: isDark() ? "light" : "dark" }));
byId("skip").addEventListener("click", () => byId("view").focus());
byId("filters").hidden = !DATA.series;
if (DATA.series) buildFilters();
buildFooter();
prefersDark.addEventListener("change", render);
addEventListener("hashchange", () => {
  render();
  scrollTo(0, 0);
  if (document.activeElement === document.body) byId("view").focus({ preventScroll: true });
});
render();
