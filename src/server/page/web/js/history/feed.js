// The history as a list of cards, newest first. It keeps up with new events until older ones are
// asked for.

import { address, causeOf, getJson, repeat, restartable, sleep } from "../api.js";
import { arrange, html, rendered, replace, setText } from "../dom.js";
import { capital } from "../format.js";
import { loading } from "../widgets.js";
import { Card } from "./card.js";
import { SavedFiles } from "./evidence.js";
import { eventsOf, startOf, subjectOf, toStories } from "./stories.js";

const interval = 2000;
const pageSize = 100; // Events.
const compactSize = 24;
const compactCards = 6;
const slack = 5000; // Milliseconds by which a start may differ from what a duration makes it.
const dayFormat = new Intl.DateTimeFormat([], { dateStyle: "full" });

// A story's first event may be on an older page, before the range, or without the wanted attribute.
async function findOpening(story, signal) {
  const [first] = eventsOf(story);
  const start = startOf(story);
  // A crowd is reported some time after its duration has begun.
  const latest = Math.min(
    Date.parse(first.time) + 1,
    story.type === "crowd" ? Infinity : start + slack,
  );
  const url = address("history", {
    source: first.source,
    rule: first.rule,
    kind: story.type === "crowd" ? "crowd" : "enter",
    since: new Date(Math.max(start - slack, 0)).toISOString(),
    until: new Date(Math.max(latest, 0)).toISOString(),
  });
  const { events } = await getJson(url, signal);
  return events.find((event) => subjectOf(event) === subjectOf(first));
}

export class Feed {
  #isCompact;
  #query = {};
  #hasEndings = true;
  #signal;
  #restart;
  #events = null;
  #next = null;
  #openings = new Map(); // See toStories.
  #stories = [];
  #files = new SavedFiles();
  #isCompleting = false;
  #sources = new Map(); // By name.
  #items = new Map(); // Cards by their first event's id, and headings by their day.
  #problem = html("p.problem", { role: "status" });
  #list = html("ol.events");
  #notice = html("div");
  #newest = html(
    "button",
    { hidden: true, onclick: () => this.#followNewest() },
    "Show the newest",
  );
  #older = html("button", { hidden: true, onclick: () => this.#loadOlder() }, "Show older");
  #renderNotice;
  element = html("div.feed", this.#problem, this.#newest, this.#list, this.#notice, this.#older);

  // `nothing` gives what to show when no event matches.
  constructor({ isCompact = false, nothing }) {
    this.#isCompact = isCompact;
    this.#renderNotice = rendered(this.#notice, (state) => ({ loading, nothing })[state]?.());
  }

  // Takes the parameters of `history`, as an object or as pairs. It goes on until `signal` aborts.
  ask(query, signal, hasEndings = true) {
    this.#query = [...new URLSearchParams(query)];
    this.#hasEndings = hasEndings;
    this.#signal = signal;
    this.#restart = restartable(signal);
    this.#followNewest();
  }

  follow(sources) {
    this.#sources = new Map(sources.map((source) => [source.name, source]));
    this.#show();
  }

  #page(signal, ...more) {
    const limit = ["limit", this.#isCompact ? compactSize : pageSize];
    return getJson(address("history", [...this.#query, limit, ...more]), signal);
  }

  #followNewest() {
    this.#events = null;
    this.#stories = [];
    this.#newest.hidden = this.#older.hidden = true;
    replace(this.#list);
    this.#renderNotice("loading");
    const signal = this.#restart();
    const use = ({ events, next }) => {
      // Cards must not move under someone who is reading further down.
      const isHeld =
        !this.#isCompact && this.#events && this.element.getBoundingClientRect().top < 0;
      this.#take(isHeld ? this.#events : events, isHeld ? this.#next : next);
    };
    repeat(
      (visible) => this.#page(visible),
      interval,
      signal,
      use,
      (error) => this.#fail(error),
    );
  }

  async #loadOlder() {
    const signal = this.#restart();
    this.#newest.hidden = false;
    try {
      const { events, next } = await this.#page(signal, ["cursor", this.#next]);
      this.#take([...this.#events, ...events], next);
    } catch (error) {
      if (!signal.aborted) {
        this.#fail(error);
      }
    }
    while (!signal.aborted) {
      await sleep(interval, signal);
      if (!document.hidden) {
        this.#complete();
      }
    }
  }

  #fail(error) {
    setText(this.#problem, `${capital(causeOf(error))}.`);
    if (!this.#events) {
      this.#renderNotice("");
    }
  }

  #take(events, next) {
    const ids = new Set(events.map(({ id }) => id));
    this.#openings = new Map([...this.#openings].filter(([id]) => ids.has(id)));
    this.#events = events;
    this.#next = next;
    this.#older.hidden = this.#isCompact || !next;
    setText(this.#problem, "");
    this.#show();
    this.#complete();
  }

  // Fetches what the cards lack. What fails is tried again in the next round.
  async #complete() {
    if (this.#isCompleting) {
      return;
    }
    this.#isCompleting = true;
    const signal = this.#signal;
    try {
      for (const story of this.#stories.filter(({ opening }) => !opening)) {
        const [{ id }] = eventsOf(story);
        if (!this.#openings.has(id)) {
          this.#openings.set(id, await findOpening(story, signal));
        }
      }
      this.#show();
      await this.#files.check(this.#stories.flatMap(eventsOf), signal);
      this.#show();
    } catch {
      // The list's own request tells the reader.
    }
    this.#isCompleting = false;
  }

  #show() {
    if (!this.#events) {
      return;
    }
    const stories = toStories(this.#events, this.#openings);
    this.#stories = this.#isCompact ? stories.slice(0, compactCards) : stories;
    const old = this.#items;
    this.#items = new Map();
    const keep = (key, make) => {
      this.#items.set(key, this.#items.get(key) ?? old.get(key) ?? make());
      return this.#items.get(key);
    };
    for (const story of this.#stories) {
      const [{ id, source }] = eventsOf(story);
      if (!this.#isCompact) {
        const day = dayFormat.format(startOf(story));
        keep(day, () => ({ element: html("li.day", html("h2", day)) }));
      }
      const card = keep(id, () => new Card(story.type, this.#files, this.#isCompact));
      card.update(story, this.#sources.get(source), this.#hasEndings);
    }
    arrange(
      this.#list,
      [...this.#items.values()].map(({ element }) => element),
    );
    this.#renderNotice(stories.length === 0 ? "nothing" : "");
  }
}
