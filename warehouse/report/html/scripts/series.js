const ASIDE_STYLES = { presubmit: ["diamond-open", "other"], culprit: ["x-thin-open", "warn"] };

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

/** The level between steps, as corners of a line from the first position to the last. */
function levelLine(series, points) {
  const inside = series.steps.filter((step) => step.point > points[0]);
  const first = inside[0]?.before ?? series.steps.at(-1)?.after ?? series.level;
  const edges = [-0.5, ...inside.map((step) => countBelow(points, step.point) - 0.5), points.length - 0.5];
  const levels = [first, ...inside.map((step) => step.after)];
  return { x: levels.flatMap((_, n) => [edges[n], edges[n + 1]]), y: levels.flatMap((level) => [level, level]) };
}

function asideTraces(series, points, scale) {
  return Object.entries(ASIDE_STYLES).flatMap(([mode, [symbol, shade]]) => {
    const runs = series.aside.filter((run) => run.mode === mode && !(run.place < points[0] - 1));
    const position = (run) => countBelow(points, run.place) - (points.includes(run.place) ? 0 : 0.5);
    const text = runs.map((run) => hoverLines(`${run.short} (${mode})`, run.time, quantity(run.value, series.unit)));
    const marker = { symbol, size: 10, color: colour(shade), line: { width: 2 } };
    return runs.length ? { name: mode, mode: "markers", x: runs.map(position), y: runs.map((run) => scale(run.value)), text, hoverinfo: "text", marker } : [];
  });
}

function historyChart(series, points) {
  const values = [...series.values];
  const { divisor, name } = prefixFor([...values, ...series.aside.map((run) => run.value)], series.unit);
  const scale = (value) => (isNumber(value) ? value / divisor : null);
  const level = levelLine(series, points);
  const edge = (sign) => level.y.map((value) => scale(value + sign * 2 * series.noise * Math.abs(value)));
  const steps = series.steps.filter((step) => step.point > points[0]);
  const markers = series.axis.markers.filter(([point]) => point > points[0] && point <= points.at(-1));
  const traces = [
    isNumber(series.noise) && {
      name: "level \u00b1 twice the noise",
      mode: "lines",
      x: [...level.x, ...level.x.toReversed()],
      y: [...edge(1), ...edge(-1).toReversed()],
      fill: "toself",
      fillcolor: colour("accent", 0.14),
      line: { width: 0 },
      hoverinfo: "skip",
    },
    points.length > 0 && {
      name: "main branch",
      mode: "lines+markers",
      x: points.map((_, n) => n),
      y: values.map(scale),
      text: points.map((point, n) => hoverLines(POINTS[point].short, POINTS[point].time, quantity(values[n], series.unit))),
      hoverinfo: "text",
      line: { color: colour("accent"), width: 1.4 },
      marker: { size: points.length > 120 ? 3 : 6 },
    },
    steps.length > 0 && {
      name: "step",
      mode: "markers",
      x: steps.map((step) => countBelow(points, step.point) - 0.5),
      y: steps.map((step) => scale((step.before + step.after) / 2)),
      text: steps.map((step) => hoverLines(`${step.verdict} ${percent(step.change)}`, `at ${POINTS[step.point].short}`)),
      hoverinfo: "text",
      marker: {
        size: 12,
        symbol: steps.map((step) => ({ regressed: "triangle-up", improved: "triangle-down" })[step.verdict] ?? "square"),
        color: steps.map((step) => colour({ regressed: "bad", improved: "good" }[step.verdict] ?? "warn")),
        line: { width: 1, color: colour("card") },
      },
    },
    ...asideTraces(series, points, scale),
    markers.length > 0 && {
      name: "driver or library changed",
      mode: "lines+markers",
      yaxis: "y2",
      x: markers.flatMap(([point]) => [...Array(2).fill(countBelow(points, point) - 0.5), null]),
      y: markers.flatMap(() => [0, 0.97, null]),
      text: markers.flatMap(([, text]) => Array(3).fill(hoverLines(text))),
      hoverinfo: "text",
      line: { dash: "dot", width: 1.5, color: colour("faint") },
      marker: { symbol: "square", size: markers.flatMap(() => [0, 7, 0]) },
    },
  ];
  return chart(`The history of ${series.name}. The tables below have its steps and values.`, traces.filter(Boolean), {
    height: 400,
    showlegend: true,
    xaxis: commitTicks(points),
    yaxis: { title: { text: chartText(name ? `${series.metric} (${name})` : series.metric) } },
    yaxis2: { overlaying: "y", range: [0, 1], visible: false, fixedrange: true },
  });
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
  const trace = {
    mode: "markers",
    x: samples.map((value) => value / divisor),
    y: samples.map((_, n) => (n * 0.618) % 1),
    text: samples.map((value) => hoverLines(quantity(value, series.unit))),
    hoverinfo: "text",
    marker: { color: colour("accent", 0.6), size: 7 },
  };
  const layout = { height: 150, xaxis: { title: { text: chartText(name) } }, yaxis: { visible: false, fixedrange: true } };
  const summary = `${counted(samples.length, "sample")} of the latest commit, from ${low} to ${high}`;
  return [heading("Samples", summary), card(chart(summary, [trace], layout))];
}

