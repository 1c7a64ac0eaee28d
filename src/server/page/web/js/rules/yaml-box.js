// A draft's rules as YAML, to be copied into the config.

import { html, setText } from "../dom.js";
import { icon } from "../icons.js";
import { copyText, indented } from "./yaml.js";

export class YamlBox {
  #draft;
  #text = html("pre", { tabindex: 0, "aria-label": "The rules as YAML" });
  #copied = html("span", { "aria-live": "polite" }, "Copy");
  #copy = html("button", { onclick: () => this.#copyYaml() }, icon("copy"), this.#copied);
  #advice = html(
    "p.muted",
    "It goes into the source's entry in the config, in place of such keys.",
  );
  element = html(
    "details.more.part.yaml",
    html("summary", "YAML"),
    html("div", this.#text, html("div.row", this.#copy, this.#advice)),
  );

  constructor(draft) {
    this.#draft = draft;
  }

  // Where it is the only way to keep an edit, it opens at one.
  render(isFaulty, isOnlyWay) {
    const { yaml, isEdited } = this.#draft;
    if (this.#text.textContent !== yaml) {
      setText(this.#text, yaml);
      setText(this.#copied, "Copy");
      this.element.open ||= isEdited && isOnlyWay;
    }
    this.#copy.disabled = isFaulty;
    this.element.hidden = !yaml;
  }

  async #copyYaml() {
    const copied = await copyText(indented(this.#draft.yaml));
    setText(this.#copied, copied ? "Copied" : "Copy by hand");
    if (!copied) {
      getSelection().selectAllChildren(this.#text);
    }
  }
}
