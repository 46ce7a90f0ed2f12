// Helpers that build the page. Text only ever enters it as text nodes and attribute values.
const el = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function filled(node, attributes = {}, children = []) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value !== undefined && value !== null) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...flat(children));
  return node;
}

const flat = (children) => children.flat(Infinity).filter((child) => child !== null && child !== undefined && child !== false);
const card = (...children) => el("section", { class: "card" }, children);
const heading = (text, detail) => el("h2", {}, text, detail ? el("small", {}, detail) : null);
const faint = (...children) => el("p", { class: "faint" }, children);
const SIGNS = { failed: "\u2715", regressed: "\u25b2", suspect: "?", missing: "\u2205", improved: "\u25bc", passed: "\u2713", new: "+" };

function badge(word) {
  if (!word) return null;
  const sign = SIGNS[word] ? el("span", { "aria-hidden": "true" }, `${SIGNS[word]} `) : null;
  return el("span", { class: `badge ${word.replaceAll(" ", "-")}` }, sign, word);
}

function rangeText(text, base, head) {
  if (!DATA.range_link || !base || !head) return text;
  const href = DATA.range_link.replace(/\{(base|head)\}/g, (_, side) => encodeURIComponent(side === "base" ? base : head));
  return el("a", { href, rel: "noreferrer" }, text);
}

function choice(label, key, options, chosen) {
  const items = options.map(([value, text]) => el("option", { value, selected: value === chosen }, text));
  const select = el("select", { id: `choose-${key}`, onchange: (event) => update({ [key]: event.target.value }) }, items);
  return el("label", {}, label, select);
}

function sparkline(values) {
  const [width, height] = [110, 22];
  const known = values.filter(Number.isFinite);
  if (known.length < 2) return null;
  const [low, high] = [Math.min(...known), Math.max(...known)];
  // A range of under 10% is drawn flatter, as in the terminal.
  const range = Math.max(high - low, 0.1 * Math.abs(high)) || 1;
  const points = [...values].flatMap((value, n) =>
    Number.isFinite(value) ? `${(n * width) / (values.length - 1)},${height / 2 - ((value - (low + high) / 2) / range) * (height - 3)}` : [],
  );
  return svg("svg", { class: "spark", width, height, "aria-hidden": "true" }, svg("polyline", { points: points.join(" ") }));
}

/** Fills `holder` a page at a time, with `make` building each item's node. Returns the button for more. */
function paged(holder, items, make, pageSize) {
  const button = el("button", { type: "button", class: "more", onclick: addPage });
  let shown = 0;
  function addPage() {
    holder.append(...items.slice(shown, shown + pageSize).map(make));
    shown = Math.min(shown + pageSize, items.length);
    button.textContent = `Show more (${(items.length - shown).toLocaleString("en")} left)`;
    if (shown === items.length && document.activeElement === button) [...holder.querySelectorAll("a, summary")].at(-1)?.focus();
    button.hidden = shown === items.length;
  }
  addPage();
  return button;
}

function sortedBy(rows, column, descending) {
  const keyed = rows.map((row) => [column.sort(row), row]);
  const isAbsent = (key) => key === null || key === undefined || Number.isNaN(key);
  keyed.sort(([a], [b]) => isAbsent(a) - isAbsent(b) || (descending ? -1 : 1) * (a < b ? -1 : a > b ? 1 : 0));
  return keyed.map(([, row]) => row);
}

/**
 * Builds a table. A column has a `title` and a `cell` function, and may have a `sort` key and a CSS
 * class, `kind`. `order` is the title of the column to sort by, after a "-" for descending order.
 */
function table(columns, rows, { order, pageSize = 50 } = {}) {
  const current = order && (stateNow().sort ?? order);
  const sorting = columns.find((column) => column.sort && column.title === current?.replace(/^-/, ""));
  const descending = current?.startsWith("-");
  const header = (column) => {
    if (!order || !column.sort) return el("th", { scope: "col", class: column.kind }, column.title);
    const active = column === sorting;
    const next = (active ? descending : !column.kind?.includes("number")) ? column.title : `-${column.title}`;
    const arrow = active ? (descending ? " \u2193" : " \u2191") : "";
    const button = el("button", { type: "button", id: `sort-${column.title}`, onclick: () => update({ sort: next }) }, column.title + arrow);
    return el("th", { scope: "col", class: column.kind, "aria-sort": active && (descending ? "descending" : "ascending") }, button);
  };
  const body = el("tbody");
  const line = (row) => el("tr", {}, columns.map((column) => el("td", { class: column.kind }, column.cell(row))));
  const more = paged(body, sorting ? sortedBy(rows, sorting, descending) : rows, line, pageSize);
  return [el("div", { class: "scroll" }, el("table", {}, el("thead", {}, el("tr", {}, columns.map(header))), body)), more];
}

/** Lists the fields that differ among some series. `qualifiers` is the rest of the key, as one text. */
const varyingFields = (all) => ["metric", "machine", "suite", "qualifiers"].filter((field) => all.some((series) => series[field] !== all[0][field]));

/** Returns the columns that name a series, without those that are the same in every row. */
function namingColumns(rows, seriesOf = (row) => row) {
  const name = { title: "benchmark", kind: "wraps", sort: (row) => seriesOf(row).name };
  name.cell = (row) => el("a", { href: seriesLink(seriesOf(row)), title: seriesOf(row).name }, clipped(seriesOf(row).name, 160));
  const column = (field) => ({ title: field === "qualifiers" ? "variant" : field, cell: (row) => seriesOf(row)[field], sort: (row) => seriesOf(row)[field] });
  return [name, ...varyingFields(rows.map(seriesOf)).map(column)];
}

/** Builds a <details> whose body is built when it is first opened. */
function collapsible(summary, build, { open = false, kind } = {}) {
  const node = el("details", { open, class: kind }, el("summary", {}, summary));
  const fill = () => node.open && node.children.length === 1 && node.append(...flat([build()]));
  node.addEventListener("toggle", fill);
  fill();
  return node;
}

const terminalCard = (...commands) => [heading("In a terminal"), card(commands.map((text) => el("pre", {}, text)))];
const nothingMatches = () => card(el("p", {}, "Nothing matches the search and filters."));
