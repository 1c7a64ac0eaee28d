// A source's rules as they are being edited. Each is a shape: {kind, name, points, keys}, where
// `kind` is its key in the config, a line has two points, and `keys` holds the rest of its entry.

import { send, sourceAddress } from "../api.js";
import { withoutEmpty } from "../format.js";
import { countKeys } from "../today.js";
import { area, crossesItself, distance } from "./geometry.js";
import { rulesYaml } from "./yaml.js";

const outline = { leastPoints: 3, mostPoints: 100, mostShapes: 64 };

export const kinds = {
  zones: { ...outline, noun: "zone", symbol: "zone", isNamed: true },
  lines: { ...outline, leastPoints: 2, mostPoints: 2, noun: "line", symbol: "line", isNamed: true },
  ignore: { ...outline, noun: "ignored area", symbol: "ignore" },
  ground: { leastPoints: 4, mostPoints: 4, mostShapes: 1, noun: "ground", symbol: "ground" },
};

const longestName = 100;
const liveKeys = [...countKeys, "occupancy", "crowded"];
const drafts = new Map(); // By source, so that edits outlast a look at another view.

function toShapes({ zones, lines, ignore, ground }) {
  const shapes = [
    ...zones.map(({ name, points, ...keys }) => ({ kind: "zones", name, points, keys })),
    ...lines.map(({ name, from, to, ...keys }) => ({
      kind: "lines",
      name,
      points: [from, to],
      keys,
    })),
    ...ignore.map((points) => ({ kind: "ignore", name: "", points, keys: {} })),
  ];
  if (ground?.points) {
    shapes.push({
      kind: "ground",
      name: "",
      points: ground.points,
      keys: { metres: ground.metres },
    });
  }
  return structuredClone(shapes);
}

// In one order, so that equal rules have equal text.
function settingsOf(keys) {
  const entries = Object.entries(withoutEmpty(keys)).filter(([key]) => !liveKeys.includes(key));
  return Object.fromEntries(entries.sort());
}

// As the API takes them.
function toRules(shapes, { active, timezone }) {
  const of = (wanted) => shapes.filter(({ kind }) => kind === wanted);
  const entry = ({ name, keys }, place) => ({ name: name.trim(), ...place, ...settingsOf(keys) });
  const [ground] = of("ground");
  return {
    zones: of("zones").map((zone) => entry(zone, { points: zone.points })),
    lines: of("lines").map((line) => entry(line, { from: line.points[0], to: line.points[1] })),
    ignore: of("ignore").map(({ points }) => points),
    ground: ground ? { points: ground.points, ...ground.keys } : {},
    active: active ?? [],
    ...withoutEmpty({ timezone }),
  };
}

function areEqual(one, other) {
  return JSON.stringify(one) === JSON.stringify(other);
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

function sizeProblem({ kind, keys }) {
  const isMeasured = keys.metres?.[0] > 0 && keys.metres?.[1] > 0;
  return kind === "ground" && !isMeasured ? "It needs the lengths of two sides." : "";
}

// Its "change" event follows any edit. "list" comes first when shapes have come, gone or been chosen.
export class Draft extends EventTarget {
  shapes = [];
  hours = {}; // The source's own `active` and `timezone`.
  selected = null;
  loaded = false;
  origin = ""; // Of the rules in force: "saved", "config" or "api".
  isOvertaken = false; // Whether those have changed since the edits began.
  #address;
  #running = toRules([], {});

  static of(source) {
    if (!drafts.has(source)) {
      drafts.set(source, new Draft(source));
    }
    return drafts.get(source);
  }

  static forget(source) {
    drafts.delete(source);
  }

  constructor(source) {
    super();
    this.#address = sourceAddress(source, "/rules");
  }

  get rules() {
    return toRules(this.shapes, this.hours);
  }

  get isEdited() {
    return !areEqual(this.rules, this.#running);
  }

  get yaml() {
    return rulesYaml(this.rules, this.#running);
  }

  // Takes the rules in force, as the API gives them. Edits that are not saved yet are kept.
  follow(given, origin) {
    const rules = toRules(toShapes(given), given);
    const wasEdited = this.isEdited;
    const isNew = !this.loaded || !areEqual(rules, this.#running);
    this.#running = rules;
    this.origin = origin;
    this.loaded = true;
    if (isNew && !(wasEdited && this.isEdited)) {
      this.discard();
    } else if (isNew) {
      this.isOvertaken = true;
    }
    this.changed();
  }

  discard() {
    const { active, timezone } = this.#running;
    this.shapes = toShapes(this.#running);
    this.hours = { active, timezone };
    this.isOvertaken = false;
    this.#listed(null);
  }

  async save() {
    const sent = structuredClone(this.rules);
    const reply = await send("PUT", this.#address, sent);
    this.follow(reply, reply.origin);
    this.isOvertaken = false;
    // The daemon words some values in its own way. An edit that was made meanwhile stays.
    if (areEqual(sent, this.rules)) {
      this.discard();
    }
  }

  // Deletes the saved rules. The source's own come with the next call of `follow`.
  async goBack() {
    await send("DELETE", this.#address);
    this.discard();
  }

  hasRoomFor(kind) {
    return this.loaded && this.#of(kind).length < kinds[kind].mostShapes;
  }

  add(kind, points) {
    const { noun, isNamed } = kinds[kind];
    let count = 1;
    while (this.shapes.some(({ name }) => name === `${noun}-${count}`)) {
      count += 1;
    }
    this.shapes.push({ kind, name: isNamed ? `${noun}-${count}` : "", points, keys: {} });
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

  // Why the daemon would refuse it, as far as can be told here, or nothing.
  problemOf(shape) {
    const nameProblem = kinds[shape.kind].isNamed && this.#nameProblem(shape);
    return nameProblem || outlineProblem(shape) || sizeProblem(shape);
  }

  // The shape that one of the daemon's errors is about, and the error without its place.
  locate(message) {
    const [, kind, index = 0, rest] =
      /^(zones|lines|ignore|ground)(?:\[(\d+)\])?(?:\.|: )(.*)/s.exec(message) ?? [];
    const shape = this.#of(kind)[index];
    return { shape, problem: shape ? rest : message };
  }

  #of(kind) {
    return this.shapes.filter((shape) => shape.kind === kind);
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

addEventListener("beforeunload", (event) => {
  if ([...drafts.values()].some((draft) => draft.isEdited)) {
    event.preventDefault();
  }
});
