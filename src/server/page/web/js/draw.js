// Boxes, with their labels, keypoints, masks and corners, on a canvas.

import { answers } from "./format.js";

const colours = [
  "#35e0b8",
  "#62b6ff",
  "#c79bff",
  "#b5e853",
  "#ff9a76",
  "#5ee1f0",
  "#ffe066",
  "#9fb0ff",
];

// Sizes the canvas for the screen, and gives its cleared context in CSS pixels.
export function clearCanvas(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((length) =>
    Math.round(length * devicePixelRatio),
  );
  if (canvas.width !== width || canvas.height !== height) {
    Object.assign(canvas, { width, height });
  }
  const context = canvas.getContext("2d");
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, canvas.clientWidth + 1, canvas.clientHeight + 1);
  return context;
}

function drawLabel(context, text, left, top, area) {
  const height = area.width < 520 ? 15 : 19;
  context.font = `600 ${height - 7}px Inter, system-ui, sans-serif`;
  context.textBaseline = "middle";
  const width = context.measureText(text).width + 10;
  const x = Math.max(Math.min(left - 1, area.width - width), 0);
  const y = Math.max(top - height - 2, 0);
  context.beginPath();
  context.roundRect(x, y, width, height, 4);
  context.fill();
  context.fillStyle = "#06130f";
  context.fillText(text, x + 5, y + height / 2 + 0.5);
}

// Pairs of COCO's 17 points of a person.
// biome-ignore format: a line for each pair would fill the screen.
const limbs = [
  [0, 1], [0, 2], [1, 3], [2, 4], [3, 5], [4, 6], [5, 6], [5, 7], [7, 9], [6, 8], [8, 10],
  [5, 11], [6, 12], [11, 12], [11, 13], [13, 15], [12, 14], [14, 16],
];
const leastDrawnScore = 0.5;

function drawKeypoints(context, keypoints, scales) {
  const points = keypoints.map(
    ([x, y, score]) => score >= leastDrawnScore && [x * scales[0], y * scales[1]],
  );
  context.beginPath();
  for (const [from, to] of points.length === 17 ? limbs : []) {
    if (points[from] && points[to]) {
      context.moveTo(...points[from]);
      context.lineTo(...points[to]);
    }
  }
  context.stroke();
  for (const point of points.filter(Boolean)) {
    context.beginPath();
    context.arc(...point, context.lineWidth + 1, 0, 2 * Math.PI);
    context.fill();
  }
}

// The lengths of the runs in COCO's compressed form of a mask.
function runsOf(counts) {
  const runs = [];
  for (const digits of counts.match(/[P-o]*[0-O]/g)) {
    const parts = [...digits].map((digit) => (digit.charCodeAt(0) - 48) % 32);
    const value = parts.reduceRight((sum, part) => sum * 32 + part);
    const sign = parts.at(-1) >= 16 ? 32 ** parts.length : 0;
    runs.push(value - sign + (runs.length > 2 ? runs.at(-2) : 0));
  }
  return runs;
}

// A result is drawn again for each frame until the next one comes.
const maskPaths = new WeakMap();

function pathOf({ size: [height], counts }) {
  const path = new Path2D();
  let pixel = 0;
  for (const [index, length] of runsOf(counts).entries()) {
    const end = pixel + length;
    while (index % 2 === 1 && pixel < end) {
      const rows = Math.min(end - pixel, height - (pixel % height));
      path.rect(Math.floor(pixel / height), pixel % height, 1, rows);
      pixel += rows;
    }
    pixel = end;
  }
  return path;
}

function drawMask(context, mask, scales) {
  if (!maskPaths.has(mask)) {
    maskPaths.set(mask, pathOf(mask));
  }
  context.save();
  context.scale(...scales);
  context.globalAlpha = 0.4;
  context.fill(maskPaths.get(mask));
  context.restore();
}

// `area` is the size at which the result's picture is shown, from the context's origin.
export function drawBoxes(context, result, area, withLabels = true) {
  const scales = [area.width / result.width, area.height / result.height];
  context.lineWidth = withLabels ? 2 : 1.5;
  for (const detection of result.detections) {
    const { box, corners, mask, label, track, class: kind } = detection;
    const [left, top, right, bottom] = box.map((edge, index) => edge * scales[index % 2]);
    context.strokeStyle = context.fillStyle = colours[(track ?? kind) % colours.length];
    context.beginPath();
    for (const [x, y] of corners ?? []) {
      context.lineTo(x * scales[0], y * scales[1]);
    }
    if (!corners) {
      context.roundRect(left, top, right - left, bottom - top, 3);
    }
    context.closePath();
    context.stroke();
    if (mask) {
      drawMask(context, mask, scales);
    }
    drawKeypoints(context, detection.keypoints ?? [], scales);
    if (withLabels) {
      const name = track ? `${label} ${track}` : label;
      drawLabel(context, [name, ...answers(detection)].join(" · "), left, top, area);
    }
  }
}

// A source's zones and lines, thinly, as on a thumbnail.
export function drawRules(context, { zones, lines }, area) {
  const trace = (points) => {
    context.beginPath();
    for (const [x, y] of points) {
      context.lineTo(x * area.width, y * area.height);
    }
    context.closePath();
    context.stroke();
  };
  context.lineWidth = 1.5;
  context.strokeStyle = "#ffc043";
  context.fillStyle = "#ffc04324";
  for (const { points } of zones) {
    trace(points);
    context.fill();
  }
  context.strokeStyle = "#ff70b8";
  for (const { from, to } of lines) {
    trace([from, to]);
  }
}

export function decodePicture(jpeg) {
  return createImageBitmap(new Blob([jpeg], { type: "image/jpeg" }));
}
