// A story in words.

import { html } from "../dom.js";
import { answers, capital, duration } from "../format.js";
import { eventsOf } from "./stories.js";

const endings = {
  lost: "Lost from view after",
  outage: "The camera dropped out after",
  ended: "The camera was stopped after",
  inactive: "The zone's hours ended after",
  changed: "The zone was edited after",
};

export function headline(story) {
  const events = eventsOf(story);
  const [{ rule, label, track, count, direction, speed }] = events;
  const place = html("strong", rule);
  if (story.type === "crowd") {
    return [html("strong", story.opening ? `Crowd of ${count}` : "Crowd"), " in ", place];
  }
  // A plate is often read only after the car has come in.
  const attributes = Object.assign({}, ...events.map((event) => event.attributes));
  return [
    html("strong", capital(label)),
    html("span.muted", ` ${track} `),
    answers({ attributes }).map((answer) => `(${answer}) `),
    story.type === "cross" ? ["crossed ", place, ` ${direction}ward`] : ["entered ", place],
    speed > 0 && html("span.muted", ` at ${speed.toFixed(1)} m/s`),
  ];
}

// What came of it. Only where endings are not filtered out does the lack of one mean anything.
export function outcome({ type, opening, dwell, closing }, hasEndings) {
  const steps = [];
  if (dwell) {
    steps.push(html("span.long", `Stayed over ${duration(dwell.duration)}`));
  }
  if (closing) {
    const words = endings[closing.reason] ?? (type === "crowd" ? "Cleared after" : "Left after");
    steps.push(html("span", `${words} ${duration(closing.duration)}`));
  } else if (hasEndings && opening && type !== "cross") {
    steps.push(html("span.now", type === "crowd" ? "Still there" : "Still inside"));
  }
  return steps;
}
