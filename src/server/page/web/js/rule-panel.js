// The list of a source's rules with their counts, the form for the chosen one, and the YAML.

import { html, replace, setText } from "./dom.js";
import { nounOf } from "./draft.js";
import { capital, number } from "./format.js";
import { icon } from "./icons.js";
import { copyText, indented } from "./yaml.js";

const symbols = { zones: "zone", lines: "line", ignore: "ignore" };

function countsLine(shape, counts) {
  if (shape.kind === "ignore") {
    return "Boxes that stand here are dropped";
  }
  if (!counts) {
    return "Not in the config yet";
  }
  const names =
    shape.kind === "lines"
      ? { in: "in", out: "out" }
      : {
          occupancy: "inside",
          entered: "entered",
          exited: "left",
          ...(counts.dwells > 0 && { dwells: "dwelt" }),
        };
  return Object.entries(names)
    .map(([key, word]) => `${number(counts[key])} ${word}`)
    .join(" · ");
}

export class RulePanel {
  labels = []; // The model's.
  #draft;
  #countsOf;
  #rows = new Map(); // By shape.
  #list = html("ul.rules");
  #none = html(
    "p.muted",
    "None yet. Draw a zone to see who enters and stays, or a line to count who crosses.",
  );
  #text = html("pre", { tabindex: 0, "aria-label": "The rules as YAML" });
  #note = html("p.muted");
  #copied = html("span", { "aria-live": "polite" }, "Copy");
  #copy = html("button.primary", { onclick: () => this.#copyYaml() }, icon("copy"), this.#copied);
  #discard = html("button.quiet", { onclick: () => this.#draft.discard() }, "Discard edits");
  #actions = html("div.row", this.#copy, this.#discard);
  #yaml = html(
    "details.yaml",
    html("summary", "YAML"),
    html("div", this.#text, this.#actions, this.#note),
  );
  element = html(
    "section.card.panel",
    html("h2", "Zones and lines"),
    this.#list,
    this.#none,
    this.#yaml,
  );

  constructor(draft, countsOf, signal) {
    this.#draft = draft;
    this.#countsOf = countsOf;
    draft.addEventListener("list", () => this.#build(), { signal });
    draft.addEventListener("change", () => this.render(), { signal });
    this.#build();
    this.render();
  }

  render() {
    const draft = this.#draft;
    for (const [shape, row] of this.#rows) {
      const problem = draft.problemOf(shape);
      setText(row.title, shape.name.trim() || capital(nounOf(shape.kind)));
      setText(row.detail, problem || countsLine(shape, this.#countsOf(shape)));
      row.detail.className = problem ? "bad" : "muted";
    }
    const isFaulty = draft.shapes.some((shape) => draft.problemOf(shape));
    const yaml = draft.yaml;
    if (this.#text.textContent !== yaml) {
      setText(this.#text, yaml);
      setText(this.#copied, "Copy");
      this.#yaml.open ||= draft.isEdited;
    }
    const advice = draft.isEdited
      ? "Nothing has changed yet. Paste this into the source's entry in the config, in place of any such keys, and reload."
      : "These are the rules that run now.";
    setText(this.#note, isFaulty ? "Mend the rules marked above first." : advice);
    this.#copy.disabled = isFaulty;
    this.#discard.hidden = !draft.isEdited;
    this.#yaml.hidden = !yaml;
    this.#none.hidden = !draft.loaded || draft.shapes.length > 0;
  }

  async #copyYaml() {
    const copied = await copyText(indented(this.#draft.yaml));
    setText(this.#copied, copied ? "Copied" : "Copy by hand");
    if (!copied) {
      getSelection().selectAllChildren(this.#text);
    }
  }

  #build() {
    const focused = [...this.#rows].find(([, row]) => row.button === document.activeElement)?.[0];
    this.#rows = new Map(this.#draft.shapes.map((shape) => [shape, this.#row(shape)]));
    replace(
      this.#list,
      [...this.#rows.values()].map((row) => row.element),
    );
    this.#rows.get(focused)?.button.focus();
  }

  #row(shape) {
    const isOpen = shape === this.#draft.selected;
    const [title, detail] = [html("strong"), html("span")];
    const attributes = {
      "aria-expanded": `${isOpen}`,
      onclick: () => this.#draft.select(isOpen ? null : shape),
    };
    const swatch = html(`span.swatch.${shape.kind}`, icon(symbols[shape.kind]));
    const button = html("button.rule", attributes, swatch, html("span.text", title, detail));
    return { title, detail, button, element: html("li", button, isOpen && this.#form(shape)) };
  }

  #edit(change) {
    return (event) => {
      change(event.target);
      this.#draft.changed();
    };
  }

  #form(shape) {
    const rename = this.#edit(({ value }) => (shape.name = value));
    const fields = shape.kind !== "ignore" && [
      html(
        "label",
        "Name",
        html("input", { value: shape.name, spellcheck: "false", oninput: rename }),
      ),
      html("label", "Applies to", this.#classChoice(shape)),
      html(
        "div.row.whole",
        html("span.muted", "Save"),
        ["picture", "clip"].map((kind) => this.#evidenceChoice(shape, kind)),
      ),
    ];
    const flip = html(
      "button",
      { onclick: this.#edit(() => shape.points.reverse()) },
      icon("flip"),
      "Swap in and out",
    );
    const remove = html(
      "button",
      { onclick: () => this.#draft.remove(shape) },
      icon("trash"),
      "Delete",
    );
    return html("div.form", fields, html("div.row.whole", shape.kind === "lines" && flip, remove));
  }

  #classChoice(shape) {
    const current = shape.keys.classes ?? [];
    const lists = [[], current, ...this.labels.map((label) => [label])];
    const choices = new Map(
      lists.map((list) => [JSON.stringify(list), list.join(", ") || "Any object"]),
    );
    const options = [...choices].map(([value, text]) =>
      html("option", { value, selected: value === JSON.stringify(current) }, text),
    );
    return html(
      "select",
      { onchange: this.#edit(({ value }) => (shape.keys.classes = JSON.parse(value))) },
      options,
    );
  }

  #evidenceChoice(shape, kind) {
    const has = (wanted) => Boolean(shape.keys.evidence?.includes(wanted));
    const onchange = this.#edit(({ checked }) => {
      shape.keys.evidence = ["picture", "clip"].filter((each) =>
        each === kind ? checked : has(each),
      );
    });
    return html(
      "label.check",
      html("input", { type: "checkbox", checked: has(kind), onchange }),
      `a ${kind}`,
    );
  }
}
