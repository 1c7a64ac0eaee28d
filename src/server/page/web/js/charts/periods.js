// The bars of a chart. A row of `counts` goes by what its camera's own clock read, which is the
// start of its `start`: so 09:00 in two time zones is one bar.

import { addDays, countDays, dayName } from "../days.js";
import { sumBy } from "../today.js";

const hours = Array.from({ length: 24 }, (_, hour) => `${hour}`.padStart(2, "0"));
const shortDay = { month: "short", day: "numeric" };
const longDay = { weekday: "short", year: "numeric", ...shortDay };

function hourBars(day, isAlone) {
  const [short, long] = [dayName(day, shortDay), dayName(day, longDay)];
  return hours.map((hour) => ({
    key: `${day}T${hour}`,
    tick: isAlone || hour !== "00" ? `${hour}:00` : short,
    title: `${long}, ${hour}:00`,
  }));
}

// `by` is what the API is asked for, and `barsOf` takes the range's days.
export const periods = {
  hour: {
    label: "By hour",
    by: "hour",
    mostDays: 62,
    keyOf: ({ start }) => start.slice(0, 13),
    barsOf: (days) => days.flatMap((day) => hourBars(day, days.length === 1)),
  },
  day: {
    label: "By day",
    by: "day",
    mostDays: 3660,
    keyOf: ({ start }) => start.slice(0, 10),
    barsOf: (days) =>
      days.map((day) => ({ key: day, tick: dayName(day, shortDay), title: dayName(day, longDay) })),
  },
  clock: {
    label: "By time of day",
    by: "hour",
    mostDays: 366,
    keyOf: ({ start }) => start.slice(11, 13),
    barsOf: () => hours.map((key) => ({ key, tick: `${key}:00`, title: `${key}:00, on all days` })),
  },
};

// A bar for every period from the first day to the last, each with the `sums` of its rows if any.
export function toBars(rows, period, first, last) {
  const days = Array.from({ length: countDays(first, last) }, (_, index) => addDays(first, index));
  const sums = sumBy(rows, period.keyOf);
  return period.barsOf(days).map((bar) => ({ ...bar, sums: sums.get(bar.key) }));
}
