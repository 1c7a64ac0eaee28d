// Zones and lines as they look over the picture. Points come as fractions, and `size` in pixels.

import { html, svg } from "../dom.js";
import { inward } from "./geometry.js";

function pixels(points, size) {
  return points.map(([x, y]) => [x * size.width, y * size.height]);
}

function arrow(from, to) {
  const [x, y] = inward(from, to);
  const middle = [(from[0] + to[0]) / 2, (from[1] + to[1]) / 2];
  const at = (along, across = 0) => [
    middle[0] + along * x - across * y,
    middle[1] + along * y + across * x,
  ];
  const [textX, textY] = at(42);
  return [
    svg("path", { class: "arrow", d: `M${at(0)}L${at(28)}M${at(20, 7)}L${at(28)}L${at(20, -7)}` }),
    svg("text", { x: textX, y: textY }, "in"),
  ];
}

// On the ground's first two sides, which are those that `metres` measures.
function sideLengths(corners, metres = []) {
  return corners.slice(1, 3).map(([x, y], index) => {
    const [fromX, fromY] = corners[index];
    const text = metres[index] > 0 ? `${metres[index]} m` : `Side ${index + 1}`;
    return svg("text", { x: (x + fromX) / 2, y: (y + fromY) / 2 }, text);
  });
}

export function outline({ kind, points, keys }, size, state) {
  const corners = pixels(points, size);
  const path = (tag, name) => svg(tag, { class: name, points: corners.join(" ") });
  const parts =
    kind === "lines"
      ? [
          path("polyline", "reach"),
          path("polyline", "edge"),
          corners.length === 2 && arrow(...corners),
        ]
      : [path("polygon", "edge"), kind === "ground" && sideLengths(corners, keys?.metres)];
  return svg("g", { class: `shape ${kind} ${state}` }, parts);
}

export function place(element, [x, y]) {
  element.style.left = `${100 * x}%`;
  element.style.top = `${100 * y}%`;
  return element;
}

// It hangs from the lowest corner, clear of the boxes' labels, and stays inside the picture.
export function caption({ kind, name, points }, counts) {
  const [x, y] = points.reduce((best, point) => (point[1] > best[1] ? point : best));
  const element = html(
    `span.caption.${kind}`,
    html("b", name || (kind === "ground" ? "Ground" : "Ignored")),
    counts && html("span", counts),
  );
  element.style.translate = `${-100 * x}% ${y > 0.85 ? "calc(-100% - 12px)" : "10px"}`;
  return place(element, [x, y]);
}

// Lifts each caption above any earlier one that it would cover.
export function spread(captions) {
  const taken = [];
  const lifts = captions.map((element) => {
    const box = element.getBoundingClientRect();
    const covers = (other) =>
      box.left < other.right && other.left < box.right && Math.abs(box.y - other.y) < box.height;
    const start = box.y;
    while (taken.some(covers)) {
      box.y -= box.height + 2;
    }
    taken.push(box);
    return box.y - start;
  });
  for (const [index, element] of captions.entries()) {
    element.style.marginTop = `${lifts[index]}px`;
  }
}

export function countsText(counts) {
  if (!counts) {
    return "";
  }
  return "occupancy" in counts
    ? `${counts.occupancy} inside`
    : `${counts.in} in · ${counts.out} out`;
}
