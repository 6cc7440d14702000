import { html, svg } from "./dom.js";
import { span } from "./history.js";

const width = 600, height = 100;
// Samples further apart than this are not joined, since nothing is known of the time between.
const gap = 5000;

function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 4, 6, 10].find((step) => step * power >= value);
}

// chart draws one field of each line's points, which are those of History. Its scale reaches at least to floor.
export function chart({ title, field, format, floor, now, lines }) {
  const top = ceiling(Math.max(floor, ...lines.flatMap((line) => line.points.map((p) => p[field] ?? 0))));
  const path = (points) => points.map((p, i) => {
    if (p[field] === null) return "";
    const joined = i > 0 && points[i - 1][field] !== null && p.time - points[i - 1].time < gap;
    return `${joined ? "L" : "M"}${(width * (1 - (now - p.time) / span)).toFixed(1)} ${(height * (1 - p[field] / top)).toFixed(1)}h0`;
  }).join("");
  const latest = (line) => line.points.at(-1)?.[field] ?? null;

  return html("figure.chart", {},
    html("figcaption", {}, html("b", {}, title),
      lines.map((line) => html(`span.key.${line.color}`, {}, line.name, " ", latest(line) === null ? "–" : format(latest(line))))),
    html("div.scale", {}, [top, top / 2, 0].map((value) => html("span", {}, format(value)))),
    svg("svg", { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", role: "img", "aria-label": title },
      svg("path.grid", { d: [0, height / 2, height].map((y) => `M0 ${y}h${width}`).join("") }),
      lines.map((line) => svg(`path.line.${line.color}`, { d: path(line.points) }))),
    html("div.times", {}, html("span", {}, `${span / 60_000} min ago`), html("span", {}, "now")));
}
