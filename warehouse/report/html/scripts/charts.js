// Plotly, in the page's colours. Charts are drawn once their elements are in the document.
const waitingCharts = [];
const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "x", "star", "cross", "triangle-down"];
const SERIES_COLOURS = ["accent", "warn", "good", "other", "bad", "faint"];
const isNarrow = () => innerWidth <= 640;

/** Plotly reads some HTML in its labels. */
const chartText = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const hoverLines = (...lines) => lines.filter(Boolean).map((line) => chartText(clipped(line, 90))).join("<br>");

function colour(name, opacity = 1) {
  const probe = document.body.appendChild(el("span", { style: `color: var(--${name})` }));
  const [red, green, blue] = getComputedStyle(probe).color.match(/[\d.]+/g);
  probe.remove();
  return `rgba(${red},${green},${blue},${opacity})`;
}

function chart(description, traces, { height = 360, xaxis, yaxis, onClick, ...layout }) {
  const node = el("div", { role: "img", "aria-label": description, style: `height: ${height}px` });
  const axis = (own) => ({ gridcolor: colour("line"), linecolor: colour("line"), zeroline: false, automargin: true, ...own });
  const whole = {
    height,
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: colour("faint") },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    margin: { t: 10, r: 10, b: 40, l: 50 },
    legend: { orientation: "h", y: 1.01, yanchor: "bottom", x: 0 },
    hovermode: "closest",
    hoverlabel: { bgcolor: colour("card"), bordercolor: colour("line"), font: { color: colour("ink") }, align: "left" },
    // On a phone a drag must scroll the page.
    dragmode: isNarrow() ? false : "zoom",
    xaxis: axis(xaxis),
    yaxis: axis(yaxis),
    ...layout,
  };
  waitingCharts.push(async () => {
    if (!node.isConnected) return;
    await Plotly.newPlot(node, traces, whole, { displayModeBar: false, responsive: true, showTips: false });
    if (onClick) node.on("plotly_click", (event) => onClick(event.points[0]));
  });
  return node;
}

let chartTimer;
/** After a pause, so that typing in the search box does not wait for them. */
function drawCharts() {
  clearTimeout(chartTimer);
  chartTimer = setTimeout(async () => {
    await Promise.all(waitingCharts.splice(0).map((draw) => draw()));
    document.body.dataset.drawn = "true";
  }, 60);
}

function clearCharts() {
  delete document.body.dataset.drawn;
  waitingCharts.length = 0;
  document.querySelectorAll(".js-plotly-plot").forEach((node) => Plotly.purge(node));
}

/** Ticks for an axis whose positions are places in a list of the main branch's points. */
function commitTicks(points) {
  const every = Math.ceil(points.length / (isNarrow() ? 2 : 8));
  const tickvals = points.map((_, n) => n).filter((n) => (points.length - 1 - n) % every === 0);
  const ticktext = tickvals.map((n) => `${POINTS[points[n]].time.slice(0, 10)}<br>${chartText(POINTS[points[n]].short.slice(0, 7))}`);
  return { tickvals, ticktext, tickangle: 0, showgrid: false };
}
