// Pictures for the tiles that are on screen, all through one connection.

import { ApiError, address, readMessages, repeated, sleep, whileVisible } from "./api.js";
import { clearCanvas, decodePicture } from "./draw.js";

const mostSources = 64;
const settling = 200; // Milliseconds without scrolling.
const mostPainted = 150; // Canvases that keep their picture while off screen.

async function paint(canvas, record, jpeg, decorate) {
  const bitmap = await decodePicture(jpeg);
  const context = clearCanvas(canvas);
  const scale = Math.min(canvas.clientWidth / record.width, canvas.clientHeight / record.height);
  const area = { width: scale * record.width, height: scale * record.height };
  context.translate((canvas.clientWidth - area.width) / 2, (canvas.clientHeight - area.height) / 2);
  context.drawImage(bitmap, 0, 0, area.width, area.height);
  bitmap.close();
  decorate(context, record, area);
  canvas.classList.add("painted");
}

export class Thumbnails {
  #names = new Map(); // By canvas.
  #onScreen = new Set();
  #painted = new Set(); // The longest ago first.
  #observer = new IntersectionObserver((entries) => this.#notice(entries));
  #timer;
  #url = "";
  #session = null;
  #signal;
  #onProblem;
  #decorate;

  // `decorate` draws over a picture, given the context, the frame's record and the picture's size.
  constructor(signal, onProblem, decorate) {
    this.#decorate = decorate;
    this.#signal = signal;
    this.#onProblem = onProblem;
    signal.addEventListener("abort", () => {
      this.#observer.disconnect();
      this.#session?.abort();
    });
  }

  add(canvas, name) {
    this.#names.set(canvas, name);
    this.#observer.observe(canvas);
  }

  remove(canvas) {
    this.#observer.unobserve(canvas);
    this.#names.delete(canvas);
    this.#painted.delete(canvas);
    this.#notice([{ target: canvas, isIntersecting: false }]);
  }

  #notice(entries) {
    for (const { target, isIntersecting } of entries) {
      this.#onScreen[isIntersecting && this.#names.has(target) ? "add" : "delete"](target);
    }
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#subscribe(), settling);
  }

  #subscribe() {
    const names = [...this.#onScreen].map((canvas) => this.#names.get(canvas)).sort();
    const [first] = this.#onScreen;
    const size = first?.clientWidth * devicePixelRatio > 400 ? 640 : 400;
    const url = first
      ? address("thumbnails", [...repeated("source", names, mostSources), ["size", size]])
      : "";
    if (url === this.#url || this.#signal.aborted) {
      return;
    }
    this.#url = url;
    this.#session?.abort();
    this.#session = new AbortController();
    if (url) {
      whileVisible(this.#session.signal, (visible) => this.#receive(url, visible));
    }
  }

  async #receive(url, signal) {
    while (!signal.aborted) {
      await readMessages(url, signal, (header, body) => this.#use(header, body)).catch((error) => {
        this.#onProblem(error instanceof ApiError && error.status !== 401 ? error.message : "");
      });
      await sleep(2000, signal);
    }
  }

  #use({ type, record, cause }, jpeg) {
    this.#onProblem(type === "failure" ? cause : "");
    const canvas = [...this.#onScreen].find((shown) => this.#names.get(shown) === record?.source);
    if (type !== "picture" || !canvas) {
      return;
    }
    paint(canvas, record, jpeg, this.#decorate).catch(() =>
      this.#onProblem("a picture does not decode"),
    );
    this.#painted.delete(canvas);
    this.#painted.add(canvas);
    if (this.#painted.size > mostPainted) {
      const [oldest] = this.#painted;
      this.#painted.delete(oldest);
      oldest.classList.remove("painted");
      oldest.width = 0;
    }
  }
}
