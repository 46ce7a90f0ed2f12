// Charts in SVG, with a legend, hover text, links and zooming.
//
// A chart is a list of layers, drawn in order. A layer has `points` and a `colour` from page.css.
// It may have a `shape` from SHAPES, a `symbol` from SYMBOLS with its `size`, a `style` that is a
// class in page.css, and a `name` for the legend. A point has `x` and `y`. It may have `hover`,
// a list of lines of text, a `link`, and its own `colour` and `symbol`.
const HOVER_DISTANCE = 20;
const SHORTEST_DRAG = 12;
const TEXT_MEASURER = Object.assign(el("canvas").getContext("2d"), { font: "12px system-ui, sans-serif" });
const textWidth = (lines) => Math.max(0, ...lines.map((line) => TEXT_MEASURER.measureText(line).width));

// Each is a path in a square from -1 to 1.
const SYMBOLS = {
  circle: "M-1,0a1,1 0 1 0 2,0a1,1 0 1 0-2,0",
  square: "M-.9,-.9h1.8v1.8h-1.8z",
  diamond: "M0,-1.3L1.3,0L0,1.3L-1.3,0z",
  up: "M0,-1.1L1.2,.9H-1.2z",
  cross: "M-1,-.6L-.6,-1L0,-.4L.6,-1L1,-.6L.4,0L1,.6L.6,1L0,.4L-.6,1L-1,.6L-.4,0z",
  down: "M0,1.1L1.2,-.9H-1.2z",
  plus: "M-1.2,-.4h.8v-.8h.8v.8h.8v.8h-.8v.8h-.8v-.8h-.8z",
};

// Each draws points that have been placed at the pixel `px`, `py`. A box reaches to `px2`, `py2`.
const SHAPES = {
  line: (points) => svg("path", { class: "line", d: pathThrough(points) }),
  band: (points) => svg("path", { class: "band", d: pathThrough(points) }),
  rule: (points) => points.map(({ px, py }) => svg("line", { class: "line", x1: px, x2: px, y1: py, y2: "100%" })),
  text: (points) => points.map(({ px, py, text }) => svg("text", { x: px, y: py }, text)),
  box: (points) => points.map(({ px, py, px2, py2, fill }) => svg("rect", { class: "box", x: px, y: py, width: px2 - px, height: py2 - py, style: fill && `fill: ${fill}` })),
};
const isPlaced = (point) => isNumber(point?.px) && isNumber(point.py);
const pathThrough = (points) => points.map((point, n) => (isPlaced(point) ? `${isPlaced(points[n - 1]) ? "L" : "M"}${point.px},${point.py}` : "")).join("");

function drawLayer({ name, colour, shape, symbol, size = 8, style }, points) {
  const marker = (point) =>
    svg("path", { class: "marker", d: SYMBOLS[point.symbol ?? symbol], transform: `translate(${point.px},${point.py}) scale(${size / 2})`, style: point.colour && `color: var(--${point.colour})` });
  return svg("g", { class: style, style: `color: var(--${colour})`, "data-layer": name }, shape && SHAPES[shape](points), symbol && points.filter(isPlaced).map(marker));
}

function legendButton(layer, onToggle) {
  const corners = { band: [[0, 2], [22, 2], [22, 12], [0, 12]], line: [[0, 7], [22, 7]] }[layer.shape] ?? [];
  const outline = corners.length > 0 && drawLayer({ ...layer, symbol: null }, corners.map(([px, py]) => ({ px, py })));
  const marker = layer.symbol && drawLayer({ ...layer, shape: null, size: 9 }, [{ ...layer.points[0], px: 11, py: 7 }]);
  const toggle = () => {
    layer.hidden = !layer.hidden;
    button.ariaPressed = !layer.hidden;
    onToggle();
  };
  const button = el("button", { type: "button", "aria-pressed": "true", onclick: toggle }, svg("svg", { width: 22, height: 14, "aria-hidden": "true" }, outline, marker), clipped(layer.name, 60));
  return button;
}

