import { address, poll } from "./api.js";
import { arrange, html, rendered, replace, setText } from "./dom.js";
import { number, percent, rate } from "./format.js";
import { icon } from "./icons.js";
import { Thumbnails } from "./thumbnails.js";
import {
  cameraLink,
  empty,
  figure,
  loading,
  matches,
  searchBox,
  segments,
  shownState,
  statePill,
} from "./widgets.js";

const dropWindow = 15; // Polls across which the share of drops is taken.
const collator = new Intl.Collator(undefined, { numeric: true });
const filters = {
  all: { label: "All", test: () => true },
  running: { label: "Running", test: ({ source }) => source.state === "running" },
  asleep: { label: "Asleep", test: ({ source }) => Boolean(source.asleep) },
  down: {
    label: "Down",
    test: ({ source }) =>
      ["connecting", "reconnecting", "failed", "refused"].includes(source.state),
  },
  dropping: { label: "Dropping", test: (tile) => tile.dropped > 0 },
};

// These outlast the view, so that coming back from a camera finds the wall as it was left.
const choice = { search: "", filter: "all", scroll: 0 };

function tileText(name, tags, state, cause, fps, dropped, lately) {
  const drops = html(`span.${lately ? "bad" : "plain"}`, `${dropped} dropped`);
  const facts = [html("span", `${fps} fps`), drops, html("span.tags", tags)];
  return [
    html("div.row.spread", html("h2", { title: name }, name), statePill(state)),
    html(
      "p.facts",
      state !== "running" && cause ? html("span.cause", { title: cause }, cause) : facts,
    ),
  ];
}

class Tile {
  canvas = html("canvas", { width: 0, height: 0 });
  dropped = 0; // These two are of the last half minute.
  received = 0;
  #counts = [];
  #text = html("div.text");
  #render = rendered(this.#text, tileText);

  constructor({ name, live }) {
    const picture = html("div.thumbnail", icon(live ? "camera" : "file"), this.canvas);
    this.element = html("a.tile.card", { href: cameraLink(name) }, picture, this.#text);
  }

  update(source) {
    this.source = source;
    const frames = { received: 0, dropped: 0, ...source.frames };
    const restarted = frames.received < (this.#counts.at(-1)?.received ?? 0);
    this.#counts = [...(restarted ? [] : this.#counts.slice(-dropWindow)), frames];
    this.dropped = frames.dropped - this.#counts[0].dropped;
    this.received = frames.received - this.#counts[0].received;
    this.tags = Object.entries(source.tags ?? {}).map(([key, value]) =>
      value ? `${key}: ${value}` : key,
    );
    this.element.dataset.state = source.state;
    const fps = rate(source.analysed_fps ?? 0);
    const { name, cause } = source;
    this.#render(
      name,
      this.tags.join(", "),
      shownState(source),
      cause,
      fps,
      number(frames.dropped),
      this.dropped > 0,
    );
  }
}

function summary(running, total, down, fps, drops, dropping) {
  return [
    figure("Running", running, `of ${total}`),
    figure("Down", number(down), "", down > 0 ? "bad" : "plain"),
    figure("Analysed", fps, "frames/s"),
    figure("Dropped lately", drops, "", dropping ? "bad" : "plain"),
  ];
}

function nothingToShow(hasSources) {
  if (hasSources) {
    return empty("search", "No camera matches", "Try another search or filter.");
  }
  const how = ["Add one under ", html("code", "sources"), " in the config, or POST it to "];
  return empty("camera", "No cameras yet", how, html("code", "/api/v1/sources"), ".");
}

class Wall {
  #tiles = new Map(); // By name, in the order shown.
  #figures = html("dl.figures.card");
  #grid = html("div.wall");
  #notice = html("div", loading());
  #problem = html("p.problem", { role: "status" });
  #renderSummary = rendered(this.#figures, summary);
  #renderNotice = rendered(this.#notice, (shown, any) => !shown && nothingToShow(any));
  #counts = Object.fromEntries(Object.keys(filters).map((key) => [key, html("span.count")]));
  #thumbnails;
  #loaded = false;

  constructor(root, signal) {
    const report = (cause) => setText(this.#problem, cause && `No thumbnails: ${cause}.`);
    this.#thumbnails = new Thumbnails(signal, report);
    const labels = Object.entries(filters).map(([key, { label }]) => [
      key,
      [label, this.#counts[key]],
    ]);
    const controls = html(
      "div.row.controls",
      searchBox("Search names and tags", choice.search, (search) => this.#choose({ search })),
      segments("State", Object.fromEntries(labels), choice.filter, (filter) =>
        this.#choose({ filter }),
      ),
    );
    const heading = html("div.heading", html("h1", "Cameras"), controls);
    replace(root, heading, this.#figures, this.#problem, this.#grid, this.#notice);
    signal.addEventListener("abort", () => (choice.scroll = scrollY));
  }

  update(sources) {
    const old = this.#tiles;
    sources.sort((a, b) => Boolean(b.live) - Boolean(a.live) || collator.compare(a.name, b.name));
    this.#tiles = new Map(
      sources.map((source) => [source.name, old.get(source.name) ?? this.#add(source)]),
    );
    for (const [name, tile] of old) {
      if (!this.#tiles.has(name)) {
        this.#thumbnails.remove(tile.canvas);
      }
    }
    sources.forEach((source) => this.#tiles.get(source.name).update(source));
    this.#summarise();
    this.#show();
    if (!this.#loaded) {
      this.#loaded = true;
      scrollTo(0, choice.scroll);
    }
  }

  #add(source) {
    const tile = new Tile(source);
    this.#thumbnails.add(tile.canvas, source.name);
    return tile;
  }

  #choose(changes) {
    Object.assign(choice, changes);
    if (this.#loaded) {
      this.#show();
    }
  }

  #summarise() {
    const tiles = [...this.#tiles.values()];
    const sum = (value) => tiles.reduce((total, tile) => total + value(tile), 0);
    for (const [key, { test }] of Object.entries(filters)) {
      setText(this.#counts[key], number(sum(test)));
    }
    const dropped =
      sum((tile) => tile.dropped) /
      Math.max(
        sum((tile) => tile.received),
        1,
      );
    const fps = rate(sum((tile) => tile.source.analysed_fps ?? 0));
    const running = number(sum(filters.running.test));
    this.#renderSummary(
      running,
      number(tiles.length),
      sum(filters.down.test),
      fps,
      percent(dropped),
      dropped > 0,
    );
  }

  #show() {
    const shown = [...this.#tiles.values()].filter(
      (tile) =>
        filters[choice.filter].test(tile) &&
        matches(choice.search, [tile.source.name, ...tile.tags]),
    );
    arrange(
      this.#grid,
      shown.map((tile) => tile.element),
    );
    this.#renderNotice(shown.length > 0, this.#tiles.size > 0);
  }
}

export function showWall(root, parameters, signal) {
  const wall = new Wall(root, signal);
  poll(address("sources"), 2000, signal, ({ sources }) => wall.update(sources));
}
