// The Compare tab. A browser test holds its values equal to those of `benchhouse compare`.
const MOST_PLOTTED = 3000;
const DIRECTION_STYLES = { failed: ["cross", "bad"], worse: ["up", "bad"], better: ["down", "good"], different: ["square", "warn"], "about the same": ["circle", "faint"] };

/** Lists the commits that can be compared, newest first: proposed changes, then the main branch. */
function commitSides() {
  const proposals = new Map(DATA.others.filter((run) => run.mode === "presubmit" && run.commit).map((run) => [run.commit, run]));
  const drawn = new Set(DATA.series.axes.flatMap((axis) => axis.points));
  const main = POINTS.map((point, n) => ({
    ...point,
    id: point.commit ?? `run ${n + 1}`,
    valueOf: (series) => valueAt(series, n),
    hasFailed: (series) => series.verdict === "failed" && n === series.axis.points.at(-1),
  }));
  const proposed = [...proposals.values()].map((run) => ({
    ...run,
    id: `${run.commit} (presubmit)`,
    short: `${run.short} (presubmit)`,
    valueOf: (series) => series.otherRuns.find((own) => own.mode === run.mode && own.commit === run.commit)?.value,
    hasFailed: (series) => series.proposed === "failed" && run.commit === DATA.proposal.commit,
  }));
  return [...proposed.toReversed(), ...main.filter((_, n) => drawn.has(n)).toReversed()];
}

function commitPairs(state) {
  const sides = commitSides();
  const head = sides.find((side) => side.id === state.head) ?? sides[0];
  const earlier = sides.slice(sides.indexOf(head) + 1).find((side) => !side.mode);
  const base = sides.find((side) => side.id === state.base) ?? earlier ?? sides.at(-1);
  if (!head) return { options: [], rows: [] };
  const rows = SERIES.filter(filterOf(state)).map((series) => ({ series, base: base.valueOf(series), head: head.valueOf(series), failed: head.hasFailed(series) }));
  const argument = (side) => (side.mode ? `commit=${side.commit},run_mode=presubmit` : side.commit);
  return {
    options: sides.map((side) => [side.id, `${side.short}, ${side.time.slice(0, 10)}`]),
    base: base.id,
    head: head.id,
    rows,
    command: base.commit && head.commit && command("compare", argument(base), argument(head)),
  };
}

/** Pairs two machines' values at the newest commit that both have, or else at each one's newest. */
function machinePairs(state) {
  const machines = distinct(SERIES.map((series) => series.machine));
  const base = machines.includes(state.base) ? state.base : machines[0];
  const head = machines.includes(state.head) ? state.head : (machines.find((machine) => machine !== base) ?? base);
  const matches = filterOf(state, ["machine"]);
  const pairs = new Map();
  for (const series of SERIES.filter((own) => own.values.length && [base, head].includes(own.machine) && matches(own))) {
    const key = JSON.stringify([series.name, series.metric, series.any_suite, series.qualifiers, series.unit]);
    pairs.set(key, { ...pairs.get(key), ...(series.machine === base && { old: series }), ...(series.machine === head && { now: series }) });
  }
  const rows = [...pairs.values()].map(({ old, now }) => {
    const shared = old && now ? pointsOf(now).findLast((point) => isNumber(valueAt(old, point)) && isNumber(valueAt(now, point))) : undefined;
    const value = (series) => (shared === undefined ? series?.values.at(-1) : valueAt(series, shared));
    return { series: now ?? old, base: value(old), head: value(now) };
  });
  return { options: machines.map((name) => [name, name]), base, head, rows, command: command("compare", `machine=${base}`, `machine=${head}`) };
}

function directionOf(row) {
  if (row.failed) return "failed";
  if (Number.isNaN(row.change)) return "";
  if (Math.abs(row.change) < row.series.threshold) return "about the same";
  const sign = Math.sign(row.change) * worseSign(row.series);
  return sign > 0 ? "worse" : sign < 0 ? "better" : "different";
}

