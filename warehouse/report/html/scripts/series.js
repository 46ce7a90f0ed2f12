// The Series tab: the list of all series, and the page of one series.
const RUN_MODE_STYLES = { presubmit: { symbol: "diamond", colour: "other", style: "hollow" }, culprit: { symbol: "cross", colour: "warn" } };
const STEP_STYLES = { regressed: { symbol: "up", colour: "bad" }, improved: { symbol: "down", colour: "good" } };

function seriesList(state) {
  const shown = SERIES.filter(filterOf(state)).filter((own) => !state.verdict || [own.verdict, own.proposed].includes(state.verdict));
  const rank = (verdict) => (verdict ? DATA.verdicts.indexOf(verdict) : null);
  const columns = [
    ...namingColumns(shown),
    { title: "history", kind: "wide-only", cell: (own) => sparkline(own.values) },
    { title: "latest", kind: "number", cell: (own) => quantity(latestOf(own), own.unit), sort: latestOf },
    { title: "change", kind: "number", cell: (own) => percent(own.change), sort: (own) => own.change },
    { title: "noise", kind: "number wide-only", cell: (own) => plusOrMinus(own.noise), sort: (own) => own.noise },
    { title: "steps", kind: "number wide-only", cell: (own) => own.steps.length || "", sort: (own) => own.steps.length },
    { title: "main", cell: (own) => badge(own.verdict), sort: (own) => rank(own.verdict) },
    ...(DATA.proposal ? [{ title: "proposed", cell: (own) => badge(own.proposed), sort: (own) => rank(own.proposed) }] : []),
  ];
  const verdicts = [["", "any"], ...DATA.verdicts.map((verdict) => [verdict, verdict])];
  return [
    heading("Series", `${shown.length.toLocaleString("en")} of ${SERIES.length.toLocaleString("en")}`),
    el("div", { class: "controls" }, choice("Latest verdict", "verdict", verdicts, state.verdict)),
    shown.length ? card(table(columns, shown, { order: "main" })) : nothingMatches(),
  ];
}

/** Returns the corners of a band around the level between steps, twice the noise to each side. */
function noiseBand(series, points, steps) {
  const edges = [-0.5, ...steps.map((step) => countBelow(points, step.point) - 0.5), points.length - 0.5];
  const levels = [steps[0]?.before ?? series.steps.at(-1)?.after ?? series.level, ...steps.map((step) => step.after)];
  const side = (sign) => levels.flatMap((level, n) => [edges[n], edges[n + 1]].map((x) => ({ x, y: level + sign * 2 * series.noise * Math.abs(level) })));
  return isNumber(series.noise) ? [...side(1), ...side(-1).reverse()] : [];
}

function historyChart(series, points) {
  const { divisor, name } = prefixFor([...series.values, ...series.otherRuns.map((run) => run.value)], series.unit);
  const steps = series.steps.filter((step) => step.point > points[0]);
  const softwareChanges = series.axis.markers.filter(([point]) => point > points[0] && point <= points.at(-1));
  const justBefore = (point) => countBelow(points, point) - 0.5;
  const mainPoint = (point, x) => ({ x, y: series.values[x], hover: [POINTS[point].short, POINTS[point].time, quantity(series.values[x], series.unit)] });
  const stepPoint = (step) => ({
    ...STEP_STYLES[step.verdict],
    x: justBefore(step.point),
    y: (step.before + step.after) / 2,
    hover: [`${step.verdict} ${percent(step.change)}`, `at ${POINTS[step.point].short}`],
  });
  const otherPoint = (run) => ({
    x: points.includes(run.place) ? points.indexOf(run.place) : justBefore(run.place),
    y: run.value,
    hover: [`${run.short} (${run.mode})`, run.time, quantity(run.value, series.unit)],
  });
  const otherRuns = series.otherRuns.filter((run) => !points.length || run.place >= points[0] - 1);
  const layers = [
    { name: "level \u00b1 twice the noise", shape: "band", colour: "accent", points: noiseBand(series, points, steps) },
    { name: "main branch", shape: "line", symbol: "circle", size: points.length > 120 ? 3 : 6, colour: "accent", points: points.map(mainPoint) },
    { name: "step", symbol: "square", size: 12, colour: "warn", points: steps.map(stepPoint) },
    ...Object.entries(RUN_MODE_STYLES).map(([mode, style]) => ({ ...style, name: mode, size: 10, points: otherRuns.filter((run) => run.mode === mode).map(otherPoint) })),
    { name: "driver or library changed", shape: "rule", symbol: "square", style: "dashed", colour: "faint", points: softwareChanges.map(([point, text]) => ({ x: justBefore(point), hover: [text] })) },
  ];
  const y = { title: name ? `${series.metric} (${name})` : series.metric, divisor };
  return chart(`The history of ${series.name}. The tables below have its steps and values.`, layers, { height: 380, x: commitAxis(points), y });
}

