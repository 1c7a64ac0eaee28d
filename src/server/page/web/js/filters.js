// The range of days and the filters above the history and the charts. They are kept in the page's
// address, so that a view can be bookmarked.

import { followStatus } from "./api.js";
import { addDays, isDay, today } from "./days.js";
import { html, rendered } from "./dom.js";
import { collator, withoutEmpty } from "./format.js";
import { icon } from "./icons.js";
import { field, options, segments, viewLink } from "./widgets.js";

// How many days ago each starts and ends.
const ranges = {
  all: { label: "Any time" },
  today: { label: "Today", from: 0, to: 0 },
  yesterday: { label: "Yesterday", from: 1, to: 1 },
  week: { label: "7 days", from: 6, to: 0 },
  month: { label: "30 days", from: 29, to: 0 },
};
const lists = {
  source: ["Camera", "All cameras"],
  rule: ["Rule", "All rules"],
  label: ["Object", "Any object"],
};
const isTime = (text) => /^([01]\d|2[0-3]):[0-5]\d$/.test(text);
const checks = { from: isDay, to: isDay, from_time: isTime, to_time: isTime };
const noDays = { from: "", to: "", from_time: "", to_time: "" };

// The chosen name is offered even when it is no more, since its events are still in the history.
function choicesOf(key, names, chosen) {
  const sorted = [...new Set([...names, chosen])].filter(Boolean).sort(collator.compare);
  return options([["", lists[key][1]], ...sorted.map((name) => [name, name])], chosen);
}

export class Filters {
  #path;
  #values;
  #usualRange;
  #onChange;
  #sources = [];
  #labels = [];
  #ranges;
  #dayInputs = new Map(); // By key.
  #renderLists = new Map(); // Likewise.
  #fields = html("div.filter-fields");

  // The first of `rangeNames` is the usual one. With `withTimes`, a range's ends have a time of day.
  constructor({ path, parameters, rangeNames, withTimes }, signal, onChange) {
    const isValid = ([key, value]) => !Object.hasOwn(checks, key) || checks[key](value);
    this.#path = path;
    this.#values = Object.fromEntries([...parameters].filter(isValid));
    this.#usualRange = rangeNames[0];
    this.#onChange = onChange;
    if (!rangeNames.includes(this.#values.range)) {
      this.#values.range = "";
    }
    const labels = Object.fromEntries(rangeNames.map((name) => [name, ranges[name].label]));
    this.#ranges = segments("Range", labels, this.range, (range) => {
      this.set({ ...noDays, range });
      this.#showDays();
    });
    this.#fields.append(
      this.#end("from", "From", withTimes),
      this.#end("to", "To", withTimes),
      ...Object.keys(lists).map((key) => this.#list(key)),
    );
    this.element = html(
      "section.filters.card",
      html("div.row", this.#ranges, this.#toggle()),
      this.#fields,
    );
    this.#showDays();
    this.#showLists();
    followStatus(signal, ({ model, models }) => {
      this.#labels = [model, ...models].flatMap((each) => each.labels);
      this.#showLists();
    });
  }

  get values() {
    return withoutEmpty(this.#values);
  }

  // Its name, or nothing when days have been given.
  get range() {
    const hasDays = Object.keys(noDays).some((key) => this.#values[key]);
    return hasDays ? "" : this.#values.range || this.#usualRange;
  }

  // The first and the last day, of which either may be missing.
  get days() {
    const dayOf = (end) => {
      const ago = ranges[this.range]?.[end];
      return ago === undefined ? this.#values[end] : addDays(today(), -ago);
    };
    return withoutEmpty({ from: dayOf("from"), to: dayOf("to") });
  }

  // Those that the API takes as they are.
  get subjects() {
    const { source, rule, label } = this.#values;
    return withoutEmpty({ source, rule, label });
  }

  add(label, control) {
    this.#fields.append(field(label, control));
  }

  set(changes) {
    Object.assign(this.#values, changes);
    history.replaceState(null, "", viewLink(this.#path, this.values));
    for (const button of this.#ranges.children) {
      button.setAttribute("aria-pressed", button.value === this.range);
    }
    this.#showLists();
    this.#onChange();
  }

  follow(sources) {
    this.#sources = sources;
    this.#showLists();
  }

  #toggle() {
    const onclick = ({ currentTarget }) =>
      currentTarget.setAttribute("aria-expanded", this.element.classList.toggle("open"));
    const attributes = { "aria-label": "Filters", "aria-expanded": "false", onclick };
    return html("button.toggle.square", attributes, icon("filter"));
  }

  #end(key, label, withTime) {
    const input = (name, type, text) => {
      const onchange = () => this.#readDays();
      this.#dayInputs.set(name, html("input", { type, "aria-label": text, onchange }));
      return this.#dayInputs.get(name);
    };
    const day = input(key, "date", `${label} day`);
    const time = withTime && input(`${key}_time`, "time", `${label} time`);
    return html(
      `div.end.${withTime ? "timed" : "plain"}`,
      html("span.muted", label),
      html("div.row", day, time),
    );
  }

  #readDays() {
    const given = [...this.#dayInputs].map(([key, { value }]) => [key, value]);
    // A year that is being typed passes through 0002 and 0020.
    if (given.every(([key, value]) => !value || checks[key](value))) {
      this.set({ range: "", ...Object.fromEntries(given) });
    }
  }

  #showDays() {
    const values = { ...this.#values, ...this.days };
    for (const [key, input] of this.#dayInputs) {
      input.value = values[key] ?? "";
    }
  }

  #list(key) {
    const onchange = ({ target }) =>
      this.set({ [key]: target.value, ...(key === "source" && { rule: "" }) });
    const select = html("select", { onchange });
    this.#renderLists.set(key, rendered(select, choicesOf));
    return field(lists[key][0], select);
  }

  #showLists() {
    const { source } = this.#values;
    const rules = this.#sources
      .filter(({ name }) => !source || name === source)
      .flatMap(({ zones, lines }) => [...zones, ...lines]);
    const names = {
      source: this.#sources.map(({ name }) => name),
      rule: rules.map(({ name }) => name),
      label: this.#labels,
    };
    for (const [key, render] of this.#renderLists) {
      render(key, names[key], this.#values[key] ?? "");
    }
  }
}
