// The list of a source's rules with their counts, which rules are in force, and the way to save them.

import { causeOf } from "../api.js";
import { confirmThen } from "../dialog.js";
import { html, rendered, replace, setText } from "../dom.js";
import { capital, number } from "../format.js";
import { icon } from "../icons.js";
import { pill } from "../widgets.js";
import { kinds } from "./draft.js";
import { hoursFields, ruleForm, timeZoneList } from "./rule-form.js";
import { YamlBox } from "./yaml-box.js";

const origins = { saved: "Saved here", config: "From the config", api: "From the API" };
const purposes = {
  ignore: "Boxes that stand here are dropped",
  ground: "Gives each object's speed",
};

function titleOf({ name, kind }) {
  return name.trim() || capital(kinds[kind].noun);
}

function countsLine({ kind }, counts) {
  if (!counts) {
    return purposes[kind] ?? "Not in force yet";
  }
  const say = (key, word) => `${number(counts[key])} ${word}`;
  const totals =
    kind === "lines"
      ? [say("in", "in"), say("out", "out")]
      : [say("entered", "entered"), counts.dwells > 0 && say("dwells", "stayed long")];
  const now = kind === "zones" && say("occupancy", counts.crowded ? "inside, a crowd" : "inside");
  const period = counts.isToday ? " today" : "";
  return [now, `${totals.filter(Boolean).join(", ")}${period}`].filter(Boolean).join("\n");
}

function hoursLine({ active, timezone }) {
  return [active?.join("; ") || "Always active", timezone].filter(Boolean).join(" · ");
}

