// One camera: its live view, its rules and its latest events.

import { followStatus, poll, restartable, sourceAddress } from "./api.js";
import { html, rendered, replace } from "./dom.js";
import { number, percent, rate, tagTexts } from "./format.js";
import { Feed } from "./history/feed.js";
import { icon } from "./icons.js";
import { Draft } from "./rules/draft.js";
import { RulePanel } from "./rules/rule-panel.js";
import { Stage } from "./stage.js";
import { Today } from "./today.js";
import { backButton, empty, figure, shownState, statePill, viewLink } from "./widgets.js";

const codecs = { h264: "H.264", hevc: "HEVC", mjpeg: "Motion JPEG", mpeg4: "MPEG-4" };

function title(name, state, details) {
  return [html("h1", name), state && statePill(state), html("p.muted", details)];
}

function links(name, canChange) {
  const link = (href, symbol, text) => html("a.button", { href }, icon(symbol), text);
  return [
    link(viewLink("/history", { source: name }), "history", "Events"),
    link(viewLink("/charts", { source: name }), "chart", "Counts and heat map"),
    canChange && link(viewLink("/camera/settings", { name }), "edit", "Settings"),
  ];
}

function detailsOf(source) {
  const { width, height, codec, decoder, frames } = source;
  const parts = [
    width > 0 && `${width}×${height}`,
    codec && (codecs[codec] ?? codec.toUpperCase()),
    width > 0 && decoder && `decoded on the ${decoder.toUpperCase()}`,
    source.private && "private",
    frames?.asleep > 0 && `slept through ${percent(frames.asleep / frames.received)}`,
    ...tagTexts(source),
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
  #source = {};
  #status = null;
  #draft;
  #today;
  #stage;
  #panel;
  #feed;
  #restart;
  #title = html("div.title");
  #links = html("div.row.links");
  #figures = html("dl.figures.card");
  #missing = html(
    "div",
    { hidden: true },
    empty("search", "No source has this name", "It may have been removed or renamed."),
  );
  #columns;
  #renderTitle = rendered(this.#title, title);
  #renderLinks = rendered(this.#links, links);
  #renderFigures = rendered(this.#figures, figures);

  constructor(root, name, signal) {
    this.#name = name;
    this.#draft = Draft.of(name);
    this.#restart = restartable(signal);
    this.#today = new Today({ source: name }, 2000, signal, () => this.#draft.changed());
    const countsOf = (shape) => this.#countsOf(shape);
    this.#stage = new Stage(name, this.#draft, countsOf, signal);
    this.#panel = new RulePanel(this.#draft, countsOf, signal, () => this.#watch());
    this.#feed = new Feed({ isCompact: true, nothing: () => html("p.muted", "None yet.") });
    this.#feed.ask({ source: name }, signal);
    const recent = html(
      "section.card.panel.recent",
      html("h2", "Recent events"),
      this.#feed.element,
    );
    this.#columns = html(
      "div.columns.camera",
      html("div.stack", this.#stage.element, this.#figures),
      html("div.stack", this.#panel.element, recent),
    );
    const heading = html(
      "div.heading.camera",
      backButton("#/", "All cameras"),
      this.#title,
      this.#links,
    );
    this.#renderTitle(name);
    replace(root, heading, this.#columns, this.#missing);
    followStatus(signal, (status) => {
      this.#status = status;
      this.#offerChanges();
    });
    this.#watch();
  }

  // It starts afresh after a change, since a reply that is on its way may be from before that.
  #watch() {
    poll(sourceAddress(this.#name), 1000, this.#restart(), (source) => this.#update(source), true);
  }

  #countsOf({ kind, name }) {
    const { name: source, live } = this.#source;
    const rule = name && this.#source[kind]?.find((each) => each.name === name.trim());
    return rule && this.#today.rulesOf({ name: source, live, [kind]: [rule] })[0];
  }

  #update(source) {
    this.#missing.hidden = Boolean(source);
    this.#columns.hidden = !source;
    this.#source = source ?? { state: "stopped" };
    this.#renderTitle(this.#name, source && shownState(source), source && detailsOf(source));
    this.#renderFigures(this.#source);
    this.#stage.follow(this.#source);
    this.#offerChanges();
    if (source) {
      this.#feed.follow([source]);
      this.#draft.follow(source, source.rules_origin);
    }
  }

  #offerChanges() {
    const [status, source] = [this.#status, this.#source];
    const canChange = Boolean(status && !status.read_only);
    const model = status?.models.find(({ sha256 }) => sha256 === source.model?.sha256);
    this.#renderLinks(this.#name, canChange && source.origin === "api");
    this.#panel.follow({
      canSave: canChange,
      labels: (model ?? status?.model)?.labels ?? [],
      isAdded: source.origin === "api",
    });
  }
}

export function showCamera(root, parameters, signal) {
  const name = parameters.get("name");
  if (name) {
    new CameraView(root, name, signal);
  } else {
    location.replace("#/");
  }
}
