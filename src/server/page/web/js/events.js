import { html, replace } from "./dom.js";
import { EventList } from "./event-list.js";
import { answers } from "./format.js";
import { empty, matches, searchBox, segments } from "./widgets.js";

const mostShown = 100;
const kinds = {
  all: "All",
  enter: "Enter",
  exit: "Exit",
  dwell: "Dwell",
  cross: "Cross",
  crowd: "Crowd",
};
const choice = { search: "", kind: "all" };

function select(events) {
  const isWanted = ({ kind, source, rule, label, ...rest }) =>
    ["all", kind === "clear" ? "crowd" : kind].includes(choice.kind) &&
    matches(choice.search, [source, rule, label, ...answers(rest)]);
  return events.filter(isWanted).slice(0, mostShown);
}

function nothing(hasEvents) {
  if (hasEvents) {
    return empty("search", "No recent event matches", "Try another search or kind.");
  }
  const how = [
    "Zones and lines make them. Open ",
    html("a", { href: "#/" }, "a camera"),
    " to draw one.",
  ];
  return empty("bell", "No events yet", how);
}

export function showEvents(root, parameters, signal) {
  const list = new EventList(signal, { limit: 1000, select, nothing });
  const choose = (changes) => {
    Object.assign(choice, changes);
    list.show();
  };
  const controls = html(
    "div.row.controls",
    searchBox("Search cameras, rules, labels", choice.search, (search) => choose({ search })),
    segments("Kind", kinds, choice.kind, (kind) => choose({ kind })),
  );
  replace(
    root,
    html("div.heading", html("h1", "Events"), controls),
    html("div.gallery", list.element),
  );
}
