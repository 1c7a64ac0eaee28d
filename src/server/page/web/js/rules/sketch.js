// Drawing and reshaping rules on the picture, by mouse, touch or keyboard.

import { html, replace, svg } from "../dom.js";
import { kinds } from "./draft.js";
import { distance } from "./geometry.js";
import { caption, countsText, outline, place, spread } from "./shapes.js";

const snapToEdge = 0.012;
const arrows = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

function fraction(value) {
  return Math.round(1000 * Math.min(Math.max(value, 0), 1)) / 1000;
}

function nudged(point, event) {
  return point.map((value, axis) =>
    fraction(value + arrows[event.key][axis] * (event.shiftKey ? 0.1 : 0.01)),
  );
}

// Its "change" event tells of a new `tool` or a new point.
export class Sketch extends EventTarget {
  #drawing = svg("svg", { "aria-hidden": "true" });
  #captions = html("div", { "aria-hidden": "true" });
  #handles = html("div");
  #crosshair = html("span.crosshair");
  element = html(
    "div.sketch",
    { tabindex: -1, role: "group", "aria-label": "Zones and lines", "aria-describedby": "hint" },
    this.#drawing,
    this.#captions,
    this.#handles,
    this.#crosshair,
  );
  tool = null; // The kind of shape that is being drawn.
  points = [];
  #cursor = null;
  #pressedAt = null;
  #draft;
  #countsOf;

  constructor(draft, countsOf, signal) {
    super();
    this.#draft = draft;
    this.#countsOf = countsOf;
    this.element.onpointerdown = (event) => this.#press(event);
    this.element.onpointermove = (event) => this.#hover(event);
    this.element.onpointerup = (event) => this.#release(event);
    this.element.onkeydown = (event) => this.#type(event);
    draft.addEventListener("list", () => this.#makeHandles(), { signal });
    draft.addEventListener("change", () => this.render(), { signal });
    const observer = new ResizeObserver(() => this.render());
    observer.observe(this.element);
    signal.addEventListener("abort", () => observer.disconnect());
    this.#makeHandles();
  }

  get canFinish() {
    return this.points.length >= kinds[this.tool]?.leastPoints;
  }

  choose(tool) {
    this.tool = tool;
    this.points = [];
    this.#cursor = null;
    this.#pressedAt = null;
    this.element.classList.toggle("drawing", Boolean(tool));
    if (tool) {
      this.#draft.select(null);
      this.element.focus({ preventScroll: true });
      this.element.scrollIntoView({ block: "nearest" });
    }
    this.#changed();
  }

  finish() {
    if (this.canFinish) {
      const { tool, points } = this;
      this.choose(null);
      this.#draft.add(tool, points);
    }
  }

  undo() {
    this.points.pop();
    this.#changed();
  }

  render() {
    const draft = this.#draft;
    const size = this.element.getBoundingClientRect();
    const outlines = draft.shapes.map((shape) => {
      const state = draft.problemOf(shape) ? "faulty" : shape === draft.selected ? "selected" : "";
      return Object.assign(outline(shape, size, state), { shape });
    });
    const points = [...this.points, ...(this.#cursor ? [this.#cursor] : [])];
    replace(
      this.#drawing,
      outlines,
      this.tool && outline({ kind: this.tool, points }, size, "unfinished"),
    );
    const captions = draft.shapes.map((shape) => caption(shape, countsText(this.#countsOf(shape))));
    replace(
      this.#captions,
      captions,
      this.points.map((point) => place(html("span.corner"), point)),
    );
    spread(captions);
    for (const [index, handle] of [...this.#handles.children].entries()) {
      place(handle, draft.selected.points[index]);
    }
    place(this.#crosshair, this.#cursor ?? [0.5, 0.5]);
  }

  #changed() {
    this.render();
    this.dispatchEvent(new Event("change"));
  }

  #pointOf({ clientX, clientY }) {
    const { left, top, width, height } = this.element.getBoundingClientRect();
    const snapped = (value) =>
      Math.abs(value - 0.5) > 0.5 - snapToEdge ? Math.round(value) : value;
    return [(clientX - left) / width, (clientY - top) / height].map(snapped).map(fraction);
  }

  #isNear(a, b, reach) {
    const { width, height } = this.element.getBoundingClientRect();
    return distance([a[0] * width, a[1] * height], [b[0] * width, b[1] * height]) <= reach;
  }

  // Pointing at an outline's first or last corner again closes it, as a double click does.
  #addPoint(point, reach) {
    const ends = this.points.length > 0 ? [this.points[0], this.points.at(-1)] : [];
    if (ends.some((end) => this.#isNear(end, point, reach))) {
      this.finish();
      return;
    }
    this.points.push(point);
    this.#changed();
    if (this.points.length === kinds[this.tool].mostPoints) {
      this.finish();
    }
  }

  #press(event) {
    if (event.button !== 0 || !event.isPrimary || event.target.closest(".handle")) {
      return;
    }
    if (!this.tool) {
      this.#draft.select(event.target.closest(".shape")?.shape ?? null);
      return;
    }
    this.element.setPointerCapture(event.pointerId);
    this.#pressedAt = this.#pointOf(event);
    // A line may also be dragged out, from here to where the pointer is lifted.
    if (this.tool === "lines" && this.points.length === 0) {
      this.#addPoint(this.#pressedAt, 0);
    }
  }

  #hover(event) {
    if (this.tool && event.isPrimary) {
      this.#cursor = this.#pointOf(event);
      this.element.classList.remove("typing");
      this.render();
    }
  }

  #release(event) {
    if (this.tool && this.#pressedAt && event.isPrimary) {
      this.#pressedAt = null;
      this.#cursor = null;
      this.#addPoint(this.#pointOf(event), event.pointerType === "mouse" ? 8 : 18);
    }
  }

  #type(event) {
    if (!this.tool) {
      return;
    }
    const cursor = this.#cursor ?? this.points.at(-1) ?? [0.5, 0.5];
    const actions = {
      " ": () => this.#addPoint(cursor, 0),
      Enter: () => this.finish(),
      Backspace: () => this.undo(),
      Escape: () => this.choose(null),
    };
    if (event.key in arrows) {
      this.#cursor = nudged(cursor, event);
      this.element.classList.add("typing");
      this.render();
    } else if (event.key in actions) {
      actions[event.key]();
    } else {
      return;
    }
    event.preventDefault();
  }

  #makeHandles() {
    const shape = this.#draft.selected;
    replace(
      this.#handles,
      shape?.points.map((_, index) => this.#handle(shape, index)),
    );
  }

  #handle(shape, index) {
    const move = (point) => {
      shape.points[index] = point;
      this.#draft.changed();
    };
    const handle = html("button.handle", {
      "aria-label": `Corner ${index + 1}: move it with the arrow keys`,
      onpointerdown: ({ pointerId }) => handle.setPointerCapture(pointerId),
      onpointermove: (event) =>
        handle.hasPointerCapture(event.pointerId) && move(this.#pointOf(event)),
      onkeydown: (event) => {
        if (event.key in arrows) {
          event.preventDefault();
          move(nudged(shape.points[index], event));
        }
      },
    });
    return handle;
  }
}
