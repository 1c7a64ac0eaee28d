// Plays fragments of MP4 through Media Source Extensions, a steady distance behind the newest.

const Source = window.MediaSource ?? window.ManagedMediaSource;
const shortestDelay = 0.35; // All in seconds.
const longestDelay = 3;
const keptBehind = 4;
const farBehind = 1.5;
const mostQueuedBytes = 48e6;

export const canPlayVideo =
  Boolean(Source) && "requestVideoFrameCallback" in HTMLVideoElement.prototype;

// The browser cannot play this stream at all.
export class Unplayable extends Error {}

// The largest of the values from the last few seconds.
class RecentPeak {
  #entries = [];

  add(value) {
    const now = performance.now();
    this.#entries = this.#entries.filter((entry) => entry.value > value && now - entry.at < 8000);
    this.#entries.push({ value, at: now });
  }

  get value() {
    return this.#entries[0]?.value ?? 0;
  }
}

export class Player {
  #video;
  #media = new Source();
  #address = URL.createObjectURL(this.#media);
  #buffer = null;
  #mime = "";
  #queue = []; // Of {bytes}, with a `mime` on an init segment.
  #queuedBytes = 0;
  #keyframes = []; // Of {time, stream}.
  #newest = 0;
  #lastResult = null;
  #needed = new RecentPeak();
  #started = false;
  #closed = false;
  #lag = 0;
  #onFault;

  constructor(video, onFault) {
    this.#video = video;
    this.#onFault = onFault;
    video.onerror = () => onFault(new Error(video.error?.message || "the video does not decode"));
    this.#media.onsourceopen = () => this.#pump();
    video.disableRemotePlayback = true; // Safari on a phone plays nothing without this.
    video.src = this.#address;
  }

  close() {
    this.#closed = true;
    this.#video.onerror = null;
    this.#video.removeAttribute("src");
    this.#video.load();
    URL.revokeObjectURL(this.#address);
  }

  addInit(mime, bytes) {
    if (!Source.isTypeSupported(mime)) {
      throw new Unplayable(`this browser cannot play ${mime}`);
    }
    this.#enqueue({ mime, bytes });
  }

  addFragment({ time, stream, key }, bytes) {
    if (key) {
      this.#keyframes.push({ time, stream });
    }
    this.#newest = Math.max(this.#newest, time);
    this.#enqueue({ bytes });
  }

  // The frames after the last result could not be drawn until this one came. So playback has to
  // stay at least that far behind.
  noteResult(time) {
    if (this.#lastResult !== null) {
      this.#needed.add(this.#newest - this.#lastResult);
    }
    this.#lastResult = time;
  }

  streamAt(time) {
    return this.#keyframes.findLast((keyframe) => keyframe.time <= time + 0.002)?.stream;
  }

  #enqueue(item) {
    this.#queuedBytes += item.bytes.length;
    if (this.#queuedBytes > mostQueuedBytes) {
      throw new Error("the browser does not keep up with the video");
    }
    this.#queue.push(item);
    this.#pump();
  }

  #pump() {
    if (this.#closed || this.#media.readyState !== "open" || this.#buffer?.updating) {
      return;
    }
    try {
      if (!this.#trim()) {
        this.#append();
      }
    } catch (error) {
      this.#onFault(error);
    }
  }

  #append() {
    if (this.#queue.length === 0) {
      return;
    }
    this.#useType(this.#queue[0].mime ?? this.#mime);
    const nextInit = this.#queue.findIndex((item, index) => index > 0 && item.mime);
    const items = this.#queue.splice(0, nextInit < 0 ? Infinity : nextInit);
    const bytes = new Uint8Array(items.reduce((sum, item) => sum + item.bytes.length, 0));
    let offset = 0;
    for (const item of items) {
      bytes.set(item.bytes, offset);
      offset += item.bytes.length;
    }
    this.#queuedBytes -= bytes.length;
    this.#buffer.appendBuffer(bytes);
  }

  #useType(mime) {
    if (!this.#buffer) {
      this.#media.duration = Infinity;
      this.#buffer = this.#media.addSourceBuffer(mime);
      this.#buffer.onupdateend = () => {
        this.#steer();
        this.#pump();
      };
    } else if (mime !== this.#mime) {
      this.#buffer.changeType(mime);
    }
    this.#mime = mime;
  }

  // Removal runs on to the next keyframe, so it must stop short of one that is still needed.
  #trim() {
    const before = Math.max(this.#video.currentTime, this.#newest - 30) - keptBehind;
    const first = this.#keyframes.findLastIndex(({ time }) => time <= before);
    if (first <= 0 || !this.#buffer || this.#keyframes[first].time - this.#keyframes[0].time < 2) {
      return false;
    }
    this.#keyframes.splice(0, first);
    this.#buffer.remove(0, this.#keyframes[0].time - 0.001);
    return true;
  }

  #steer() {
    const video = this.#video;
    const ranges = video.buffered;
    if (this.#closed || ranges.length === 0 || video.seeking) {
      return;
    }
    const [start, end] = [ranges.start(ranges.length - 1), ranges.end(ranges.length - 1)];
    const delay = Math.min(Math.max(this.#needed.value + 0.15, shortestDelay), longestDelay);
    const excess = end - video.currentTime - delay;
    const stuckAtGap = video.currentTime < start && video.readyState < video.HAVE_FUTURE_DATA;
    if (!this.#started || stuckAtGap || excess > farBehind) {
      if (end - start >= shortestDelay) {
        video.currentTime = Math.max(start, end - delay);
        this.#started = true;
        this.#lag = 0;
      }
      return;
    }
    this.#lag += 0.2 * (excess - this.#lag);
    const pace = Math.abs(this.#lag) < 0.1 ? 1 : Math.min(Math.max(1 + this.#lag / 2, 0.7), 1.25);
    video.playbackRate = Math.round(20 * pace) / 20;
    if (video.paused) {
      video.play().catch(() => {}); // A refusal to autoplay is tried again at the next fragment.
    }
  }
}
