// The fields for every key of a rule. They write straight into the draft, and the daemon judges
// the values when they are saved.

import { html, replace } from "../dom.js";
import { withoutEmpty } from "../format.js";
import { icon } from "../icons.js";
import { field, options } from "../widgets.js";

const directions = [
  ["", "Both ways"],
  ["in", "Only in"],
  ["out", "Only out"],
];

// `set` is given undefined for an empty field.
function numberField(label, value, placeholder, set) {
  const oninput = ({ target }) => set(target.value === "" ? undefined : target.valueAsNumber);
  const attributes = { type: "number", min: 0, step: "any", inputmode: "decimal" };
  return field(label, html("input", { ...attributes, value, placeholder, oninput }));
}

function keyField(keys, key, label, placeholder) {
  return numberField(label, keys[key], placeholder, (value) => {
    keys[key] = value;
  });
}

function crowdFields(keys) {
  const crowd = { over: keys.crowd?.over, for: keys.crowd?.for };
  const part = (key, label, placeholder) =>
    numberField(label, crowd[key], placeholder, (value) => {
      crowd[key] = value;
      const given = withoutEmpty(crowd);
      keys.crowd = Object.keys(given).length > 0 ? given : undefined;
    });
  return [part("over", "Crowd: more than", "None"), part("for", "Crowd: for seconds", "0")];
}

function directionField(keys) {
  const oninput = ({ target }) => {
    keys.direction = target.value;
  };
  return field("Direction", html("select", { oninput }, options(directions, keys.direction)));
}

// The chosen labels as buttons that take them away, under a list that adds one.
function classFields(keys, labelsOf, changed) {
  const [select, chips] = [html("select"), html("div.row.wraps.whole.chips")];
  const choose = (classes) => {
    keys.classes = classes;
    fill();
    changed();
  };
  const chip = (label) => {
    const onclick = () => choose(keys.classes.filter((other) => other !== label));
    return html("button", { "aria-label": `Leave out ${label}`, onclick }, label, icon("close"));
  };
  const fill = () => {
    const chosen = keys.classes ?? [];
    const rest = labelsOf().filter((label) => !chosen.includes(label));
    const first = ["", chosen.length > 0 ? "Add another…" : "Any object"];
    replace(select, options([first, ...rest.map((label) => [label, label])], ""));
    replace(chips, chosen.map(chip));
  };
  select.onchange = () => select.value && choose([...(keys.classes ?? []), select.value]);
  fill();
  return [field("Applies to", select), chips];
}

function evidenceFields(keys) {
  const all = ["picture", "clip"];
  const has = (kind) => Boolean(keys.evidence?.includes(kind));
  const box = (kind) => {
    const oninput = ({ target }) => {
      keys.evidence = all.filter((each) => (each === kind ? target.checked : has(each)));
    };
    const input = html("input", { type: "checkbox", checked: has(kind), oninput });
    return html("label.check", input, `a ${kind}`);
  };
  return html("div.row.whole", html("span.muted", "Each event saves"), all.map(box));
}

// For a rule or for the source. `usual` says what an empty field of hours means.
export function hoursFields(keys, usual) {
  const setSpans = ({ target }) => {
    const lines = target.value.split("\n").map((line) => line.trim());
    keys.active = lines.filter(Boolean);
  };
  const setZone = ({ target }) => {
    keys.timezone = target.value.trim();
  };
  const spans = html(
    "textarea",
    {
      rows: 2,
      spellcheck: "false",
      placeholder: `${usual}, or such as\nmon-fri 08:00-18:00`,
      oninput: setSpans,
    },
    keys.active?.join("\n"),
  );
  const zone = html("input", {
    value: keys.timezone,
    list: "time-zones",
    spellcheck: "false",
    placeholder: "The source's own",
    oninput: setZone,
  });
  return html(
    "div.whole.stack.close",
    field("Active hours, one span a line", spans),
    field("Time zone", zone),
  );
}

export function timeZoneList() {
  const zones = Intl.supportedValuesOf("timeZone").map((value) => html("option", { value }));
  return html("datalist", { id: "time-zones" }, zones);
}

function ruleFields(shape, labelsOf, changed) {
  const { kind, keys } = shape;
  const rename = ({ target }) => {
    shape.name = target.value;
  };
  const rare = html(
    "div.fields",
    keyField(keys, "hysteresis", "Hysteresis, 0 to 0.5", "0.02"),
    keyField(keys, "debounce", "Debounce, seconds", "0.1"),
    hoursFields(keys, "The source's"),
  );
  const hasRare = ["hysteresis", "debounce", "active", "timezone"].some(
    (key) => key in withoutEmpty(keys),
  );
  return [
    field("Name", html("input", { value: shape.name, spellcheck: "false", oninput: rename })),
    classFields(keys, labelsOf, changed),
    kind === "zones"
      ? [crowdFields(keys), keyField(keys, "dwell", "Long stay, seconds", "None")]
      : directionField(keys),
    keyField(keys, "cooldown", "Cooldown, seconds", "0"),
    evidenceFields(keys),
    html("details.more.whole", { open: hasRare }, html("summary", "Hours and tuning"), rare),
  ];
}

function groundFields({ keys }) {
  const side = (index) =>
    numberField(`Side ${index + 1}, metres`, keys.metres?.[index] || undefined, "", (value) => {
      keys.metres = (keys.metres ?? [0, 0]).with(index, value ?? 0);
    });
  return [side(0), side(1)];
}

export function ruleForm(shape, draft, labelsOf) {
  const changed = () => draft.changed();
  const flip = () => {
    shape.points.reverse();
    changed();
  };
  const fields = { zones: ruleFields, lines: ruleFields, ground: groundFields }[shape.kind];
  const buttons = html(
    "div.row.whole",
    shape.kind === "lines" && html("button", { onclick: flip }, icon("flip"), "Swap in and out"),
    html("button", { onclick: () => draft.remove(shape) }, icon("trash"), "Delete"),
  );
  return html("div.form.fields", { oninput: changed }, fields?.(shape, labelsOf, changed), buttons);
}
