// The home: every camera with its picture, today's counts, and who is in each zone now.

import { address, followStatus, poll } from "./api.js";
import { arrange, html, rendered, replace, setText } from "./dom.js";
import { drawBoxes, drawRules } from "./draw.js";
import { collator, number, percent, rate, tagTexts } from "./format.js";
import { icon } from "./icons.js";
import { Thumbnails } from "./thumbnails.js";
import { Today } from "./today.js";
import {
  cameraLink,
  empty,
  figure,
  loading,
  matches,
  pill,
  searchBox,
  segments,
  shownState,
  statePill,
} from "./widgets.js";

const mostRules = 4; // On a tile.
const dropWindow = 15; // Polls across which the share of drops is taken.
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

function ruleRow({ name, occupancy, crowded, entered, in: inward, out }) {
  const count = (value, word) => html("span", html("b", number(value)), ` ${word}`);
  const isZone = occupancy !== undefined;
  const now = `${number(occupancy ?? 0)} inside`;
  const tone = crowded ? "bad" : occupancy > 0 ? "good" : "idle";
  return html(
    `li.${isZone ? "zones" : "lines"}`,
    html("span.name", { title: name }, name),
    isZone
      ? [pill(crowded ? `Crowd: ${now}` : now, tone), count(entered, "entered")]
      : [count(inward, "in"), count(out, "out")],
  );
}

function ruleRows(rules) {
  const crowdsFirst = rules.toSorted((a, b) => Boolean(b.crowded) - Boolean(a.crowded));
  return [
    crowdsFirst.slice(0, mostRules).map(ruleRow),
    rules.length > mostRules && html("li.muted", `and ${rules.length - mostRules} more`),
  ];
}

class Tile {
  canvas = html("canvas", { width: 0, height: 0 });
  dropped = 0; // These two are of the last half minute.
  received = 0;
  #counts = [];
  #text = html("div.text");
  #rules = html("ul.tallies");
  #render = rendered(this.#text, tileText);
  showRules = rendered(this.#rules, ruleRows);

  constructor({ name, live }) {
    const picture = html("div.thumbnail", icon(live ? "camera" : "file"), this.canvas);
    this.element = html(
      "a.tile.card",
      { href: cameraLink(name) },
      picture,
      this.#text,
      this.#rules,
    );
  }

  update(source) {
    this.source = source;
    const frames = { received: 0, dropped: 0, ...source.frames };
    const restarted = frames.received < (this.#counts.at(-1)?.received ?? 0);
    this.#counts = [...(restarted ? [] : this.#counts.slice(-dropWindow)), frames];
    this.dropped = frames.dropped - this.#counts[0].dropped;
    this.received = frames.received - this.#counts[0].received;
    this.tags = tagTexts(source);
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

function totals(sums, period) {
  return [
    figure("Inside zones", number(sums.occupancy), "now"),
    figure("Entered zones", number(sums.entered), period),
    figure("Crossed in", number(sums.in), period),
    figure("Crossed out", number(sums.out), period),
  ];
}

function nothingToShow(hasSources, canAdd) {
  if (hasSources) {
    return empty("search", "No camera matches", "Try another search or filter.");
  }
  const where = canAdd ? "Add one here, or under " : "Add one under ";
  return empty("camera", "No cameras yet", where, html("code", "sources"), " in the config.");
}

class Wall {
  #tiles = new Map(); // By name, in the order shown.
  #totals = html("dl.figures.card.today");
  #figures = html("dl.figures.card.optional");
  #addButton = html(
    "a.button.primary",
    { href: "#/camera/settings", hidden: true },
    icon("plus"),
    "Add camera",
  );
  #grid = html("div.wall");
  #notice = html("div", loading());
  #problem = html("p.problem", { role: "status" });
  #renderTotals = rendered(this.#totals, totals);
  #renderSummary = rendered(this.#figures, summary);
  #renderNotice = rendered(this.#notice, (shown, ...rest) => !shown && nothingToShow(...rest));
  #counts = Object.fromEntries(Object.keys(filters).map((key) => [key, html("span.count")]));
  #thumbnails;
  #today;
  #loaded = false;

  constructor(root, signal) {
    const report = (cause) => setText(this.#problem, cause && `No thumbnails: ${cause}.`);
    this.#thumbnails = new Thumbnails(signal, report, (context, record, area) => {
      drawRules(context, this.#tiles.get(record.source).source, area);
      drawBoxes(context, record, area, false);
    });
    this.#today = new Today({}, 4000, signal, () => this.#loaded && this.#count());
    followStatus(signal, (status) => {
      this.#addButton.hidden = Boolean(status.read_only);
      this.#choose({});
    });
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
    const heading = html("div.heading.home", html("h1", "Cameras"), controls, this.#addButton);
    const strips = html("div.strips", this.#totals, this.#figures);
    replace(root, heading, strips, this.#problem, this.#grid, this.#notice);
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
    for (const source of sources) {
      this.#tiles.get(source.name).update(source);
    }
    this.#summarise();
    this.#count();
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

  #count() {
    const sums = { in: 0, out: 0, entered: 0, occupancy: 0 };
    for (const tile of this.#tiles.values()) {
      const rules = this.#today.rulesOf(tile.source);
      tile.showRules(rules);
      for (const key of Object.keys(sums)) {
        sums[key] += rules.reduce((sum, rule) => sum + (rule[key] ?? 0), 0);
      }
    }
    this.#renderTotals(sums, this.#today.period);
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
    this.#renderNotice(shown.length > 0, this.#tiles.size > 0, !this.#addButton.hidden);
  }
}

export function showWall(root, _parameters, signal) {
  const wall = new Wall(root, signal);
  poll(address("sources"), 2000, signal, ({ sources }) => wall.update(sources));
}
