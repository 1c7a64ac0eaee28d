import { html } from "./dom.js";
import { capital } from "./format.js";
import { icon } from "./icons.js";

const tones = { running: "good", connecting: "warn", reconnecting: "bad", failed: "bad" };

export function pill(text, tone = "idle") {
  return html(`span.pill.${tone}`, text);
}

// A camera that sleeps is running, as far as the API is concerned.
export function shownState({ state, asleep }) {
  return asleep ? "asleep" : state;
}

export function statePill(state) {
  return pill(capital(state), tones[state]);
}

export function empty(symbol, title, ...explanation) {
  return html("div.empty", icon(symbol), html("h2", title), html("p", ...explanation));
}

export function loading() {
  return html("div.empty", html("span.spinner", { role: "img", "aria-label": "Loading" }));
}

export function iconButton(symbol, label, onclick) {
  const attributes = { type: "button", title: label, "aria-label": label, onclick };
  return html("button.quiet.square", attributes, icon(symbol));
}

export function searchBox(label, value, onChange) {
  const oninput = (event) => onChange(event.target.value);
  const attributes = { type: "search", placeholder: label, "aria-label": label, value, oninput };
  return html("label.search", icon("search"), html("input", attributes));
}

// Whether each word of the search is in one of the texts.
export function matches(search, texts) {
  const all = texts.join("\n").toLowerCase();
  return search
    .toLowerCase()
    .split(/\s+/)
    .every((word) => all.includes(word));
}

// Buttons of which one is pressed. `choices` maps each value to its label's parts.
export function segments(label, choices, chosen, onChange) {
  const buttons = Object.entries(choices).map(([value, content]) => {
    const onclick = ({ currentTarget }) => {
      for (const button of buttons) {
        button.setAttribute("aria-pressed", button === currentTarget);
      }
      onChange(value);
    };
    return html(
      "button",
      { type: "button", value, "aria-pressed": `${value === chosen}`, onclick },
      content,
    );
  });
  return html("div.segments", { role: "group", "aria-label": label }, buttons);
}

export function figure(label, value, unit = "", tone = "plain") {
  return html(
    `div.figure.${tone}`,
    html("dt", label),
    html("dd", value, unit && html("small", unit)),
  );
}

export function meter(share, tone = "plain") {
  const bar = html("span");
  bar.style.width = `${100 * Math.min(Math.max(share, 0), 1)}%`;
  return html(`span.meter.${tone}`, { "aria-hidden": "true" }, bar);
}

export function field(label, control) {
  return html("label", html("span", label), control);
}

// `choices` is a list of pairs: a value and its text.
export function options(choices, chosen) {
  return choices.map(([value, text]) =>
    html("option", { value, selected: value === chosen }, text),
  );
}

export function viewLink(path, parameters) {
  return `#${path}?${new URLSearchParams(parameters)}`;
}

export function cameraLink(name) {
  return viewLink("/camera", { name });
}

export function backButton(href, label) {
  return html("a.button.quiet.square", { href, "aria-label": label }, icon("back"));
}

export function csvLink() {
  return html("a.button", { download: true }, icon("download"), "CSV");
}
