// The Ops tab: the roofline, and the time of each model's layers.
const OPS = (DATA.ops ?? []).map((op) => ({ ...op, text: [op.benchmark, op.op, op.machine, op.dtype].join("\n").toLowerCase() }));
const MOST_ROOFS = 6;
const MACHINE_COLOURS = ["accent", "warn", "good", "other", "bad", "faint"];

/** Returns a line for each machine and data type: the most FLOP/s that its peaks allow at each intensity. */
function roofLayers(ops, colourOf) {
  const [low, high] = [Math.min, Math.max].map((pick) => pick(...ops.map((op) => op.intensity)));
  const known = ops.filter((op) => op.peak_flops_per_s && op.peak_bytes_per_s);
  const roofs = [...Map.groupBy(known, (op) => `${machineName(op.machine)}, ${op.dtype} roof`)].slice(0, MOST_ROOFS);
  return roofs.map(([name, [op]]) => {
    const ridge = op.peak_flops_per_s / op.peak_bytes_per_s;
    const points = [Math.min(low, ridge) / 2, ridge, Math.max(high, ridge) * 2].map((x) => ({ x, y: Math.min(x, ridge) * op.peak_bytes_per_s, hover: [name] }));
    return { name, shape: "line", colour: colourOf(op.machine), style: op.dtype !== "float32" && "dashed", points };
  });
}

function rooflineChart(ops) {
  const machines = [...new Set(OPS.map((op) => op.machine))].sort();
  const oneFor = (machine, choices) => choices[machines.indexOf(machine) % choices.length];
  const colourOf = (machine) => oneFor(machine, MACHINE_COLOURS);
  const point = (op) => ({
    x: op.intensity,
    y: op.flops_per_s,
    hover: [op.benchmark, `${op.op} on ${machineName(op.machine)}`, `${quantity(op.flops_per_s, "FLOP/s")} at ${op.intensity.toPrecision(3)} FLOP/B`],
  });
  const layer = ([machine, own]) => ({ name: machineName(machine), symbol: oneFor(machine, Object.keys(SYMBOLS)), size: 7, colour: colourOf(machine), style: "translucent", points: own.map(point) });
  const layers = [...Map.groupBy(ops, (op) => op.machine)].map(layer);
  const label = (value) => {
    const { divisor, name } = prefixFor([value], "");
    return tickNumber(value / divisor) + name;
  };
  const axes = { height: 440, x: { log: true, title: "arithmetic intensity (FLOP/B)" }, y: { log: true, title: "FLOP/s", label } };
  return card(chart("Achieved FLOP/s against arithmetic intensity. The table has the same numbers.", [...layers, ...roofLayers(ops, colourOf)], axes));
}

function modelCard(model, own) {
  const layers = own.layers.map(([name, op, algorithm, seconds]) => ({ name, op, algorithm, seconds }));
  const byOp = [...Map.groupBy(layers, (layer) => layer.op)].map(([op, same]) => [op, same.reduce((sum, layer) => sum + layer.seconds, 0)]);
  byOp.sort(([, a], [, b]) => b - a);
  const { divisor, name } = prefixFor([own.sequential], "s");
  const share = (seconds) => `${((100 * seconds) / own.sequential).toFixed(1)}%`;
  const bars = [
    { shape: "box", colour: "accent", points: byOp.map(([, seconds], row) => ({ x: 0, x2: seconds, y: row - 0.4, y2: row + 0.4 })) },
    { shape: "text", colour: "ink", style: "after", points: byOp.map(([, x], y) => ({ x, y, text: share(x) })) },
  ];
  // The range leaves room for the text after the longest bar.
  const x = { title: name, divisor, range: [0, byOp[0]?.[1] * (isNarrow() ? 1.4 : 1.08) || 1] };
  const columns = [
    { title: "layer", kind: "wraps", cell: (layer) => layer.name },
    { title: "op", cell: (layer) => layer.op },
    { title: "algorithm", kind: "wide-only", cell: (layer) => layer.algorithm },
    { title: "time", kind: "number", cell: (layer) => quantity(layer.seconds, "s") },
    { title: "share", kind: "number", cell: (layer) => share(layer.seconds) },
  ];
  const [sequential, critical] = scaled([own.sequential, own.critical], "s");
  const gaps = [badge("missing"), `${counted(own.unmatched.length, "layer")} not measured, so the bounds are too low`];
  return card(
    el("div", { class: "spread" }, el("h3", {}, `${model.name} on ${machineName(own.machine)}`), `${sequential} in sequence, ${critical} along the critical path`),
    byOp.length > 0 && chart("The model's time by kind of operation.", bars, { height: byOp.length * 26 + 50, x, y: rowAxis(byOp.map(([op]) => op)) }),
    collapsible(`${counted(layers.length, "layer")}, costliest first`, () => table(columns, layers, { pageSize: 15 })),
    own.unmatched.length > 0 && collapsible(gaps, () => el("p", {}, own.unmatched.join(", "))),
  );
}

function opsView(state) {
  const ops = OPS.filter(filterOf(state));
  const drawn = ops.filter((op) => op.intensity > 0 && op.flops_per_s > 0);
  const text = (title, kind) => ({ title, kind, cell: (op) => el("span", { title: op[title] }, clipped(op[title] ?? "", 70)), sort: (op) => op[title] });
  const number = (title, field, format) => ({ title, kind: "number", cell: (op) => (isNumber(op[field]) ? format(op[field]) : "unknown"), sort: (op) => op[field] });
  const columns = [
    text("benchmark", "wraps"),
    text("op"),
    text("dtype", "wide-only"),
    text("machine"),
    number("time", "seconds", (value) => quantity(value, "s")),
    number("achieved", "flops_per_s", (value) => quantity(value, "FLOP/s")),
    number("FLOP/B", "intensity", (value) => value.toFixed(2)),
    number("of the roof", "share_of_roof", (value) => `${(100 * value).toFixed(0)}%`),
    text("limit", "wide-only"),
  ];
  const models = DATA.models.flatMap((model) => model.machines.filter((own) => !state.machine || own.machine === state.machine).map((own) => modelCard(model, own)));
  return [
    heading("Operations", counted(ops.length, "benchmark")),
    drawn.length > 0 && rooflineChart(drawn),
    ops.length ? card(table(columns, ops, { order: "-achieved", pageSize: 15 })) : nothingMatches(),
    models.length > 0 && [heading("Models", "lower bounds on each model's time, from the times of its layers"), models],
    terminalCard(command("query", "roofline", state.machine && `machine=${state.machine}`)),
  ];
}
