// A source's rules as they are being edited. Each is a shape: {kind, name, points, keys}, where
// `kind` is its list in the config, a line has two points, and `keys` holds the rest of its entry.

import { area, crossesItself, distance } from "./geometry.js";
import { rulesYaml } from "./yaml.js";

export const mostPoints = 100;
const mostShapes = 64; // Of each kind.
const longestName = 100;
const nouns = { zones: "zone", lines: "line", ignore: "ignored area" };
const countKeys = ["entered", "exited", "dwells", "occupancy", "crowded", "in", "out"];
const drafts = new Map(); // By source, so that edits outlast a look at another view.

function withoutCounts(rule) {
  return Object.fromEntries(Object.entries(rule).filter(([key]) => !countKeys.includes(key)));
}

function toShapes({ zones, lines, ignore }) {
  return [
    ...zones.map(({ name, points, ...keys }) => ({ kind: "zones", name, points, keys })),
    ...lines.map(({ name, from, to, ...keys }) => ({
      kind: "lines",
      name,
      points: [from, to],
      keys,
    })),
    ...ignore.map((points) => ({ kind: "ignore", name: "", points, keys: {} })),
  ];
}

function toRules(shapes) {
  const of = (wanted) => shapes.filter(({ kind }) => kind === wanted);
  const set = (keys) =>
    Object.fromEntries(
      Object.entries(keys)
        .filter(([, value]) => value.length !== 0)
        .sort(),
    );
  return {
    zones: of("zones").map(({ name, points, keys }) => ({
      name: name.trim(),
      points,
      ...set(keys),
    })),
    lines: of("lines").map(({ name, points: [from, to], keys }) => ({
      name: name.trim(),
      from,
      to,
      ...set(keys),
    })),
    ignore: of("ignore").map(({ points }) => points),
  };
}

function outlineProblem({ kind, points }) {
  if (kind === "lines") {
    return distance(...points) === 0 ? "Its ends are the same point." : "";
  }
  if (crossesItself(points)) {
    return "Its outline crosses itself.";
  }
  return area(points) < 1e-9 ? "It encloses nothing." : "";
}

// Its "change" event follows any edit. "list" comes first when shapes have come, gone or been chosen.
export class Draft extends EventTarget {
  shapes = [];
  selected = null;
  loaded = false;
  #running = { zones: [], lines: [], ignore: [] };

  static of(source) {
    if (!drafts.has(source)) {
      drafts.set(source, new Draft());
    }
    return drafts.get(source);
  }

  get isEdited() {
    return (
      JSON.stringify(toRules(this.shapes)) !== JSON.stringify(toRules(toShapes(this.#running)))
    );
  }

  get yaml() {
    return rulesYaml(toRules(this.shapes), this.#running);
  }

  // Takes the source as the API gives it. Edits that the daemon does not have yet are kept.
  follow({ zones, lines, ignore }) {
    const rules = { zones: zones.map(withoutCounts), lines: lines.map(withoutCounts), ignore };
    const keepsEdits = this.isEdited;
    const changed = !this.loaded || JSON.stringify(rules) !== JSON.stringify(this.#running);
    this.#running = rules;
    this.loaded = true;
    if (changed && !(keepsEdits && this.isEdited)) {
      this.discard();
    }
    this.changed();
  }

  discard() {
    this.shapes = toShapes(structuredClone(this.#running));
    this.#listed(null);
  }

  hasRoomFor(kind) {
    return this.loaded && this.shapes.filter((shape) => shape.kind === kind).length < mostShapes;
  }

  add(kind, points) {
    let count = 1;
    while (this.shapes.some(({ name }) => name === `${nouns[kind]}-${count}`)) {
      count += 1;
    }
    this.shapes.push({
      kind,
      name: kind === "ignore" ? "" : `${nouns[kind]}-${count}`,
      points,
      keys: {},
    });
    this.#listed(this.shapes.at(-1));
  }

  remove(shape) {
    this.shapes = this.shapes.filter((other) => other !== shape);
    this.#listed(null);
  }

  select(shape) {
    if (shape !== this.selected) {
      this.#listed(shape);
    }
  }

  changed() {
    this.dispatchEvent(new Event("change"));
  }

  // Why the config would refuse it, or nothing.
  problemOf(shape) {
    return (shape.kind === "ignore" ? "" : this.#nameProblem(shape)) || outlineProblem(shape);
  }

  #nameProblem(shape) {
    const name = shape.name.trim();
    if (!name) {
      return "It needs a name.";
    }
    if (new TextEncoder().encode(name).length > longestName || /\p{Cc}/u.test(name)) {
      return `A name is plain text of at most ${longestName} bytes.`;
    }
    const isTaken = this.shapes.some((other) => other !== shape && other.name.trim() === name);
    return isTaken ? "Another rule has this name." : "";
  }

  #listed(selected) {
    this.selected = selected;
    this.dispatchEvent(new Event("list"));
    this.changed();
  }
}

export function nounOf(kind) {
  return nouns[kind];
}
