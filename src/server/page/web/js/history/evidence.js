// Events' pictures and clips: which are on disk, a crop of the object, and a dialog with the whole.

import { address, getJson, repeated } from "../api.js";
import { openDialog } from "../dialog.js";
import { html, setText } from "../dom.js";
import { moment } from "../format.js";
import { iconButton } from "../widgets.js";

const savingTime = 180000; // Milliseconds after an event for which its files are expected.
const recheck = 30000; // Between looks for a file that is overdue.
const pathsAtOnce = 12; // A request's first line has room for that many.
const cropMargin = 1.3;
const leastCrop = 64; // Pixels of the frame.

function evidenceAddress(path) {
  return address("evidence", { path });
}

export function mayBeSaving(event) {
  return Date.now() - Date.parse(event.time) < savingTime;
}

// Files are saved some seconds after their event, and deleted when the disk budget is spent.
export class SavedFiles {
  #saved = new Set();
  #missedAt = new Map(); // By path.

  has(path) {
    return this.#saved.has(path);
  }

  lacks(path) {
    return this.#missedAt.has(path);
  }

  // Looks for these events' files, and forgets all others.
  async check(events, signal) {
    const pathsOf = ({ picture, clip }) => [picture, clip].filter(Boolean);
    const wanted = new Set(events.flatMap(pathsOf));
    const expected = new Set(events.filter(mayBeSaving).flatMap(pathsOf));
    this.#saved = new Set([...this.#saved].filter((path) => wanted.has(path)));
    this.#missedAt = new Map([...this.#missedAt].filter(([path]) => wanted.has(path)));
    const isDue = (path) =>
      expected.has(path) || Date.now() - (this.#missedAt.get(path) ?? 0) > recheck;
    const due = [...wanted].filter((path) => !this.has(path) && isDue(path));
    for (let next = 0; next < due.length; next += pathsAtOnce) {
      const paths = due.slice(next, next + pathsAtOnce);
      const { saved } = await getJson(address("evidence/saved", repeated("path", paths)), signal);
      for (const path of paths) {
        if (saved.includes(path)) {
          this.#saved.add(path);
        } else {
          this.#missedAt.set(path, Date.now());
        }
      }
    }
  }
}

// Scales and moves the picture so that the box fills its square parent.
function zoom(picture, [left, top, right, bottom], { width, height }) {
  const longest = Math.max(right - left, bottom - top);
  const side = Math.max(Math.min(cropMargin * longest, width, height), longest, leastCrop);
  const start = (middle, length) =>
    side > length ? (length - side) / 2 : Math.min(Math.max(middle - side / 2, 0), length - side);
  const share = (length) => `${(100 * length) / side}%`;
  Object.assign(picture.style, {
    left: share(-start((left + right) / 2, width)),
    top: share(-start((top + bottom) / 2, height)),
    width: share(width),
    height: share(height),
  });
}

// A box is in the pixels of its frame, and the picture may have been scaled. Without a `frame` that
// suits both, as after a camera was removed or its shape changed, the whole picture is shown.
export function crop({ picture: path, box }, frame, onerror) {
  const onload = () => {
    const shape = picture.naturalWidth / picture.naturalHeight;
    const isSameShape = Math.abs(frame.width / frame.height / shape - 1) < 0.02;
    if (isSameShape && box[2] <= frame.width + 1 && box[3] <= frame.height + 1) {
      zoom(picture, box, frame);
    }
  };
  const picture = html("img", {
    loading: "lazy",
    src: evidenceAddress(path),
    alt: "",
    onload,
    onerror,
  });
  return picture;
}

// `kind` is "picture" or "clip".
export function openEvidence(event, kind, title, files) {
  const source = evidenceAddress(event[kind]);
  const problem = html("p.problem", { role: "alert" });
  const onerror = () =>
    setText(
      problem,
      kind === "clip"
        ? "This browser cannot play the clip, or it has been deleted. Try downloading it."
        : "The picture has been deleted.",
    );
  const media =
    kind === "clip"
      ? html("video", {
          src: `${source}#t=${event.clip_offset ?? 0}`,
          poster: files.has(event.picture) && evidenceAddress(event.picture),
          controls: true,
          autoplay: true,
          playsinline: true,
          onerror,
        })
      : html("img", { src: source, alt: "The event's picture", onerror });
  openDialog("evidence", "Event", (close) => [
    html(
      "div.row.spread",
      html("div", html("h2", title), html("p.muted", `${event.source} · ${moment(event.time)}`)),
      html(
        "div.row",
        html("a.button", { href: source, download: true }, "Download"),
        iconButton("close", "Close", close),
      ),
    ),
    media,
    problem,
  ]);
}
