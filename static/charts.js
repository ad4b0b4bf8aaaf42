// Draws each element with data-figure, which names a JSON script holding a figure of experiments/charts.py.

const COLOUR_KEYS = /color$|^family$/;

function draw(element) {
  const theme = getComputedStyle(document.documentElement);
  const themed = (key, value) => (COLOUR_KEYS.test(key) ? theme.getPropertyValue(value).trim() : value);
  const { data, layout } = JSON.parse(document.getElementById(element.dataset.figure).textContent, themed);
  return Plotly.react(element, data, layout, { displayModeBar: false, showSendToCloud: false, responsive: true });
}

for (const element of document.querySelectorAll("[data-figure]")) {
  await draw(element);
  element.on("plotly_click", ({ points }) => points[0].customdata && location.assign(points[0].customdata));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => draw(element));
  document.addEventListener("refreshed", () => draw(element)); // Its figure may be in a live region.
}
