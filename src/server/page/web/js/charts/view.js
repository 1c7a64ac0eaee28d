// Counts over time, their totals, and the heat maps. Its days and hours are each camera's own.

import { address, causeOf, getCounts, poll, repeat, restartable } from "../api.js";
import { addDays, countDays, today } from "../days.js";
import { html, rendered, replace } from "../dom.js";
import { Filters } from "../filters.js";
import { capital, number } from "../format.js";
import { sumBy } from "../today.js";
import { csvLink, empty, loading, segments } from "../widgets.js";
import { BarChart } from "./bar-chart.js";
import { HeatMaps } from "./heat-maps.js";
import { periods, toBars } from "./periods.js";

const interval = 10000;
const mostTotals = 200;
const crossings = [
  { key: "in", label: "In", colour: "--first-series" },
  { key: "out", label: "Out", colour: "--second-series" },
];
const visits = [
  { key: "entered", label: "Entered", colour: "--first-series" },
  { key: "dwells", label: "Stayed long", colour: "--second-series" },
];

function totalsTable(rows) {
  const columns = [...crossings, ...visits].filter(({ key }) => rows.some((row) => row[key] > 0));
  const titles = ["Camera", "Rule", "Object"].map((title) => html("th", title));
  const head = html(
    "tr",
    titles,
    columns.map(({ label }) => html("th.number", label)),
  );
  const line = (row) =>
    html(
      "tr",
      [row.source, row.rule, row.label].map((text) => html("td", text)),
      columns.map(({ key }) => html("td.number", row[key] > 0 ? number(row[key]) : "–")),
    );
  const table = html(
    "table.totals",
    html("thead", head),
    html("tbody", rows.slice(0, mostTotals).map(line)),
  );
  const rest = rows.length - mostTotals;
  return (
    rows.length > 0 && [
      html("h2", "Totals"),
      html("div.scrolls", table),
      rest > 0 && html("p.muted", `The CSV has these and ${number(rest)} more.`),
    ]
  );
}

function notice(title, explanation) {
  return title === "loading" ? loading() : title && empty("chart", title, explanation);
}

class ChartsView {
  #filters;
  #restart;
  #charts;
  #heatMaps;
  #periods;
  #csv = csvLink();
  #notice = html("div.card");
  #totals = html("section.card.panel");
  #renderNotice = rendered(this.#notice, notice);
  #renderTotals = rendered(this.#totals, totalsTable);

  constructor(root, parameters, signal) {
    const rangeNames = ["today", "yesterday", "week", "month"];
    this.#restart = restartable(signal);
    this.#filters = new Filters({ path: "/charts", parameters, rangeNames }, signal, () =>
      this.#ask(),
    );
    this.#charts = [
      new BarChart("Crossings of lines", crossings, signal),
      new BarChart("Visits to zones", visits, signal),
    ];
    this.#heatMaps = new HeatMaps(signal);
    const labels = Object.fromEntries(
      Object.entries(periods).map(([key, { label }]) => [key, label]),
    );
    this.#periods = segments("Period", labels, "", (by) => this.#filters.set({ by }));
    replace(
      root,
      html(
        "div.heading.titled",
        html("h1", "Charts"),
        html("p.muted", "By each camera's clock"),
        this.#periods,
        this.#csv,
      ),
      this.#filters.element,
      this.#notice,
      html(
        "div.charts",
        this.#charts.map(({ element }) => element),
      ),
      this.#heatMaps.element,
      this.#totals,
    );
    poll(address("sources"), 5000, signal, ({ sources }) => {
      this.#filters.follow(sources);
      this.#heatMaps.follow(sources);
    });
    this.#ask();
  }

  // The chosen one if the range has room for it, or else one that suits the range.
  #choosePeriod(dayCount) {
    const fits = (name) => Object.hasOwn(periods, name) && dayCount <= periods[name].mostDays;
    const name = [this.#filters.values.by, dayCount <= 2 ? "hour" : "day"].find(fits);
    for (const button of this.#periods.children) {
      button.setAttribute("aria-pressed", button.value === name);
      button.disabled = !fits(button.value);
    }
    return periods[name];
  }

  #ask() {
    const signal = this.#restart();
    const { days, range, subjects } = this.#filters;
    const last = days.to ?? today();
    const first = days.from ?? last;
    const period = this.#choosePeriod(countDays(first, last));
    this.#show([], []);
    this.#csv.hidden = first > last || !period;
    if (this.#csv.hidden) {
      this.#heatMaps.ask(null);
      this.#renderNotice("Choose other days", "A range runs forwards, for ten years at most.");
      return;
    }
    // A camera's today need not be the reader's.
    const bounds =
      range === "today" ? { since: "today" } : { since: first, until: addDays(last, 1) };
    const query = { by: period.by, ...bounds, ...subjects };
    const use = (rows) => {
      const seen = [...new Set(rows.map(({ start }) => start.slice(0, 10)))].sort();
      const ends = range === "today" && seen.length > 0 ? [seen[0], seen.at(-1)] : [first, last];
      this.#show(rows, toBars(rows, period, ...ends));
      this.#renderNotice(rows.length === 0 && "Nothing was counted", "Try other days or filters.");
    };
    const fail = (error) => this.#renderNotice("No counts", `${capital(causeOf(error))}.`);
    this.#csv.href = address("counts", { ...query, format: "csv" });
    this.#renderNotice("loading");
    this.#heatMaps.ask({ bounds, ...subjects });
    repeat((visible) => getCounts(query, visible), interval, signal, use, fail);
  }

  #show(rows, bars) {
    for (const chart of this.#charts) {
      chart.show(bars);
    }
    const sums = sumBy(rows, ({ source, rule, label }) => JSON.stringify([source, rule, label]));
    this.#renderTotals([...sums.values()]);
  }
}

export function showCharts(root, parameters, signal) {
  new ChartsView(root, parameters, signal);
}
