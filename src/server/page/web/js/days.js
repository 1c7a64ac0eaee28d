// Days of the calendar, written as 2026-05-04. They belong to no time zone.

const dayLength = 86400000;

function dayAt(milliseconds) {
  return new Date(milliseconds).toISOString().slice(0, 10);
}

// By the reader's clock.
export function today() {
  return dayAt(Date.now() - 60000 * new Date().getTimezoneOffset());
}

export function addDays(day, count) {
  return dayAt(Date.parse(day) + count * dayLength);
}

// With both ends.
export function countDays(first, last) {
  return (Date.parse(last) - Date.parse(first)) / dayLength + 1;
}

export function isDay(text) {
  return /^(19[7-9]|2\d\d)\d-\d\d-\d\d$/.test(text) && !Number.isNaN(Date.parse(text));
}

export function dayName(day, style) {
  return new Date(day).toLocaleDateString([], { ...style, timeZone: "UTC" });
}