function comparisonChart(rows, unit) {
  const largest = rows.toSorted((a, b) => Math.abs(b.change) - Math.abs(a.change)).slice(0, MOST_PLOTTED);
  const { divisor, name } = prefixFor(largest.map((row) => row.base), unit);
  const point = (row) => ({
    x: row.base,
    y: row.change * 100,
    link: seriesLink(row.series),
    hover: [row.series.name, row.series.machine, `${scaled([row.base, row.head], unit).join(" \u2192 ")} (${percent(row.change)})`],
  });
  const size = largest.length > 300 ? 5 : 9;
  const layers = Object.entries(DIRECTION_STYLES).map(([name, [symbol, colour]]) => ({ name, symbol, colour, size, style: "translucent", points: largest.filter((row) => directionOf(row) === name).map(point) }));
  const x = { log: largest.every((row) => row.base > 0), title: `base (${name || "no unit"})`, divisor };
  const y = { title: "change", zero: true, label: (value) => `${tickNumber(value)}%` };
  const scope = `${rows[0].series.metric}${largest.length < rows.length ? `: the ${largest.length.toLocaleString("en")} largest changes` : ""}`;
  return card(el("h3", {}, scope), chart("Each benchmark's change against its base value. The table has the same numbers.", layers, { x, y }));
}

/** Returns the rows of the most common metric and unit, because a chart can show only one. */
function commonestKind(rows) {
  const kinds = Map.groupBy(rows, (row) => JSON.stringify([row.series.metric, row.series.unit]));
  return [...kinds.values()].reduce((a, b) => (b.length > a.length ? b : a), []);
}

function compareView(state) {
  const by = state.by === "machines" ? "machines" : "commits";
  const choiceOfKind = choice("Two", "by", [["commits", "commits"], ["machines", "machines"]], by);
  if (by === "machines" && distinct(SERIES.map((series) => series.machine)).length < 2) {
    return [heading("Compare"), el("div", { class: "controls" }, choiceOfKind), card(el("p", {}, "Comparing machines needs results from two named machines. Name a machine with bench-ingest --machine."))];
  }
  const found = (by === "machines" ? machinePairs : commitPairs)(state);
  const rows = found.rows.filter((row) => isNumber(row.base) || isNumber(row.head));
  for (const row of rows) row.change = changeOf(row.base ?? NaN, row.head ?? NaN);
  const plotted = commonestKind(rows.filter((row) => isNumber(row.change)));
  const side = (title, n) => ({ title, kind: "number wide-only", cell: (row) => scaled([row.base, row.head], row.series.unit)[n] || "none", sort: (row) => row[title] });
  const columns = [
    ...namingColumns(rows, (row) => row.series).filter((column) => by === "commits" || column.title !== "machine"),
    side("base", 0),
    side("head", 1),
    { title: "change", kind: "number", cell: (row) => percent(row.change), sort: (row) => row.change },
    { title: "noise", kind: "number wide-only", cell: (row) => plusOrMinus(row.series.noise), sort: (row) => row.series.noise },
    { title: "head is", kind: "folds", cell: (row) => el("span", { class: directionOf(row) === "about the same" ? "faint" : directionOf(row) }, directionOf(row)), sort: (row) => (row.failed ? -Number.MAX_VALUE : -row.change * worseSign(row.series)) },
  ];
  return [
    heading("Compare", counted(rows.length, "series", "series")),
    el("div", { class: "controls" }, choiceOfKind, choice("Base", "base", found.options, found.base), choice("Head", "head", found.options, found.head)),
    plotted.length > 0 && comparisonChart(plotted, plotted[0].series.unit),
    rows.length ? card(table(columns, rows, { order: "head is" }), faint("A series is about the same when its change is smaller than benchhouse check could detect.")) : nothingMatches(),
    found.command && terminalCard(found.command),
  ];
}
