// One camera's picture with its boxes: as video where the browser can play it, or else as JPEGs.

import { ApiError, address, readMessages, sleep, whileVisible } from "./api.js";
import { BoxHistory } from "./boxes.js";
import { html } from "./dom.js";
import { clearCanvas, decodePicture, drawBoxes } from "./draw.js";
import { canPlayVideo, Player, Unplayable } from "./player.js";

const mostFaults = 3; // In a row, before the video is given up for pictures.
const healthyFrames = 100; // Shown, after which earlier faults are forgotten.
const patience = 12000; // Milliseconds for a running camera to show a frame.

// Its "change" event tells of a new `format`, `showing`, `shape` or `problem`.
export class LiveView extends EventTarget {
  video = html("video", { playsinline: true, "aria-label": "Live video" });
  picture = html("canvas.picture", { role: "img", "aria-label": "Live picture" });
  overlay = html("canvas.boxes", { "aria-hidden": "true" });
  format = canPlayVideo ? "video" : "pictures";
  showing = false;
  shape = 0; // Width over height.
  problem = "";

  #name;
  #shown = null;
  #withBoxes = true;
  #faults = 0;
  #frames = 0;
  #quietSince = 0;
  #session = null;
  #codec = "";
  #bestFormat = this.format;

  constructor(name) {
    super();
    this.#name = name;
    this.video.muted = true;
  }

  start(signal) {
    const observer = new ResizeObserver(() => this.#draw(this.#shown));
    observer.observe(this.overlay);
    signal.addEventListener("abort", () => observer.disconnect());
    whileVisible(signal, async (visible) => {
      while (!visible.aborted) {
        await sleep(await this.#connect(visible), visible);
      }
    });
  }

  showBoxes(wanted) {
    this.#withBoxes = wanted;
    this.#draw(this.#shown);
  }

  // Takes the camera's status, whenever it is fetched.
  follow({ codec, state, private: isPrivate }) {
    // A private camera's own video has nothing blurred, so the daemon does not send it.
    const format = canPlayVideo && !isPrivate ? "video" : "pictures";
    if (format !== this.#bestFormat || (codec && this.#codec && codec !== this.#codec)) {
      this.#bestFormat = format;
      this.#faults = 0;
      this.#update({ format });
      this.#session?.abort();
    }
    this.#codec = codec || this.#codec;
    if (state !== "running") {
      this.#quietSince = performance.now();
    } else if (this.format === "video" && performance.now() - this.#quietSince > patience) {
      this.#fail(new Error("no frame was shown"));
    }
  }

  #update(changes) {
    if (Object.entries(changes).some(([key, value]) => this[key] !== value)) {
      Object.assign(this, changes);
      this.dispatchEvent(new Event("change"));
    }
  }

  #fail(error) {
    if (!this.#session || this.#session.signal.aborted) {
      return;
    }
    if (error instanceof Unplayable || ++this.#faults >= mostFaults) {
      this.#update({ format: "pictures" });
    }
    this.#session.abort();
  }

  // Watches until the stream ends. Gives how long to wait before the next try.
  async #connect(visible) {
    const session = new AbortController();
    this.#session = session;
    visible.addEventListener("abort", () => session.abort(), { signal: session.signal });
    this.#frames = 0;
    this.#quietSince = performance.now();
    const format = this.format;
    const use =
      format === "video" ? this.#playVideo(session.signal) : this.#showPictures(session.signal);
    const size = Math.min(
      Math.max(Math.round(this.overlay.clientWidth * devicePixelRatio), 640),
      1920,
    );
    try {
      await readMessages(
        address("live", { source: this.#name, format, size }),
        session.signal,
        use,
      );
    } catch (error) {
      this.#update({
        problem: error instanceof ApiError && error.status !== 404 ? error.message : "",
      });
    }
    session.abort();
    this.#update({ showing: false });
    this.#draw(null);
    return format === this.format ? 1500 : 0;
  }

  #playVideo(signal) {
    const history = new BoxHistory();
    const player = new Player(this.video, (error) => this.#fail(error));
    let request;
    const onFrame = (_, { mediaTime, width, height }) => {
      request = this.video.requestVideoFrameCallback(onFrame);
      // The results know the shape even where the browser overlooks the pixels' aspect.
      const result = history.at(player.streamAt(mediaTime), mediaTime);
      const sized = result ?? this.#shown;
      this.#present(result, sized ? sized.width / sized.height : this.shape || width / height);
    };
    request = this.video.requestVideoFrameCallback(onFrame);
    signal.addEventListener("abort", () => {
      this.video.cancelVideoFrameCallback(request);
      player.close();
    });
    const handlers = {
      init: ({ mime }, body) => player.addInit(mime, body),
      fragment: (header, body) => player.addFragment(header, body),
      result: ({ stream, time, record }) => {
        history.add({ ...record, stream, stamp: time });
        player.noteResult(time);
      },
      failure: ({ cause }) => this.#fail(new Unplayable(cause)),
    };
    return (header, body) => {
      try {
        handlers[header.type]?.(header, body);
      } catch (error) {
        this.#fail(error);
      }
    };
  }

  #showPictures(signal) {
    let decoding = false;
    return async ({ type, record, cause }, body) => {
      if (type === "failure") {
        this.#update({ showing: false, problem: cause });
      }
      if (type !== "picture" || decoding) {
        return;
      }
      decoding = true;
      const bitmap = await decodePicture(body).catch(() => null);
      decoding = false;
      if (bitmap && !signal.aborted) {
        Object.assign(this.picture, { width: bitmap.width, height: bitmap.height });
        this.picture.getContext("2d").drawImage(bitmap, 0, 0);
        this.#present(record, record.width / record.height);
      }
      bitmap?.close();
    };
  }

  #present(result, shape) {
    this.#quietSince = performance.now();
    if (++this.#frames === healthyFrames) {
      this.#faults = 0;
    }
    this.#update({ showing: true, problem: "", shape });
    this.#draw(result);
  }

  #draw(result) {
    this.#shown = result;
    const context = clearCanvas(this.overlay);
    if (result && this.#withBoxes) {
      drawBoxes(context, result, {
        width: this.overlay.clientWidth,
        height: this.overlay.clientHeight,
      });
    }
  }
}
