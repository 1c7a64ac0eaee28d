// One camera's live picture, or the reason why there is none.

import { html, rendered, setText } from "./dom.js";
import { capital } from "./format.js";
import { icon } from "./icons.js";
import { LiveView } from "./live.js";

function isWatchable({ live, state }) {
  return live && ["connecting", "running", "reconnecting"].includes(state);
}

function notice(title, cause, isWaiting, symbol) {
  return (
    title &&
    html(
      "div",
      isWaiting ? html("span.spinner") : icon(symbol),
      html("h2", title),
      cause && html("p", cause),
    )
  );
}

function noticeFor(source, live) {
  if (source.state !== "running") {
    return [
      capital(source.state),
      source.cause,
      source.state === "connecting",
      source.live === false ? "file" : "alert",
    ];
  }
  if (!source.live) {
    return [
      "A file has no live view",
      "Give it loop or realtime to play it as a camera.",
      false,
      "file",
    ];
  }
  if (live.problem) {
    return ["No live view", capital(live.problem), false, "alert"];
  }
  return live.showing ? [] : ["Waiting for a picture", "", true];
}

export class CameraScreen {
  #live;
  #source = { state: "connecting" };
  #watching = null;
  #signal;
  #frame = html("div.frame");
  #notice = html("div.notice", { role: "status" });
  #badge = html("span.badge");
  #renderNotice = rendered(this.#notice, notice);
  element = html("div.screen", this.#frame, this.#badge);

  // `layers` are laid over the picture.
  constructor(name, signal, ...layers) {
    this.#signal = signal;
    this.#live = new LiveView(name);
    const { video, picture, overlay } = this.#live;
    this.#frame.append(video, picture, overlay, this.#notice, ...layers);
    this.#live.addEventListener("change", () => this.#render());
    signal.addEventListener("abort", () => this.#watching?.abort());
    this.#render();
  }

  showBoxes(wanted) {
    this.#live.showBoxes(wanted);
  }

  follow(source) {
    this.#source = source;
    this.#live.follow(source);
    if (!isWatchable(source)) {
      this.#watching?.abort();
      this.#watching = null;
    } else if (!this.#watching && !this.#signal.aborted) {
      this.#watching = new AbortController();
      this.#live.start(this.#watching.signal);
    }
    this.#render();
  }

  #render() {
    const [live, source] = [this.#live, this.#source];
    this.#frame.style.setProperty("--shape", live.shape || source.width / source.height || 16 / 9);
    this.#frame.dataset.format = live.format;
    const message = noticeFor(source, live);
    this.#renderNotice(...message);
    setText(
      this.#badge,
      message.length > 0 ? "" : live.format === "video" ? "Live" : "Live, as pictures",
    );
  }
}
