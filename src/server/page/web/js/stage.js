// The picture of one camera, with what lies over it and the tools beneath it.

import { html, rendered, setText } from "./dom.js";
import { capital } from "./format.js";
import { icon } from "./icons.js";
import { LiveView } from "./live.js";
import { Sketch } from "./sketch.js";
import { iconButton } from "./widgets.js";

const tools = [
  ["zones", "zone", "Zone"],
  ["lines", "line", "Line"],
  ["ignore", "ignore", "Ignore"],
];
const keys = " With a keyboard: arrows move, Space places, Enter finishes.";
const hints = {
  zones:
    "Mark each corner, then the first one again. A box counts by the middle of its bottom edge.",
  lines: "Mark both ends. The arrow shows which way is in.",
  ignore: "Mark each corner, then the first one again. Boxes that stand inside are dropped.",
};

function isWatchable({ live, state }) {
  return live && ["connecting", "running", "reconnecting"].includes(state);
}

function notice(title, cause, isWaiting, symbol) {
  return (
    title &&
    html(
      "div",
      isWaiting ? html("span.spinner") : icon(symbol),
      html("h2", title),
      cause && html("p", cause),
    )
  );
}

function noticeFor(source, live) {
  if (source.state !== "running") {
    return [
      capital(source.state),
      source.cause,
      source.state === "connecting",
      source.live === false ? "file" : "alert",
    ];
  }
  if (!source.live) {
    return [
      "A file has no live view",
      "Give it loop or realtime to play it as a camera.",
      false,
      "file",
    ];
  }
  if (live.problem) {
    return ["No live view", capital(live.problem), false, "alert"];
  }
  return live.showing ? [] : ["Waiting for a picture", "", true];
}

export class Stage {
  #live;
  #sketch;
  #draft;
  #source = { state: "connecting" };
  #watching = null;
  #signal;
  #frame = html("div.frame");
  #notice = html("div.notice", { role: "status" });
  #badge = html("span.badge");
  #hint = html("p.hint", { id: "hint", "aria-live": "polite" });
  #buttons = new Map(); // By the kind of shape that they draw.
  #undo = html("button.quiet", { onclick: () => this.#sketch.undo() }, "Undo");
  #done = html("button.primary", { onclick: () => this.#sketch.finish() }, "Done");
  #renderNotice = rendered(this.#notice, notice);

  constructor(name, draft, countsOf, signal) {
    this.#signal = signal;
    this.#draft = draft;
    this.#live = new LiveView(name);
    this.#sketch = new Sketch(draft, countsOf, signal);
    const { video, picture, overlay } = this.#live;
    this.#frame.append(video, picture, overlay, this.#notice, this.#sketch.element);
    this.screen = html("div.screen", this.#frame, this.#badge);
    this.element = html("section.stage.card", this.screen, this.#toolbar(), this.#hint);
    this.#live.addEventListener("change", () => this.#render());
    this.#sketch.addEventListener("change", () => this.#render());
    draft.addEventListener("change", () => this.#render(), { signal });
    signal.addEventListener("abort", () => this.#watching?.abort());
    this.#render();
  }

  follow(source) {
    this.#source = source;
    if (!isWatchable(source)) {
      this.#watching?.abort();
      this.#watching = null;
    } else if (!this.#watching && !this.#signal.aborted) {
      this.#watching = new AbortController();
      this.#live.start(this.#watching.signal);
    }
    this.#live.follow(source);
    this.#render();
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
        onchange: ({ target }) => this.#live.showBoxes(target.checked),
      }),
      "Boxes",
    );
    const expand =
      document.fullscreenEnabled &&
      iconButton("expand", "Full screen", () => this.screen.requestFullscreen());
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
    const [live, sketch, source] = [this.#live, this.#sketch, this.#source];
    this.#frame.style.setProperty("--shape", live.shape || source.width / source.height || 16 / 9);
    this.#frame.dataset.format = live.format;
    const message = noticeFor(source, live);
    this.#renderNotice(...message);
    setText(
      this.#badge,
      message.length > 0 ? "" : live.format === "video" ? "Live" : "Live, as pictures",
    );
    for (const [kind, button] of this.#buttons) {
      button.setAttribute("aria-pressed", sketch.tool === kind);
      button.disabled = !this.#draft.hasRoomFor(kind);
    }
    this.#undo.hidden = this.#done.hidden = !sketch.tool || sketch.tool === "lines";
    this.#undo.disabled = sketch.points.length === 0;
    this.#done.disabled = !sketch.canFinish;
    setText(
      this.#hint,
      sketch.tool ? hints[sketch.tool] + (matchMedia("(hover: hover)").matches ? keys : "") : "",
    );
  }
}