export class RulePanel {
  #draft;
  #countsOf;
  #onSaved;
  #context = { canSave: false, labels: [], isAdded: false };
  #isSaving = false;
  #refused = ""; // The rules that the problem is about, as JSON.
  #rows = new Map(); // By shape.
  #origin = html("span.origin", { title: "Where the rules in force come from" });
  #list = html("ul.rules");
  #none = html(
    "p.muted",
    "None yet. Draw a zone to see who enters and stays, or a line to count who crosses.",
  );
  #hoursText = html("span.muted");
  #hoursFields = html("div.fields", { oninput: () => this.#draft.changed() });
  #hours = html("details.more.part", html("summary", "Hours ", this.#hoursText), this.#hoursFields);
  #problem = html("p.problem", { role: "alert" });
  #note = html("p.muted", { role: "status" });
  #save = html("button.primary", { onclick: () => this.#saveDraft() }, "Save");
  #discard = html("button.quiet", { onclick: () => this.#draft.discard() }, "Discard edits");
  #goBack = html("button", { onclick: () => this.#askToGoBack() });
  #actions = html(
    "div.saving",
    this.#problem,
    this.#note,
    html("div.row.wraps", this.#save, this.#discard, this.#goBack),
  );
  #yaml;
  #renderOrigin = rendered(
    this.#origin,
    (origin) => origins[origin] && pill(origins[origin], origin === "saved" ? "good" : "idle"),
  );

  // `onSaved` is called when the rules in force have been changed from here.
  constructor(draft, countsOf, signal, onSaved) {
    this.#draft = draft;
    this.#countsOf = countsOf;
    this.#onSaved = onSaved;
    this.#yaml = new YamlBox(draft);
    this.element = html(
      "section.card.panel",
      html("div.row.spread", html("h2", "Rules"), this.#origin),
      this.#list,
      this.#none,
      this.#actions,
      html("div.parts", this.#hours, this.#yaml.element),
      timeZoneList(),
    );
    draft.addEventListener("list", () => this.#build(), { signal });
    draft.addEventListener("change", () => this.#render(), { signal });
    this.#build();
    this.#render();
  }

  // Takes whether rules can be saved, the model's labels, and whether the API added the source.
  follow(context) {
    const hadLabels = this.#context.labels.length > 0;
    this.#context = context;
    if (!hadLabels && context.labels.length > 0) {
      this.#build();
    }
    this.#render();
  }

  #render() {
    const draft = this.#draft;
    for (const [shape, row] of this.#rows) {
      const problem = draft.problemOf(shape);
      setText(row.title, titleOf(shape));
      setText(row.detail, problem || countsLine(shape, this.#countsOf(shape)));
      row.detail.className = problem ? "bad" : "muted";
    }
    const isFaulty = draft.shapes.some((shape) => draft.problemOf(shape));
    this.#renderOrigin(draft.origin);
    this.#none.hidden = !draft.loaded || draft.shapes.length > 0;
    this.#hours.hidden = !draft.loaded;
    setText(this.#hoursText, hoursLine(draft.hours));
    this.#renderActions(isFaulty);
    this.#yaml.render(isFaulty, !this.#context.canSave);
  }

  #renderActions(isFaulty) {
    const { isEdited, origin, rules } = this.#draft;
    const { canSave, isAdded } = this.#context;
    if (this.#refused !== JSON.stringify(rules)) {
      setText(this.#problem, "");
    }
    setText(this.#note, isEdited ? this.#advice(isFaulty) : "");
    this.#save.hidden = !isEdited || !canSave;
    this.#save.disabled = isFaulty || this.#isSaving;
    this.#discard.hidden = !isEdited;
    this.#goBack.hidden = isEdited || !canSave || origin !== "saved";
    setText(this.#goBack, `Go back to the ${isAdded ? "source's own" : "config's"} rules`);
    this.#actions.hidden = !isEdited && this.#goBack.hidden;
    this.#actions.classList.toggle("edited", isEdited);
  }

  #advice(isFaulty) {
    if (isFaulty) {
      return "Mend the marked rules first.";
    }
    if (!this.#context.canSave) {
      return "This daemon takes no changes. Copy the YAML into its config.";
    }
    return this.#draft.isOvertaken
      ? "The rules in force have changed since you began. Saving replaces them."
      : "Your edits apply once they are saved.";
  }

  async #saveDraft() {
    this.#isSaving = true;
    setText(this.#problem, "");
    this.#render();
    try {
      await this.#draft.save();
      this.#onSaved();
    } catch (error) {
      const { shape, problem } = this.#draft.locate(causeOf(error));
      this.#refused = JSON.stringify(this.#draft.rules);
      this.#draft.select(shape ?? this.#draft.selected);
      setText(this.#problem, `Not saved. ${shape ? `${titleOf(shape)}: ` : ""}${problem}`);
    }
    this.#isSaving = false;
    this.#render();
  }

  #askToGoBack() {
    const question = {
      title: "Delete the saved rules?",
      text: "The source's own rules then apply at once. To keep these, copy their YAML first.",
      action: "Go back",
    };
    confirmThen(question, () => this.#draft.goBack().then(this.#onSaved));
  }

  #build() {
    const focused = [...this.#rows].find(([, row]) => row.button === document.activeElement)?.[0];
    this.#rows = new Map(this.#draft.shapes.map((shape) => [shape, this.#row(shape)]));
    replace(
      this.#list,
      [...this.#rows.values()].map((row) => row.element),
    );
    replace(this.#hoursFields, hoursFields(this.#draft.hours, "Always"));
    this.#rows.get(focused)?.button.focus();
  }

  #row(shape) {
    const isOpen = shape === this.#draft.selected;
    const [title, detail] = [html("strong"), html("span")];
    const attributes = {
      "aria-expanded": `${isOpen}`,
      onclick: () => this.#draft.select(isOpen ? null : shape),
    };
    const swatch = html(`span.swatch.${shape.kind}`, icon(kinds[shape.kind].symbol));
    const button = html("button.rule", attributes, swatch, html("span.text", title, detail));
    const form = isOpen && ruleForm(shape, this.#draft, () => this.#context.labels);
    return { title, detail, button, element: html("li", button, form) };
  }
}
