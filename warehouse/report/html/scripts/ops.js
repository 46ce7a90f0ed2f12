const OPS = (DATA.ops ?? []).map((op) => ({ ...op, text: [op.benchmark, op.op, op.machine, op.dtype].join("\n").toLowerCase() }));
const MOST_ROOFS = 6;

function roofTraces(ops, shadeOf) {
  const [low, high] = [Math.min, Math.max].map((pick) => pick(...ops.map((op) => op.intensity)));
  const known = ops.filter((op) => op.peak_flops_per_s && op.peak_bytes_per_s);
  const roofs = [...Map.groupBy(known, (op) => `${machineName(op.machine)}, ${op.dtype} roof`)].slice(0, MOST_ROOFS);
  return roofs.map(([name, [op]]) => {
    const ridge = op.peak_flops_per_s / op.peak_bytes_per_s;
    const x = [Math.min(low, ridge) / 2, ridge, Math.max(high, ridge) * 2];
    const line = { color: shadeOf(op.machine, 1), width: 1.5, dash: op.dtype === "float32" ? "solid" : "dash" };
    return { name: chartText(name), mode: "lines", x, y: x.map((at) => Math.min(at, ridge) * op.peak_bytes_per_s), line, hoverinfo: "name", hoverlabel: { namelength: -1 } };
  });
}

function rooflineChart(ops) {
  const machines = [...new Set(OPS.map((op) => op.machine))].sort();
  const shadeOf = (machine, opacity) => colour(SERIES_COLOURS[machines.indexOf(machine) % SERIES_COLOURS.length], opacity);
  const traces = [...Map.groupBy(ops, (op) => op.machine)].map(([machine, own]) => ({
    name: chartText(machineName(machine)),
    mode: "markers",
    x: own.map((op) => op.intensity),
    y: own.map((op) => op.flops_per_s),
    text: own.map((op) => hoverLines(op.benchmark, `${op.op} on ${machineName(machine)}`, `${quantity(op.flops_per_s, "FLOP/s")} at ${op.intensity.toPrecision(3)} FLOP/B`)),
    hoverinfo: "text",
    marker: { symbol: SYMBOLS[machines.indexOf(machine) % SYMBOLS.length], size: 7, color: shadeOf(machine, 0.6) },
  }));
  const layout = {
    height: 460,
    showlegend: true,
    xaxis: { type: "log", title: { text: "arithmetic intensity (FLOP/B)" }, dtick: 1 },
    yaxis: { type: "log", title: { text: "FLOP/s" }, exponentformat: "SI", dtick: 1 },
  };
  return card(chart("Achieved FLOP/s against arithmetic intensity. The table has the same numbers.", [...traces, ...roofTraces(ops, shadeOf)], layout));
}

function modelCard(model, own) {
  const layers = own.layers.map(([name, op, algorithm, seconds]) => ({ name, op, algorithm, seconds }));
  const byOp = [...Map.groupBy(layers, (layer) => layer.op)].map(([op, same]) => [op, same.reduce((sum, layer) => sum + layer.seconds, 0)]);
  byOp.sort(([, a], [, b]) => a - b);
  const { divisor, name } = prefixFor([own.sequential], "s");
  const share = (seconds) => `${((100 * seconds) / own.sequential).toFixed(1)}%`;
  const bars = {
    type: "bar",
    orientation: "h",
    y: byOp.map(([op]) => `${chartText(op)} `),
    x: byOp.map(([, seconds]) => seconds / divisor),
    text: byOp.map(([, seconds]) => share(seconds)),
    hoverinfo: "none",
    marker: { color: colour("accent") },
  };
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
    chart("The model's time by kind of operation.", [bars], { height: byOp.length * 26 + 60, dragmode: false, xaxis: { title: { text: name } } }),
    unfolding(`${counted(layers.length, "layer")}, costliest first`, () => table(columns, layers, { pageSize: 15 })),
    own.unmatched.length > 0 && unfolding(gaps, () => el("p", {}, own.unmatched.join(", "))),
  );
}

function opsView(state) {
  const ops = OPS.filter(filterOf(state));
  const drawn = ops.filter((op) => op.intensity > 0 && op.flops_per_s > 0);
  const text = (title, kind) => ({ title, kind, cell: (op) => el("span", { title: op[title] }, clipped(op[title] ?? "", 70)), sort: (op) => op[title] });
  const number = (title, field, spelt) => ({ title, kind: "number", cell: (op) => (isNumber(op[field]) ? spelt(op[field]) : "unknown"), sort: (op) => op[field] });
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
    models.length > 0 && [heading("Models", "the least time that each can take, from its layers"), models],
    terminalCard(command("query", "roofline", state.machine && `machine=${state.machine}`)),
  ];
}