function stepsTable(series, points) {
  const before = (step) => POINTS[points.findLast((point, n) => point < step.point && isNumber(series.values[n]))];
  const range = (step) => rangeText(`${before(step)?.short ?? ""}..${POINTS[step.point].short}`, before(step)?.commit, POINTS[step.point].commit);
  const level = (title, n) => ({ title, kind: "number", cell: (step) => scaled([step.before, step.after], series.unit)[n] });
  const columns = [
    { title: "commit range", cell: range },
    { title: "date", cell: (step) => POINTS[step.point].time.slice(0, 10) },
    level("before", 0),
    level("after", 1),
    { title: "change", kind: "number", cell: (step) => percent(step.change) },
    { title: "verdict", cell: (step) => badge(step.verdict) },
  ];
  return [heading("Steps"), card(table(columns, series.steps.toReversed(), { pageSize: 10 }))];
}

function samplesChart(series) {
  const samples = [...series.samples];
  const { divisor, name } = prefixFor(samples, series.unit);
  const [low, high] = scaled([samples[0], samples.at(-1)], series.unit);
  // Multiples of the golden ratio spread the samples evenly up the chart, so that few overlap.
  const points = samples.map((x, n) => ({ x, y: (n * 0.618) % 1, hover: [quantity(x, series.unit)] }));
  const layer = { symbol: "circle", size: 7, colour: "accent", style: "translucent", points };
  const axes = { height: 150, x: { title: name, divisor }, y: { range: [-0.1, 1.1], ticks: () => [] } };
  const summary = `${counted(samples.length, "sample")} of the latest commit, from ${low} to ${high}`;
  return [heading("Samples", summary), card(chart(summary, [layer], axes))];
}

function valuesTable(series, points) {
  const marked = new Map(series.axis.markers);
  const main = points.map((point, n) => ({ ...POINTS[point], mode: "cbuild", value: series.values[n], also: marked.get(point) }));
  const rows = [...series.otherRuns, ...main.filter((row) => isNumber(row.value)).toReversed()];
  const columns = [
    { title: "commit", cell: (row) => row.short },
    { title: "date", cell: (row) => row.time },
    { title: "run mode", cell: (row) => row.mode },
    { title: "value", kind: "number", cell: (row) => quantity(row.value, series.unit) },
    { title: "also changed", kind: "wraps", cell: (row) => row.also },
  ];
  return card(collapsible(`${counted(rows.length, "value")} as a table`, () => table(columns, rows)));
}

function seriesDetail(series) {
  const points = pointsOf(series);
  const facts = {
    Metric: `${series.metric} (${series.better ? `${series.better} is better` : "direction not known"})`,
    Machine: series.machine,
    Suite: series.suite,
    Variant: series.qualifiers,
    Latest: quantity(latestOf(series), series.unit),
    Noise: plusOrMinus(series.noise),
    "Main branch": series.verdict && [badge(series.verdict), ` ${percent(series.change)}`],
    "Proposed change": series.proposed && [badge(series.proposed), ` ${percent(series.proposedChange)}`],
  };
  const listed = Object.entries(facts).filter(([, value]) => value);
  const scope = ["metric", "machine", "suite"].filter((field) => series[field] !== null);
  const siblings = SERIES.filter((own) => own.name === series.name && own !== series).slice(0, 20);
  const siblingName = (own) => ["machine", "metric", "suite", "qualifiers", "unit"].filter((field) => own[field] !== series[field]).map((field) => own[field] || "none").slice(0, 2).join(", ");
  return [
    el("p", {}, el("a", { href: linkTo({ view: "series" }) }, "\u2190 All series")),
    el("h2", { style: "margin-top: 8px" }, series.name),
    card(el("dl", { class: "facts" }, listed.map(([name, value]) => el("div", {}, el("dt", {}, name), el("dd", {}, value)))), series.reason && el("p", {}, series.reason)),
    siblings.length > 0 && faint("Also for ", siblings.map((own, n) => [n ? " \u00b7 " : "", el("a", { href: seriesLink(own) }, siblingName(own))])),
    card(points.length || series.otherRuns.length ? historyChart(series, points) : el("p", {}, "This series has no value at any commit in this report.")),
    valuesTable(series, points),
    series.steps.length > 0 && stepsTable(series, points),
    series.samples.length > 0 && samplesChart(series),
    terminalCard(
      command("query", "history", `benchmark=${series.name}`, scope.map((field) => `${field}=${series[field]}`)),
      command("changes", `--benchmark=${series.name}`, scope.map((field) => `--${field}=${series[field]}`)),
    ),
  ];
}

function seriesView(state) {
  if (state.benchmark === undefined && state.of === undefined) return seriesList(state);
  const named = SERIES.filter((own) => own.name === (state.benchmark ?? ""));
  const series = state.of ? named.find((own) => identityOf(own).of === state.of) : named[0];
  return series ? seriesDetail(series) : [card(el("p", {}, "The series in this link is not in this report.")), seriesList(state)];
}
