// The history of all cameras, with its filters. Its days and times are by the reader's clock.

import { address, poll, restartable } from "../api.js";
import { addDays, today } from "../days.js";
import { html, replace } from "../dom.js";
import { Filters } from "../filters.js";
import { withoutEmpty } from "../format.js";
import { csvLink, empty, options } from "../widgets.js";
import { Feed } from "./feed.js";

const choices = new Map([
  ["", { label: "Everything", kinds: [] }],
  ["visit", { label: "Visits", kinds: ["enter", "dwell", "exit"] }],
  ["dwell", { label: "Long stays", kinds: ["dwell"] }],
  ["cross", { label: "Crossings", kinds: ["cross"] }],
  ["crowd", { label: "Crowds", kinds: ["crowd", "clear"] }],
]);

function instant(day, time, addedMinutes = 0) {
  return new Date(Date.parse(`${day}T${time}`) + 60000 * addedMinutes).toISOString();
}

// The last day, or minute, is taken whole. A range such as "today" runs on past midnight.
function boundsOf({ days, range, values: { from_time: fromTime, to_time: toTime } }) {
  const since = (days.from || fromTime) && instant(days.from ?? today(), fromTime ?? "00:00");
  if (toTime) {
    return { since, until: instant(days.to ?? today(), toTime, 1) };
  }
  const hasEnd = days.to && !(range && days.to === today());
  return { since, until: hasEnd ? instant(addDays(days.to, 1), "00:00") : undefined };
}

function nothing() {
  const link = html("a", { href: "#/" }, "a camera");
  const advice = [
    "Try other days or filters. Zones and lines make events: open ",
    link,
    " to draw one.",
  ];
  return empty("history", "No events", advice);
}

export function showHistory(root, parameters, signal) {
  const restart = restartable(signal);
  const feed = new Feed({ nothing });
  const csv = csvLink();
  const ask = () => {
    const { kind, attribute } = filters.values;
    const bounds = boundsOf(filters);
    const query = [
      ...Object.entries(withoutEmpty({ ...bounds, ...filters.subjects, attribute })),
      ...(choices.get(kind)?.kinds ?? []).map((each) => ["kind", each]),
    ];
    const isPast = Date.parse(bounds.until) < Date.now();
    csv.href = address("history", [...query, ["format", "csv"]]);
    feed.ask(query, restart(), !isPast && !attribute && kind !== "dwell");
  };
  const rangeNames = ["all", "today", "yesterday", "week", "month"];
  const filters = new Filters(
    { path: "/history", parameters, rangeNames, withTimes: true },
    signal,
    ask,
  );
  const kinds = [...choices].map(([value, { label }]) => [value, label]);
  const setKind = ({ target }) => filters.set({ kind: target.value });
  const setAttribute = ({ target }) => filters.set({ attribute: target.value.trim() });
  filters.add("Kind", html("select", { onchange: setKind }, options(kinds, filters.values.kind)));
  filters.add(
    "Attribute",
    html("input", {
      value: filters.values.attribute,
      placeholder: "Such as a plate",
      spellcheck: "false",
      onchange: setAttribute,
    }),
  );
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const heading = html(
    "div.heading.titled",
    html("h1", "History"),
    html("p.muted", `Times in ${zone}`),
    csv,
  );
  replace(root, html("div.stack.history", heading, filters.element, feed.element));
  poll(address("sources"), 5000, signal, ({ sources }) => {
    filters.follow(sources);
    feed.follow(sources);
  });
  ask();
}