/** Draws axes and layers at a size. Returns the nodes, the plot area, the scales and the placed points. */
function drawPlot(layers, { x, y }, zoom, width, height) {
  const points = layers.flatMap((layer) => layer.points);
  const scales = { x: fitAxis(x, points.map((point) => point.x), zoom.x), y: fitAxis(y, points.map((point) => point.y), zoom.y) };
  const areaHeight = height - (x.title ? 50 : 44);
  const yTicks = scales.y.ticks(areaHeight / 50);
  const left = textWidth(yTicks.flatMap((tick) => tick.lines)) + (y.title ? 30 : 10);
  const areaWidth = Math.max(width - left - 2, 1);
  const toX = (value) => scales.x.fractionOf(value) * areaWidth;
  // A point that has no `y` is at the top of the plot.
  const toY = (value) => (value === undefined ? 8 : (1 - scales.y.fractionOf(value)) * areaHeight);
  const placed = layers.map((layer) => layer.points.map((point) => ({ ...point, px: toX(point.x), py: toY(point.y), px2: toX(point.x2), py2: toY(point.y2) })));
  const xTicks = scales.x.ticks(areaWidth / 115);
  const xLabel = ({ value, lines }) => {
    const half = textWidth(lines) / 2;
    return lines.map((line, n) => svg("text", { class: "x-tick", x: Math.min(toX(value), areaWidth - half), y: areaHeight + 14 + n * 15 }, line));
  };
  const grid = [
    !x.ticks && xTicks.map(({ value }) => svg("line", { class: "grid", x1: toX(value), x2: toX(value), y2: areaHeight })),
    !y.ticks && yTicks.map(({ value }) => svg("line", { class: y.zero && value === 0 ? "grid zero" : "grid", y1: toY(value), y2: toY(value), x2: areaWidth })),
  ];
  const area = svg("rect", { class: "area", width: areaWidth, height: areaHeight });
  const nodes = svg(
    "g",
    { transform: `translate(${left},6)` },
    area,
    // An inner <svg> clips what is outside a zoomed range.
    svg("svg", { width: areaWidth, height: areaHeight }, grid, layers.map((layer, n) => drawLayer(layer, placed[n]))),
    xTicks.map(xLabel),
    yTicks.map(({ value, lines }) => svg("text", { class: "y-tick", x: -6, y: toY(value) }, lines)),
    x.title && svg("text", { x: areaWidth / 2, y: areaHeight + 35 }, x.title),
    y.title && svg("text", { transform: `translate(${8 - left},${areaHeight / 2}) rotate(-90)` }, clipped(y.title, 50)),
  );
  const isVisible = ({ px, py }) => px > -1 && px < areaWidth + 1 && py > -1 && py < areaHeight + 1;
  return { nodes, area, scales, areaWidth, areaHeight, points: placed.flat().filter((point) => point.hover && isVisible(point)) };
}

/** Finds the box under a pixel, or else the nearest point within reach of it. */
function pointAt(points, [x, y]) {
  const distance = ({ px, py, px2, py2 }) => {
    if (!isNumber(px2)) return Math.hypot(px - x, py - y);
    return x >= px && x <= px2 && y >= py && y <= py2 ? 0 : Infinity;
  };
  return points.filter((point) => distance(point) <= HOVER_DISTANCE).sort((a, b) => distance(a) - distance(b))[0];
}

