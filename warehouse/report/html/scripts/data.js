// Unpacks the columns that series.py wrote into one object for each series. A "point" is a commit
// of the main branch, as an index into POINTS. A series' axis lists the points that its suite ran at.
function unpack(text, ArrayType = Float32Array) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let n = 0; n < binary.length; n++) bytes[n] = binary.charCodeAt(n);
  return new ArrayType(bytes.buffer);
}

function loadSeries(columns) {
  const [values, samples, levels] = [columns.values, columns.samples, columns.level].map((text) => unpack(text));
  const [changes, noises, thresholds, proposed] = [columns.change, columns.noise, columns.notable, columns.proposed_change].map((text) => unpack(text));
  let valuesUsed = 0;
  let samplesUsed = 0;
  const all = columns.name.map((number, n) => {
    const name = columns.names[number];
    const kind = columns.kinds[columns.kind[n]];
    const qualifiers = kind.qualifiers.join(", ");
    return {
      ...kind,
      name,
      qualifiers,
      axis: columns.axes[kind.axis] ?? { points: [], markers: [] },
      start: columns.start[n],
      values: values.subarray(valuesUsed, (valuesUsed += columns.length[n])),
      samples: samples.subarray(samplesUsed, (samplesUsed += columns.sample_count[n])),
      level: levels[n],
      verdict: columns.verdict[n],
      change: changes[n],
      noise: noises[n],
      threshold: thresholds[n],
      proposed: columns.proposed[n],
      proposedChange: proposed[n],
      reason: columns.reason[n],
      steps: (columns.steps[n] ?? []).map(([point, before, after, change, verdict]) => ({ point, before, after, change, verdict })),
      otherRuns: [],
      text: [name, kind.metric, kind.machine, kind.suite, qualifiers].join("\n").toLowerCase(),
    };
  });
  const [owners, runs] = [columns.aside.series, columns.aside.run].map((text) => unpack(text, Int32Array));
  unpack(columns.aside.values).forEach((value, n) => all[owners[n]].otherRuns.push({ ...DATA.others[runs[n]], value }));
  return all;
}

const SERIES = DATA.series ? loadSeries(DATA.series) : [];
const POINTS = (DATA.points ?? []).map(([commit, short, time]) => ({ commit, short, time }));
const pointsOf = (series) => series.axis.points.slice(series.start, series.start + series.values.length);
const latestOf = (series) => (series.verdict === "failed" ? undefined : (series.values.at(-1) ?? series.otherRuns[0]?.value));
const worseSign = (series) => ({ lower: 1, higher: -1 })[series.better] ?? 0;
const distinct = (values) => [...new Set(values)].filter((value) => value !== null).sort();

/** Counts the items of a sorted list that are below a value. */
function countBelow(sorted, value) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

function valueAt(series, point) {
  const column = countBelow(series.axis.points, point);
  return series.axis.points[column] === point ? series.values[column - series.start] : undefined;
}