function valuesTable(series, points) {
  const marked = new Map(series.axis.markers);
  const main = points.map((point, n) => ({ ...POINTS[point], mode: "cbuild", value: series.values[n], also: marked.get(point) }));
  const rows = [...series.aside, ...main.filter((row) => isNumber(row.value)).toReversed()];
  const columns = [
    { title: "commit", cell: (row) => row.short },
    { title: "date", cell: (row) => row.time },
    { title: "run mode", cell: (row) => row.mode },
    { title: "value", kind: "number", cell: (row) => quantity(row.value, series.unit) },
    { title: "also changed", kind: "wraps", cell: (row) => row.also },
  ];
  return card(unfolding(`${counted(rows.length, "value")} as a table`, () => table(columns, rows)));
}

function seriesDetail(series) {
  const points = pointsOf(series);
  const facts = {
    Metric: `${series.metric} (${series.better ? `${series.better} is better` : "direction not known"})`,
    Machine: series.machine,
    Suite: series.suite,
    Variant: series.variant,
    Latest: quantity(latestOf(series), series.unit),
    Noise: plusOrMinus(series.noise),
    "Main branch": series.verdict && [badge(series.verdict), ` ${percent(series.change)}`],
    "Proposed change": series.proposed && [badge(series.proposed), ` ${percent(series.proposedChange)}`],
  };
  const listed = Object.entries(facts).filter(([, value]) => value);
  const scope = ["metric", "machine", "suite"].filter((field) => series[field] !== null);
  const siblings = SERIES.filter((own) => own.name === series.name && own !== series).slice(0, 20);
  const siblingName = (own) => ["machine", "metric", "suite", "variant", "unit"].filter((field) => own[field] !== series[field]).map((field) => own[field] || "none").slice(0, 2).join(", ");
  return [
    el("p", {}, el("a", { href: linkTo({ view: "series" }) }, "\u2190 All series")),
    el("h2", { style: "margin-top: 8px" }, series.name),
    card(el("dl", { class: "facts" }, listed.map(([name, value]) => el("div", {}, el("dt", {}, name), el("dd", {}, value)))), series.reason && el("p", {}, series.reason)),
    siblings.length > 0 && faint("Also for ", siblings.map((own, n) => [n ? " \u00b7 " : "", el("a", { href: seriesLink(own) }, siblingName(own))])),
    card(points.length || series.aside.length ? historyChart(series, points) : el("p", {}, "It has no value among the commits of this report.")),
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
  return series ? seriesDetail(series) : [card(el("p", {}, "This report does not have the series that the address names.")), seriesList(state)];
}
