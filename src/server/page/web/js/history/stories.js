// Joins events into stories: a visit's enter, dwell and exit, a crowd and its clear, or one crossing.
// A story is {type, opening, dwell, closing}, and any of its events may be missing.

const parts = {
  enter: ["visit", "opening"],
  dwell: ["visit", "dwell"],
  exit: ["visit", "closing"],
  crowd: ["crowd", "opening"],
  clear: ["crowd", "closing"],
  cross: ["cross", "opening"],
};
const runIdLength = 36;

// Track ids start again with each run, whose id starts that of its events.
export function subjectOf({ id, source, rule, track, kind }) {
  return JSON.stringify([id.slice(0, runIdLength), source, rule, track, parts[kind][0]]);
}

export function eventsOf({ opening, dwell, closing }) {
  return [opening, dwell, closing].filter(Boolean);
}

// In milliseconds.
export function startOf(story) {
  const [first] = eventsOf(story);
  return Date.parse(first.time) - (story.opening ? 0 : 1000 * first.duration);
}

// The events come newest first, and the stories go so by their starts. `openings` has those that
// were looked up, by the id of the first event that each lacked.
export function toStories(events, openings) {
  const stories = [];
  const open = new Map(); // By subject.
  for (const event of events.filter(({ kind }) => kind in parts).reverse()) {
    const [type, part] = parts[event.kind];
    const subject = subjectOf(event);
    let story = open.get(subject);
    // One object may visit a zone again, and a cooldown or a filter may hide its exit.
    if (!story || part === "opening" || story[part]) {
      story = { type, opening: openings.get(event.id) };
      stories.push(story);
      open.set(subject, story);
    }
    story[part] = event;
    if (part === "closing") {
      open.delete(subject);
    }
  }
  return stories.reverse().sort((a, b) => startOf(b) - startOf(a));
}
