// The page's state is kept in the URL's fragment, so that any view can be shared as a link.
const FILTERS = ["machine", "suite", "metric"];
const KEPT_ACROSS_VIEWS = ["q", ...FILTERS, "theme"];
const stateNow = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function addressOf(state) {
  const entries = Object.entries(state).filter(([, value]) => value !== undefined && value !== null && value !== "");
  return `#${new URLSearchParams(entries)}`;
}

/** Returns the address of another view, with the same filters. */
function linkTo(fields) {
  const now = stateNow();
  return addressOf({ ...Object.fromEntries(KEPT_ACROSS_VIEWS.map((key) => [key, now[key]])), ...fields });
}

/** Changes this view without adding an entry to the browser's history. */
function update(fields) {
  history.replaceState(null, "", addressOf({ ...stateNow(), ...fields }));
  render();
}

const identityOf = (series) => ({
  benchmark: series.name,
  of: JSON.stringify([series.metric, series.machine, series.suite, series.qualifiers, series.unit]),
});
const seriesLink = (series) => linkTo({ view: "series", ...identityOf(series) });

/** Returns a predicate for whether a series or an operation matches the filters and every search word. */
function filterOf(state, ignored = []) {
  const words = (state.q ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  const fields = FILTERS.filter((field) => state[field] && !ignored.includes(field));
  return (item) =>
    fields.every((field) => !(field in item) || item[field] === state[field]) && words.every((word) => item.text.includes(word));
}
