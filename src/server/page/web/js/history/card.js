// One story in the list: when, a crop of the object, what happened, and its clip.

import { html, rendered, replace } from "../dom.js";
import { moment } from "../format.js";
import { icon } from "../icons.js";
import { cameraLink } from "../widgets.js";
import { crop, mayBeSaving, openEvidence } from "./evidence.js";
import { eventsOf, startOf } from "./stories.js";
import { headline, outcome } from "./words.js";

const symbols = { visit: "enter", crowd: "crowd", cross: "cross" };

// What the camera's own clock read, where that differs from the reader's.
function timeThere(start, timeZone) {
  const reading = (zone) =>
    start.toLocaleString([], {
      timeZone: zone,
      weekday: "short",
      hour: "numeric",
      minute: "2-digit",
    });
  try {
    return reading(timeZone) === reading() ? "" : ` · ${reading(timeZone)} there`;
  } catch {
    return ""; // The browser does not know that zone.
  }
}

export class Card {
  #story;
  #files;
  #isCompact;
  #preview = html("div.preview");
  #text = html("div.text");
  #action = html("div.action");

  // A compact one is in a list of one camera, with no headings for the days.
  constructor(type, files, isCompact) {
    this.#files = files;
    this.#isCompact = isCompact;
    this.element = html("li.event", { "data-kind": type }, this.#preview, this.#text, this.#action);
  }

  // `source` is as the API gives it, if it still exists.
  update(story, source, hasEndings) {
    this.#story = story;
    const events = eventsOf(story);
    const clips = events.filter(({ clip }) => this.#files.has(clip));
    const awaited = events.find(({ clip }) => this.#files.lacks(clip));
    const absence = awaited && (mayBeSaving(awaited) ? "Saving clip…" : "No clip");
    const pictured = events.find(({ picture }) => this.#files.has(picture));
    this.#renderPreview(pictured, { width: source?.width, height: source?.height });
    this.#renderText(story, source?.timezone, hasEndings);
    this.#renderAction(clips, clips.length === 0 && absence);
  }

  #open(event, kind) {
    openEvidence(event, kind, headline(this.#story), this.#files);
  }

  #renderPreview = rendered(this.#preview, (event, frame) => {
    const symbol = icon(symbols[this.#story.type]);
    if (!event) {
      return symbol;
    }
    const attributes = {
      "aria-label": "Show the picture",
      onclick: () => this.#open(event, "picture"),
    };
    return html(
      "button",
      attributes,
      crop(event, frame, () => replace(this.#preview, symbol)),
    );
  });

  #renderText = rendered(this.#text, (story, timeZone, hasEndings) => {
    const start = new Date(startOf(story));
    const [{ source }] = eventsOf(story);
    const clock = this.#isCompact
      ? moment(start)
      : start.toLocaleTimeString([], { timeStyle: "medium" });
    const place = !this.#isCompact && [
      " · ",
      html("a", { href: cameraLink(source) }, source),
      timeThere(start, timeZone),
    ];
    return [
      html("p", headline(story)),
      html("p.steps", outcome(story, hasEndings)),
      html("p.muted", html("time", { datetime: start.toISOString() }, clock), place),
    ];
  });

  #renderAction = rendered(this.#action, (clips, absence) => {
    const button = (event, index) =>
      html(
        "button",
        { onclick: () => this.#open(event, "clip") },
        icon("play"),
        index === 0 ? "Clip" : "Stay",
      );
    return [clips.map(button), absence && html("span.muted", absence)];
  });
}
