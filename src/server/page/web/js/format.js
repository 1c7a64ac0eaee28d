export const collator = new Intl.Collator(undefined, { numeric: true });

export function number(value, decimals = 0) {
  const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  return value.toLocaleString("en", digits);
}

export function rate(value) {
  return number(value, value > 0 && value < 9.95 ? 1 : 0);
}

export function plural(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function percent(share) {
  return share > 0 && share < 0.001 ? "<0.1%" : `${rate(100 * share)}%`;
}

export function bytes(count) {
  const units = ["B", "kB", "MB", "GB", "TB"];
  const power = Math.min(Math.floor(Math.log10(Math.max(count, 1)) / 3), units.length - 1);
  return `${number(count / 1000 ** power, power === 0 ? 0 : 1)} ${units[power]}`;
}

export function milliseconds(seconds) {
  const value = 1000 * seconds;
  return `${number(value, value < 1 ? 3 : value < 100 ? 1 : 0)} ms`;
}

export function duration(seconds) {
  const units = [
    [2 * 86400, 86400, "days"],
    [2 * 3600, 3600, "h"],
    [120, 60, "min"],
  ];
  const unit = units.find(([least]) => seconds >= least);
  return unit ? `${Math.floor(seconds / unit[1])} ${unit[2]}` : `${rate(Math.max(seconds, 0))} s`;
}

// The time of day in the reader's zone, with the date unless it is today.
export function moment(when) {
  const time = new Date(when);
  const today = time.toDateString() === new Date().toDateString();
  return time.toLocaleString([], { timeStyle: "medium", dateStyle: today ? undefined : "medium" });
}

export function tagTexts({ tags }) {
  return Object.entries(tags ?? {}).map(([key, value]) => (value ? `${key}: ${value}` : key));
}

// The object without its members that are undefined or empty.
export function withoutEmpty(object) {
  const isSet = ([, value]) => value !== undefined && value?.length !== 0;
  return Object.fromEntries(Object.entries(object).filter(isSet));
}

export function capital(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

// What the second stages have said of a detection or an event.
export function answers({ attributes }) {
  const words = ({ labels, text, label }) => (labels ? Object.keys(labels) : (text ?? label ?? []));
  return Object.values(attributes ?? {}).flatMap(words);
}
