// The Overview tab: the latest checks, what stopped reporting, the heat map and the steps.
const HEAT_ROWS = 30;
const HEAT_COLUMNS = 80;
const HEAT_RANGE = 0.2;
const SUITES = [...new Set(SERIES.map((series) => series.suite))];

function machineCard(check, own) {
  const counts = Object.entries(own.counts).map(([verdict, count]) => `${count.toLocaleString("en")} ${verdict}`);
  const name = el("a", { href: linkTo({ view: "series", machine: own.machine }) }, machineName(own.machine));
  return el(
    "section",
    { class: `card ${own.outcome.replaceAll(" ", "-")}` },
    el("div", { class: "spread" }, el("h3", {}, name), badge(own.outcome)),
    SUITES.length > 1 && el("p", {}, clipped(own.suite ?? "unnamed suite", 60)),
    el("p", {}, counts.join(", ")),
    faint(`${check.short} \u00b7 ${check.time}`),
  );
}

function findingDetails({ finding, rows }, open) {
  const side = (title, n) => ({ title, kind: "number wide-only", cell: (row) => scaled([row.base, row.head], row.series.unit)[n] });
  const build = () => {
    const columns = [
      ...namingColumns(rows, (row) => row.series),
      { title: "history", kind: "wide-only", cell: (row) => sparkline(row.series.values) },
      side("before", 0),
      side("after", 1),
      { title: "change", kind: "number", cell: (row) => percent(row.change) },
      rows.some((row) => row.reason) && { title: "reason", kind: "wraps", cell: (row) => row.reason },
    ];
    const more = finding.count - finding.rows.length;
    return [
      finding.context.map((line) => el("p", {}, `Also changed: ${line}`)),
      table(columns.filter(Boolean), rows, { pageSize: 10 }),
      more > 0 && faint(`${more.toLocaleString("en")} more are not listed here.`),
    ];
  };
  return collapsible([badge(finding.verdict), finding.text], build, { open, kind: "finding" });
}

/** Pairs each finding with its rows that match the filters, and drops the findings that have none. */
function matching(findings, matches) {
  const rowsOf = (finding) => finding.rows.map(([n, base, head, change, reason]) => ({ series: SERIES[n], base, head, change, reason }));
  return findings.map((finding) => ({ finding, rows: rowsOf(finding).filter((row) => matches(row.series)) })).filter(({ rows }) => rows.length);
}

function checksSection(title, checks, state, matches) {
  const isShown = ({ own }) => ["machine", "suite"].every((field) => !state[field] || own[field] === state[field]);
  const groups = checks.flatMap((check) => check.machines.map((own) => ({ check, own }))).filter(isShown);
  const hasFailed = ({ own }) => own.outcome === "failed";
  const cards = groups.sort((a, b) => hasFailed(b) - hasFailed(a)).map(({ check, own }) => machineCard(check, own));
  if (!cards.length) return null;
  const rank = ({ finding }) => DATA.verdicts.indexOf(finding.verdict);
  const findings = matching(checks.flatMap((check) => check.findings), matches);
  findings.sort((a, b) => rank(a) - rank(b) || Math.abs(b.finding.change) - Math.abs(a.finding.change));
  const list = el("div");
  const isUrgent = (found) => found === findings[0] && rank(found) <= DATA.verdicts.indexOf("suspect");
  const more = paged(list, findings, (found) => findingDetails(found, isUrgent(found)), 10);
  const notes = distinct(checks.flatMap((check) => check.notes));
  const commands = checks.filter((check) => check.commit).map((check) => el("pre", {}, command("check", "--commit", check.commit, DATA.scope)));
  const notesTitle = el("span", { class: "faint" }, notes.length ? `${counted(notes.length, "note")}, and how to run this check` : "How to run this check");
  return [
    title,
    el("div", { class: "cards" }, cards),
    findings.length > 0 && card(list, more),
    notes.length + commands.length > 0 && collapsible(notesTitle, () => [notes.map((note) => el("p", {}, note)), commands]),
  ];
}

/** Returns the colour of a relative change, where positive is worse. Changes within 1.2% are neutral. */
function heatColour(worsening) {
  const strength = Math.max(0, Math.min(Math.abs(worsening) / HEAT_RANGE, 1) - 0.06);
  return `color-mix(in srgb, var(--${worsening > 0 ? "bad" : "good"}) ${(strength * 90).toFixed(1)}%, var(--neutral))`;
}