/** Builds a chart, which is drawn whenever its width changes. An axis with a fixed range does not zoom. */
function chart(description, allLayers, { height = 360, x = {}, y = {} }) {
  const layers = allLayers.filter((layer) => layer && layer.points.length);
  const image = svg("svg", { width: "100%", height, role: "img", "aria-label": description });
  const tip = el("div", { class: "tip", role: "tooltip", hidden: true });
  const selection = svg("rect", { class: "selection" });
  const ring = svg("circle", { class: "ring" });
  const reset = el("button", { type: "button", class: "reset", hidden: true, onclick: () => zoomTo({}) }, "Reset zoom");
  const holder = el("div", { class: "plot" }, image, tip, reset);
  let [plot, zoom, dragStart] = [null, {}, null];

  function draw() {
    if (!holder.clientWidth) return;
    plot = drawPlot(layers.filter((layer) => !layer.hidden), { x, y }, zoom, holder.clientWidth, height);
    image.replaceChildren(plot.nodes);
    showTip(null);
  }

  function zoomTo(ranges) {
    zoom = ranges;
    reset.hidden = !zoom.x && !zoom.y;
    draw();
  }

  function showTip(point, event) {
    tip.hidden = !point;
    image.style.cursor = point?.link ? "pointer" : "";
    ring.remove();
    if (!point) return;
    if (!isNumber(point.px2)) plot.nodes.append(filled(ring, { cx: point.px, cy: point.py, r: 8 }));
    tip.textContent = point.hover.filter(Boolean).map((line) => clipped(line, 90)).join("\n");
    const frame = holder.getBoundingClientRect();
    tip.style.left = `${Math.max(0, Math.min(event.clientX - frame.left + 14, frame.width - tip.offsetWidth))}px`;
    tip.style.top = `${event.clientY - frame.top - tip.offsetHeight - 12}px`;
  }

  function pixelOf(event) {
    const area = plot.area.getBoundingClientRect();
    return [event.clientX - area.left, event.clientY - area.top];
  }

  /** Returns the pixel ranges that a drag selects. A horizontal drag selects no `y`, and a vertical one no `x`. */
  function selected(event) {
    if (!dragStart) return null;
    const inside = ([px, py]) => [x.range ? 0 : Math.max(0, Math.min(px, plot.areaWidth)), y.range ? 0 : Math.max(0, Math.min(py, plot.areaHeight))];
    const [start, end] = [dragStart, pixelOf(event)].map(inside);
    const [across, down] = [0, 1].map((n) => Math.abs(end[n] - start[n]) >= SHORTEST_DRAG && [Math.min(start[n], end[n]), Math.max(start[n], end[n])]);
    return across || down ? { x: across, y: down } : null;
  }

  function onMove(event) {
    if (!event.buttons) dragStart = null;
    const ranges = selected(event);
    showTip(ranges ? null : pointAt(plot.points, pixelOf(event)), event);
    if (!ranges) return selection.remove();
    const [[left, right], [top, bottom]] = [ranges.x || [0, plot.areaWidth], ranges.y || [0, plot.areaHeight]];
    plot.nodes.append(filled(selection, { x: left, y: top, width: right - left, height: bottom - top }));
  }

  function onDown(event) {
    // On a touch screen a drag must scroll the page.
    if (event.pointerType === "touch" || event.button !== 0) return;
    dragStart = pixelOf(event);
    image.setPointerCapture(event.pointerId);
  }

  function onClick(event) {
    const ranges = selected(event);
    dragStart = null;
    if (ranges) {
      const xRange = ranges.x ? ranges.x.map((px) => plot.scales.x.valueAt(px / plot.areaWidth)) : zoom.x;
      const yRange = ranges.y ? ranges.y.map((py) => plot.scales.y.valueAt(1 - py / plot.areaHeight)).reverse() : zoom.y;
      return zoomTo({ x: xRange, y: yRange });
    }
    const point = pointAt(plot.points, pixelOf(event));
    if (point?.link) location.hash = point.link;
    else showTip(point, event);
  }

  filled(image, { onpointerdown: onDown, onpointermove: onMove, onpointerleave: () => showTip(null), onclick: onClick, ondblclick: () => zoomTo({}) });
  new ResizeObserver(draw).observe(holder);
  return el("div", { class: "chart" }, el("div", { class: "legend" }, layers.filter((layer) => layer.name).map((layer) => legendButton(layer, draw))), holder);
}
