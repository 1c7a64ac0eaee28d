import { address, getJson, poll } from "./api.js";
import { html, rendered, replace } from "./dom.js";
import { Draft } from "./draft.js";
import { EventList } from "./event-list.js";
import { number, percent, rate } from "./format.js";
import { icon } from "./icons.js";
import { RulePanel } from "./rule-panel.js";
import { Stage } from "./stage.js";
import { empty, figure, shownState, statePill } from "./widgets.js";

const codecs = { h264: "H.264", hevc: "HEVC", mjpeg: "Motion JPEG", mpeg4: "MPEG-4" };

function title(name, state, details) {
  const back = html(
    "a.button.quiet.square",
    { href: "#/", "aria-label": "All cameras" },
    icon("back"),
  );
  return [back, html("h1", name), state && statePill(state), html("p.muted", details)];
}

function detailsOf({ width, height, codec, decoder, frames, tags = {} }) {
  const parts = [
    width > 0 && `${width}×${height}`,
    codec && (codecs[codec] ?? codec.toUpperCase()),
    width > 0 && decoder && `decoded on the ${decoder.toUpperCase()}`,
    frames?.asleep > 0 && `slept through ${percent(frames.asleep / frames.received)}`,
    ...Object.entries(tags).map(([key, value]) => (value ? `${key}: ${value}` : key)),
  ];
  return parts.filter(Boolean).join(" · ");
}

function figures({ analysed_fps: fps, mean_latency_ms: latency, frames, reconnects }) {
  return [
    figure("Analysed", rate(fps ?? 0), "frames/s"),
    figure("Latency", rate(latency ?? 0), "ms"),
    figure("Dropped", number(frames?.dropped ?? 0), "frames"),
    figure("Reconnects", number(reconnects ?? 0)),
  ];
}

class CameraView {
  #name;
  #signal;
  #source = {};
  #draft;
  #stage;
  #panel;
  #labelsKey = null;
  #heading = html("div.heading.camera");
  #figures = html("dl.figures.card");
  #missing = html(
    "div",
    { hidden: true },
    empty("search", "No source has this name", "It may have been removed or renamed."),
  );
  #columns;
  #renderTitle = rendered(this.#heading, title);
  #renderFigures = rendered(this.#figures, figures);

  constructor(root, name, signal) {
    this.#name = name;
    this.#signal = signal;
    this.#draft = Draft.of(name);
    const countsOf = (shape) =>
      shape.name && this.#source[shape.kind]?.find((rule) => rule.name === shape.name.trim());
    this.#stage = new Stage(name, this.#draft, countsOf, signal);
    this.#panel = new RulePanel(this.#draft, countsOf, signal);
    const events = new EventList(signal, {
      source: name,
      limit: 7,
      nothing: () => html("p.muted", "None yet."),
    });
    const recent = html("section.card.panel.recent", html("h2", "Recent events"), events.element);
    const main = html("div.stack", this.#stage.element, this.#figures);
    this.#columns = html(
      "div.columns.camera",
      main,
      html("div.stack", this.#panel.element, recent),
    );
    this.#renderTitle(name);
    replace(root, this.#heading, this.#columns, this.#missing);
  }

  update(source) {
    this.#missing.hidden = Boolean(source);
    this.#columns.hidden = !source;
    this.#source = source ?? { state: "stopped" };
    this.#renderTitle(this.#name, source && shownState(source), source && detailsOf(source));
    this.#renderFigures(this.#source);
    this.#stage.follow(this.#source);
    if (source) {
      this.#draft.follow(source);
      this.#loadLabels(source.model, source.since);
    }
  }

  async #loadLabels(model, since) {
    const key = `${model?.sha256} ${since}`;
    if (key !== this.#labelsKey) {
      this.#labelsKey = key;
      const status = await getJson(address("status"), this.#signal).catch(() => null);
      const own = status?.models.find(({ sha256 }) => sha256 === model?.sha256);
      this.#panel.labels = (own ?? status?.model)?.labels ?? [];
    }
  }
}

export function showCamera(root, parameters, signal) {
  const name = parameters.get("name");
  const view = new CameraView(root, name, signal);
  poll(
    address(`sources/${encodeURIComponent(name)}`),
    1000,
    signal,
    (source) => view.update(source),
    true,
  );
}
