// Adding, changing and removing a camera. To try one is to add it and watch what happens.

import { address, causeOf, followStatus, poll, restartable, send, sourceAddress } from "./api.js";
import { confirmThen } from "./dialog.js";
import { html, replace, setText } from "./dom.js";
import { withoutEmpty } from "./format.js";
import { Draft } from "./rules/draft.js";
import { CameraScreen } from "./screen.js";
import { backButton, cameraLink, empty, field, loading, options } from "./widgets.js";

const yesOrNo = [
  ["", "Default"],
  ["true", "Yes"],
  ["false", "No"],
];
const transports = [
  ["", "Default"],
  ["tcp", "TCP"],
  ["udp", "UDP"],
];
const switches = {
  sleep: "Sleep while idle",
  tls_verify: "Check its certificate",
  loop: "Loop a file",
};

function makeControls() {
  const text = (attributes) =>
    html("input", {
      spellcheck: "false",
      autocapitalize: "off",
      autocomplete: "off",
      ...attributes,
    });
  return {
    name: text({ required: true, placeholder: "door" }),
    url: text({ required: true, inputmode: "url", placeholder: "rtsp://camera.example/stream1" }),
    username: text(),
    password: text({ type: "password", autocomplete: "new-password" }),
    fps: text({ type: "number", min: 0, step: "any", placeholder: "Default" }),
    transport: html("select", options(transports)),
    ...Object.fromEntries(
      Object.keys(switches).map((key) => [key, html("select", options(yesOrNo))]),
    ),
  };
}

function readValue(key, text) {
  if (text === "" || key === "password") {
    return text;
  }
  if (key in switches) {
    return text === "true";
  }
  return key === "fps" ? Number(text) : text.trim();
}

class CameraForm {
  #name; // Null until the camera has been added.
  #isNew;
  #settings = null; // Those that the form was filled from, with any that it has no field for.
  #shown = {}; // What each control held then.
  #signal;
  #restart;
  #screen = null;
  #controls = makeControls();
  #problem = html("p.problem", { role: "alert" });
  #note = html("p.muted");
  #try = html("button");
  #keep = html("a.button", "Keep");
  #remove = html("button.quiet", { type: "button", onclick: () => this.#askToRemove() });
  #preview = html("section.stage.card.preview-screen");
  #refusal = html("div");
  #columns;

  constructor(root, name, signal) {
    this.#name = name;
    this.#isNew = !name;
    this.#signal = signal;
    this.#restart = restartable(signal);
    this.#columns = html("div.columns.settings", { hidden: true }, this.#form(), this.#preview);
    const heading = html(
      "div.heading.camera",
      backButton(name ? cameraLink(name) : "#/", "Back"),
      html("h1", name ?? "Add a camera"),
    );
    replace(this.#refusal, loading());
    replace(root, heading, this.#columns, this.#refusal);
    followStatus(signal, (status) => {
      if (status.read_only) {
        this.#restart();
        this.#refuse("This daemon takes no changes", "Its http.max_sources is 0.");
      } else if (this.#columns.hidden) {
        this.#start();
      }
    });
  }

  #start() {
    if (this.#name) {
      this.#watch();
    } else {
      const explanation = "Its picture shows here once you try it, or else why there is none.";
      replace(this.#preview, empty("camera", "Not tried yet", explanation));
      this.#show(false);
      this.#controls.name.focus();
    }
  }

  #form() {
    const controls = this.#controls;
    const onsubmit = (event) => {
      event.preventDefault();
      this.#apply();
    };
    const more = html(
      "div.fields",
      field("RTSP transport", controls.transport),
      Object.entries(switches).map(([key, label]) => field(label, controls[key])),
    );
    return html(
      "form.card.panel",
      { onsubmit },
      field("Name", controls.name),
      field("URL", controls.url),
      html(
        "div.fields",
        field("User name", controls.username),
        field("Password", controls.password),
      ),
      field("Frames to analyse each second", controls.fps),
      html("details.more", html("summary", "More"), more),
      this.#problem,
      html("div.row.wraps", this.#keep, this.#try, this.#remove),
      this.#note,
    );
  }

  #refuse(title, explanation) {
    this.#columns.hidden = true;
    replace(this.#refusal, empty("lock", title, explanation));
  }

  #show(isRunning) {
    const isAdded = Boolean(this.#name);
    this.#columns.hidden = false;
    replace(this.#refusal);
    this.#controls.name.readOnly = isAdded;
    this.#keep.hidden = !isAdded || !this.#isNew;
    this.#remove.hidden = !isAdded;
    this.#keep.href = cameraLink(this.#name);
    this.#keep.classList.toggle("primary", isRunning);
    this.#try.classList.toggle("primary", this.#keep.hidden || !isRunning);
    setText(this.#try, this.#isNew ? (isAdded ? "Try again" : "Try it") : "Apply");
    setText(this.#remove, this.#isNew ? "Discard" : "Remove");
    setText(
      this.#note,
      this.#isNew && isAdded ? "It has been added, and stays unless you discard it." : "",
    );
  }

  #watch() {
    poll(sourceAddress(this.#name), 700, this.#restart(), (source) => this.#follow(source), true);
  }

  #follow(source) {
    if (!this.#screen) {
      this.#screen = new CameraScreen(this.#name, this.#signal);
      replace(this.#preview, this.#screen.element);
    }
    this.#screen.follow(source ?? { state: "stopped" });
    if (!source) {
      this.#refuse("No source has this name", "It may have been removed or renamed.");
    } else if (source.origin !== "api") {
      this.#refuse("This camera is in the config", "Change or remove it there, and reload.");
    } else {
      if (!this.#isNew && !this.#settings) {
        this.#fill(source);
      }
      this.#show(source.state === "running");
    }
  }

  #fill({ name, settings, has_password: hasPassword }) {
    this.#settings = { ...settings, name };
    for (const [key, control] of Object.entries(this.#controls)) {
      control.value = `${this.#settings[key] ?? ""}`;
      this.#shown[key] = control.value;
    }
    const { username, password } = this.#controls;
    username.placeholder = password.placeholder = hasPassword ? "Unchanged" : "";
  }

  #body() {
    const edits = Object.entries(this.#controls)
      .filter(([key, { value }]) => value !== this.#shown[key])
      .map(([key, { value }]) => [key, readValue(key, value)]);
    return withoutEmpty({ ...this.#settings, ...Object.fromEntries(edits) });
  }

  async #apply() {
    this.#try.disabled = true;
    setText(this.#problem, "");
    try {
      const source = await (this.#name
        ? send("PUT", sourceAddress(this.#name), this.#body())
        : send("POST", address("sources"), this.#body()));
      this.#name = source.name;
      this.#follow(source);
      this.#watch();
      this.#preview.scrollIntoView({ block: "nearest" });
    } catch (error) {
      setText(this.#problem, causeOf(error));
    }
    this.#try.disabled = false;
  }

  #askToRemove() {
    const remove = async () => {
      await send("DELETE", sourceAddress(this.#name));
      Draft.forget(this.#name);
      if (!this.#signal.aborted) {
        location.hash = "#/";
      }
    };
    if (this.#isNew) {
      remove().catch((error) => setText(this.#problem, causeOf(error)));
    } else {
      const text = "It stops, and its settings are forgotten. Its history and evidence stay.";
      confirmThen({ title: `Remove ${this.#name}?`, text, action: "Remove it" }, remove);
    }
  }
}

export function showCameraForm(root, parameters, signal) {
  new CameraForm(root, parameters.get("name") || null, signal);
}