/** Draws the series with the largest steps among the commits shown, or the largest latest change. */
function heatMap(series) {
  const measured = series.filter((own) => own.values.length);
  const points = [...new Set([...new Set(measured.map((own) => own.axis))].flatMap((axis) => axis.points))];
  const columns = points.sort((a, b) => a - b).slice(isNarrow() ? -HEAT_COLUMNS / 4 : -HEAT_COLUMNS);
  if (columns.length < 2) return null;
  const stepsOf = (own) => own.steps.filter((step) => step.point > columns[0]);
  const sizes = measured.map((own) => [Math.max(Math.abs(own.change) || 0, ...stepsOf(own).map((step) => Math.abs(step.change ?? 1))), own]);
  const current = sizes.filter(([, own]) => own.axis.points[own.start + own.values.length - 1] >= columns[0]);
  const rows = current.sort(([a], [b]) => b - a).slice(0, HEAT_ROWS).map(([, own]) => own);
  const named = varyingFields(rows);
  const label = (own) => [own.name, ...named.map((field) => own[field]).filter((text) => text && text !== "wall_time")].join(" \u00b7 ");
  const cellsOf = (own, row) => {
    // Each row is compared with the level that it had at the left edge.
    const reference = stepsOf(own)[0]?.before ?? own.steps.at(-1)?.after ?? own.level;
    const link = seriesLink(own);
    return columns.flatMap((point, column) => {
      const value = valueAt(own, point);
      if (!isNumber(value)) return [];
      const change = changeOf(reference, value);
      const hover = [label(own), `${POINTS[point].short}, ${POINTS[point].time}`, `${quantity(value, own.unit)} (${percent(change)})`];
      return { x: column - 0.5, x2: column + 0.5, y: row - 0.5, y2: row + 0.5, fill: heatColour(change * (worseSign(own) || 1)), hover, link };
    });
  };
  const marks = rows.flatMap((own, y) => stepsOf(own).map((step) => ({ x: columns.indexOf(step.point), y, text: SIGNS[step.verdict] })));
  const layers = [
    { shape: "box", colour: "neutral", style: "spaced", points: rows.flatMap(cellsOf) },
    { shape: "text", colour: "ink", style: "outlined", points: marks },
  ];
  const axes = { height: rows.length * 20 + 44, x: { ...commitAxis(columns), range: [-0.5, columns.length - 0.5] }, y: rowAxis(rows.map(label)) };
  const scope = `${rows.length < current.length ? `the ${rows.length} that changed most, of ` : ""}${counted(current.length, "series", "series")}, newest ${counted(columns.length, "commit")}`;
  return [
    heading("Benchmarks by commit", scope),
    card(
      chart("A heat map of benchmarks by commit. The steps that it marks are listed below it.", layers, axes),
      faint(`${HEAT_RANGE * 100}% better`, el("span", { class: "heat-scale" }), `${HEAT_RANGE * 100}% worse`),
      faint("Each row is compared with its level at the left edge. \u25b2 marks a step for the worse, \u25bc one for the better, and ? one whose direction is not known."),
    ),
  ];
}

function rangesSection(matches) {
  const ranges = DATA.ranges.map((range) => ({ range, findings: matching(range.findings, matches) })).filter(({ findings }) => findings.length);
  if (!ranges.length) return null;
  const list = el("div");
  const rangeCard = ({ range, findings }) => {
    const own = el("div");
    const title = el("h3", {}, rangeText(range.text, range.base, range.head));
    return card(el("div", { class: "spread" }, title, el("span", { class: "faint" }, range.time)), own, paged(own, findings, (found) => findingDetails(found, false), 5));
  };
  return [heading("Steps in history", `${counted(ranges.length, "commit range")}, newest first`), list, paged(list, ranges, rangeCard, 5)];
}

function stoppedSection(state, matches) {
  const lastSeen = (point) => `${POINTS[point].short}, ${POINTS[point].time.slice(0, 10)}`;
  const machines = DATA.silent.machines.filter(([suite, machine]) => [machine, undefined].includes(state.machine) && [suite, undefined].includes(state.suite));
  const rows = DATA.silent.series.map(([n, last]) => ({ series: SERIES[n], last })).filter((row) => matches(row.series));
  if (!machines.length && !rows.length) return null;
  const columns = [...namingColumns(rows, (row) => row.series), { title: "last value at", cell: (row) => lastSeen(row.last) }];
  return [
    heading("Stopped reporting"),
    card(
      machines.map(([suite, machine, last]) => el("p", {}, badge("missing"), ` ${machineName(machine)} has not run ${suite ?? "its suite"} since ${lastSeen(last)}.`)),
      rows.length > 0 && table(columns, rows, { pageSize: 10 }),
    ),
  ];
}

function overviewView(state) {
  const matches = filterOf(state);
  const shown = SERIES.filter(matches);
  if (!shown.length && SERIES.length) return nothingMatches();
  const proposal = DATA.proposal;
  const proposalTitle = proposal && heading("Proposed change", rangeText(proposal.short, proposal.base, proposal.commit));
  return [
    DATA.scope.length > 0 && faint("This report has only the runs of ", el("code", {}, DATA.scope.join(" ")), "."),
    !DATA.main.length && card(el("p", {}, "There is no history, because no run is from the main branch. Ingest main-branch results with --run-mode cbuild.")),
    checksSection(heading("Main branch", "the latest commit on each machine"), DATA.main, state, matches),
    proposal && checksSection(proposalTitle, [proposal], state, matches),
    stoppedSection(state, matches),
    heatMap(shown),
    rangesSection(matches),
  ];
}
