// Recent events as a list that keeps itself up to date, with their pictures and clips.

import { address, getJson, poll, repeated } from "./api.js";
import { arrange, html, rendered, replace } from "./dom.js";
import { answers, capital, duration, moment } from "./format.js";
import { icon } from "./icons.js";
import { cameraLink, iconButton, loading } from "./widgets.js";

const savingTime = 120; // Seconds after an event for which its files are expected.
const recheck = 30000; // Milliseconds between looks for a file that is overdue.

function describeCrowd({ kind, count, rule, duration: seconds }) {
  return kind === "crowd"
    ? [html("strong", `Crowd of ${count}`), " in ", html("strong", rule)]
    : [html("strong", "Crowd"), " cleared in ", html("strong", rule), ` after ${duration(seconds)}`];
}

function describe(event) {
  const { kind, label, track, rule, direction, speed, duration: seconds } = event;
  if (kind === "crowd" || kind === "clear") {
    return describeCrowd(event);
  }
  const deeds = {
    enter: ["entered ", ""],
    exit: ["left ", ` after ${duration(seconds ?? 0)}`],
    dwell: ["stayed in ", ` for ${duration(seconds ?? 0)}`],
    cross: ["crossed ", ` ${direction === "in" ? "inward" : "outward"}`],
  };
  const [before, after] = deeds[kind] ?? [`${kind} `, ""];
  return [
    html("strong", capital(label)),
    html("span.muted", ` ${track} `),
    answers(event).map((answer) => `(${answer}) `),
    before,
    html("strong", rule),
    after,
    speed > 0 && html("span.muted", ` at ${speed.toFixed(1)} m/s`),
  ];
}

function evidenceAddress(path) {
  return address("evidence", { path });
}

function openEvidence(event, saved, withClip) {
  const picture = saved.picture && evidenceAddress(event.picture);
  const source = withClip ? evidenceAddress(event.clip) : picture;
  const problem = html("p.problem", { role: "alert" });
  const onerror = () =>
    replace(
      problem,
      withClip
        ? "This browser cannot play the clip, or it has been deleted. Try downloading it."
        : "The picture has been deleted.",
    );
  const media = withClip
    ? html("video", {
        src: `${source}#t=${event.clip_offset ?? 0}`,
        poster: picture,
        controls: true,
        autoplay: true,
        playsinline: true,
        onerror,
      })
    : html("img", { src: source, alt: "The event's picture", onerror });
  const dialog = html(
    "dialog.card",
    { "aria-label": "Event", onclick: ({ target }) => target === dialog && dialog.close() },
    html(
      "div.row.spread",
      html(
        "div",
        html("h2", describe(event)),
        html("p.muted", `${event.source} · ${moment(event.time)}`),
      ),
      html(
        "div.row",
        html("a.button", { href: source, download: true }, "Download"),
        iconButton("close", "Close", () => dialog.close()),
      ),
    ),
    media,
    problem,
  );
  const open = new AbortController();
  addEventListener("hashchange", () => dialog.close(), { signal: open.signal });
  dialog.addEventListener("close", () => {
    open.abort();
    dialog.remove();
  });
  document.getElementById("view").append(dialog);
  dialog.showModal();
}

class Item {
  saved = { picture: false, clip: false };
  checkedAt = -Infinity;
  #seenAt = performance.now();
  #age;
  #preview = html("div.preview");
  #action = html("div.action");

  // `age` is in seconds.
  constructor(event, age, withSource) {
    this.event = event;
    this.#age = age;
    const place = withSource && [
      html("a", { href: cameraLink(event.source) }, event.source),
      " · ",
    ];
    const time = html("time", { datetime: event.time }, moment(event.time));
    const text = html("div.text", html("p", describe(event)), html("p.muted", place, time));
    this.element = html("li.event", { "data-kind": event.kind }, this.#preview, text, this.#action);
    this.render();
  }

  get isRecent() {
    return this.#age + (performance.now() - this.#seenAt) / 1000 < savingTime;
  }

  get missing() {
    return ["picture", "clip"].filter((kind) => this.event[kind] && !this.saved[kind]);
  }

  render() {
    const waiting = this.missing.includes("clip") && (this.isRecent ? "Saving clip…" : "No clip");
    this.#renderPreview(this.saved.picture);
    this.#renderAction(this.saved.clip, waiting);
  }

  #renderPreview = rendered(this.#preview, (saved) => {
    const onclick = () => openEvidence(this.event, this.saved, false);
    const onerror = () => replace(this.#preview, icon(this.event.kind));
    const picture =
      saved &&
      html("img", { loading: "lazy", src: evidenceAddress(this.event.picture), alt: "", onerror });
    return saved
      ? html("button", { "aria-label": "Show the picture", onclick }, picture)
      : icon(this.event.kind);
  });

  #renderAction = rendered(this.#action, (saved, waiting) => {
    const onclick = () => openEvidence(this.event, this.saved, true);
    return saved
      ? html("button", { onclick }, icon("play"), "Clip")
      : waiting && html("span.muted", waiting);
  });
}

export class EventList {
  #list = html("ol.events");
  #notice = html("div", loading());
  element = html("div", this.#list, this.#notice);
  #items = null; // By id, the newest first.
  #options;
  #renderNotice;
  #checking = false;

  // `select` picks from the events. `nothing` gives what to show for none, told if there were any.
  constructor(signal, { source, limit, select = (events) => events, nothing }) {
    this.#options = { source, select };
    this.#renderNotice = rendered(this.#notice, (shown, any) => !shown && nothing(any));
    const url = address("events/recent", { types: "event", limit, ...(source && { source }) });
    poll(url, 2000, signal, ({ events }) => {
      this.events = events.reverse();
      this.show();
      this.#findEvidence(signal);
    });
  }

  show() {
    if (!this.events) {
      return;
    }
    const ageOf = (event) => (this.#items ? 0 : (Date.now() - Date.parse(event.time)) / 1000);
    const itemOf = (event) =>
      this.#items?.get(event.id) ?? new Item(event, ageOf(event), !this.#options.source);
    this.#items = new Map(
      this.#options.select(this.events).map((event) => [event.id, itemOf(event)]),
    );
    arrange(
      this.#list,
      [...this.#items.values()].map((item) => item.element),
    );
    this.#renderNotice(this.#items.size > 0, this.events.length > 0);
  }

  // Files are saved some seconds after their event, and deleted when the disk budget is spent.
  async #findEvidence(signal) {
    const isDue = (item) => item.isRecent || performance.now() - item.checkedAt > recheck;
    const due = [...this.#items.values()].filter((item) => item.missing.length > 0 && isDue(item));
    if (this.#checking) {
      return;
    }
    this.#checking = true;
    for (let next = 0; next < due.length && !signal.aborted; next += 12) {
      const items = due.slice(next, next + 12);
      const paths = items.flatMap((item) => item.missing.map((kind) => item.event[kind]));
      const reply = await getJson(address("evidence/saved", repeated("path", paths)), signal).catch(
        () => null,
      );
      for (const item of reply ? items : []) {
        item.missing.forEach((kind) => (item.saved[kind] = reply.saved.includes(item.event[kind])));
        item.checkedAt = performance.now();
        item.render();
      }
    }
    this.#checking = false;
  }
}
