// The picture of one camera, with what lies over it and the tools beneath it.

import { html, setText } from "./dom.js";
import { icon } from "./icons.js";
import { Sketch } from "./rules/sketch.js";
import { CameraScreen } from "./screen.js";
import { iconButton } from "./widgets.js";

const tools = [
  ["zones", "zone", "Zone"],
  ["lines", "line", "Line"],
  ["ignore", "ignore", "Ignore"],
  ["ground", "ground", "Ground"],
];
const keys = " With a keyboard: arrows move, Space places, Enter finishes.";
const hints = {
  zones:
    "Mark each corner, then the first one again. A box counts by the middle of its bottom edge.",
  lines: "Mark both ends. The arrow shows which way is in.",
  ignore: "Mark each corner, then the first one again. Boxes that stand inside are dropped.",
  ground:
    "For speeds: mark, in order, the four corners of a rectangle on the ground whose size you know.",
};

export class Stage {
  #screen;
  #sketch;
  #draft;
  #hint = html("p.hint", { id: "hint", "aria-live": "polite" });
  #buttons = new Map(); // By the kind of shape that they draw.
  #undo = html("button.quiet", { onclick: () => this.#sketch.undo() }, "Undo");
  #done = html("button.primary", { onclick: () => this.#sketch.finish() }, "Done");

  constructor(name, draft, countsOf, signal) {
    this.#draft = draft;
    this.#sketch = new Sketch(draft, countsOf, signal);
    this.#screen = new CameraScreen(name, signal, this.#sketch.element);
    this.element = html("section.stage.card", this.#screen.element, this.#toolbar(), this.#hint);
    this.#sketch.addEventListener("change", () => this.#render());
    draft.addEventListener("change", () => this.#render(), { signal });
    this.#render();
  }

  follow(source) {
    this.#screen.follow(source);
  }

  #toolbar() {
    for (const [kind, symbol, label] of tools) {
      const onclick = () => this.#sketch.choose(this.#sketch.tool === kind ? null : kind);
      this.#buttons.set(kind, html("button", { onclick }, icon(symbol), label));
    }
    const boxes = html(
      "label.check",
      html("input", {
        type: "checkbox",
        checked: true,
        onchange: ({ target }) => this.#screen.showBoxes(target.checked),
      }),
      "Boxes",
    );
    const expand =
      document.fullscreenEnabled &&
      iconButton("expand", "Full screen", () => this.#screen.element.requestFullscreen());
    const drawing = html(
      "div.row",
      html("span.muted.optional", "Draw"),
      [...this.#buttons.values()],
      this.#undo,
      this.#done,
    );
    return html("div.toolbar.row.spread", drawing, html("div.row", boxes, expand));
  }

  #render() {
    const sketch = this.#sketch;
    for (const [kind, button] of this.#buttons) {
      button.setAttribute("aria-pressed", sketch.tool === kind);
      button.disabled = !this.#draft.hasRoomFor(kind);
    }
    this.#undo.hidden = !sketch.tool || sketch.tool === "lines";
    this.#done.hidden = this.#undo.hidden || sketch.tool === "ground";
    this.#undo.disabled = sketch.points.length === 0;
    this.#done.disabled = !sketch.canFinish;
    setText(
      this.#hint,
      sketch.tool ? hints[sketch.tool] + (matchMedia("(hover: hover)").matches ? keys : "") : "",
    );
  }
}
