// Where objects have stood, as colours over each camera's present picture.

import { address, causeOf, getJson, repeat, restartable } from "../api.js";
import { arrange, html, rendered, setText } from "../dom.js";
import { drawRules } from "../draw.js";
import { capital, duration } from "../format.js";
import { Thumbnails } from "../thumbnails.js";
import { cameraLink } from "../widgets.js";

const mostMaps = 6;
const interval = 20000;
const cellSize = 12; // Pixels of the canvas.

// From no time to the most. The legend in charts.css has the same colours.
const ramp = [
  [0, "#3b4cc000"],
  [0.15, "#3b6cf080"],
  [0.4, "#1fd1b5a8"],
  [0.7, "#ffe14dc8"],
  [1, "#ff3b30e0"],
];

function contextOf(width, height) {
  return new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
}

// Four bytes for each of 256 levels.
function makePalette() {
  const context = contextOf(256, 1);
  context.fillStyle = context.createLinearGradient(0, 0, 256, 0);
  for (const stop of ramp) {
    context.fillStyle.addColorStop(...stop);
  }
  context.fillRect(0, 0, 256, 1);
  return new Uint32Array(context.getImageData(0, 0, 256, 1).data.buffer);
}

function secondsOf({ columns, rows, labels }, wanted) {
  const grids = Object.entries(labels).filter(([label]) => !wanted || label === wanted);
  return Array.from({ length: columns * rows }, (_, cell) =>
    grids.reduce((sum, [, grid]) => sum + grid[cell], 0),
  );
}

// The levels are enlarged smoothly and then coloured. They go by the square root of the time, or
// one parked car would hide every path.
function paint(canvas, { columns, rows }, seconds, most) {
  const cells = contextOf(columns, rows);
  const levels = cells.createImageData(columns, rows);
  for (const [cell, time] of seconds.entries()) {
    levels.data.set([255 * Math.sqrt(time / (most || 1)), 0, 0, 255], 4 * cell);
  }
  cells.putImageData(levels, 0, 0);
  const [width, height] = [cellSize * columns, cellSize * rows];
  const large = contextOf(width, height);
  large.imageSmoothingQuality = "high";
  large.drawImage(cells.canvas, 0, 0, width, height);
  const image = large.getImageData(0, 0, width, height);
  const [pixels, palette] = [new Uint32Array(image.data.buffer), makePalette()];
  for (let pixel = 0; pixel < pixels.length; pixel += 1) {
    pixels[pixel] = palette[image.data[4 * pixel]];
  }
  Object.assign(canvas, { width, height });
  canvas.getContext("2d").putImageData(image, 0, 0);
}

function legend(most, problem) {
  if (problem) {
    return html("span.bad", problem);
  }
  return most > 0 ? ["0", html("span.ramp"), duration(most)] : "Nothing was seen";
}

class HeatMap {
  picture = html("canvas");
  #heat = html("canvas.heat", { role: "img" });
  #frame = html("div.frame", this.picture, this.#heat);
  #legend = html("p.legend.muted", { title: "Time for which objects stood at one spot" });
  #renderLegend = rendered(this.#legend, legend);
  #watch = new AbortController();
  #restart = restartable(this.#watch.signal);

  constructor(name) {
    this.#heat.setAttribute("aria-label", `Heat map of ${name}`);
    const title = html("h3", html("a", { href: cameraLink(name) }, name));
    const caption = html("div.row.spread", title, this.#legend);
    this.element = html("section.card.heat-map", html("div.screen", this.#frame), caption);
  }

  follow(source) {
    this.source = source;
    this.#frame.style.setProperty("--shape", source.width / source.height || 16 / 9);
  }

  ask(bounds, label) {
    const url = address("heatmap", { source: this.source.name, ...bounds });
    const use = (reply) => {
      const seconds = secondsOf(reply, label);
      const most = Math.max(...seconds);
      paint(this.#heat, reply, seconds, most);
      this.#renderLegend(most);
    };
    const fail = (error) => {
      this.#heat.width = 0;
      this.#renderLegend(0, capital(causeOf(error)));
    };
    repeat((visible) => getJson(url, visible), interval, this.#restart(), use, fail);
  }

  close() {
    this.#watch.abort();
  }
}

export class HeatMaps {
  #maps = new Map(); // By camera.
  #sources = [];
  #question = null;
  #thumbnails;
  #note = html("p.muted");
  #problem = html("p.problem");
  #grid = html("div.heat-maps");
  element = html(
    "section.stack",
    { hidden: true },
    html("div.heading.titled", html("h2", "Heat maps"), this.#note),
    this.#problem,
    this.#grid,
  );

  constructor(signal) {
    const report = (cause) => setText(this.#problem, cause && `No pictures: ${cause}.`);
    this.#thumbnails = new Thumbnails(signal, report, (context, record, area) =>
      drawRules(context, this.#maps.get(record.source).source, area),
    );
    signal.addEventListener("abort", () => this.ask(null));
  }

  // Takes `bounds` for the API, and any `source` and `label`. Null takes the maps away.
  ask(question) {
    this.#question = question;
    this.#arrange(true);
  }

  follow(sources) {
    this.#sources = sources;
    this.#arrange(false);
  }

  #arrange(isNewQuestion) {
    const { bounds, source: chosen, label } = this.#question ?? {};
    const cameras = this.#sources.filter(
      ({ name, live }) => bounds && live && (chosen ?? name) === name,
    );
    const shown = cameras.slice(0, mostMaps);
    for (const [name, map] of this.#maps) {
      if (!shown.some((source) => source.name === name)) {
        map.close();
        this.#thumbnails.remove(map.picture);
        this.#maps.delete(name);
      }
    }
    for (const source of shown) {
      const isNew = !this.#maps.has(source.name);
      const map = isNew ? this.#add(source.name) : this.#maps.get(source.name);
      map.follow(source);
      if (isNew || isNewQuestion) {
        map.ask(bounds, label);
      }
    }
    arrange(
      this.#grid,
      shown.map(({ name }) => this.#maps.get(name).element),
    );
    const others = cameras.length > mostMaps ? " For another camera's, choose it above." : "";
    setText(this.#note, `Where objects stood.${others}`);
    this.element.hidden = shown.length === 0;
  }

  #add(name) {
    const map = new HeatMap(name);
    this.#maps.set(name, map);
    this.#thumbnails.add(map.picture, name);
    return map;
  }
}
