// Rules' counts since each camera's last midnight. Without a history, they are those since the start.

import { getCounts, repeat } from "./api.js";

const nothing = { in: 0, out: 0, entered: 0, exited: 0, dwells: 0 };

export const countKeys = Object.keys(nothing);

// Sums rows of `counts` into a map, by what `keyOf` gives for each.
export function sumBy(rows, keyOf) {
  const sums = new Map();
  for (const row of rows) {
    const key = keyOf(row);
    const sum = sums.get(key) ?? { ...row, ...nothing };
    for (const name of countKeys) {
      sum[name] += row[name];
    }
    sums.set(key, sum);
  }
  return sums;
}

function ruleKey({ source, rule }) {
  return JSON.stringify([source, rule]);
}

export class Today {
  #sums = new Map(); // Null while the daemon has no history.

  constructor(filters, interval, signal, onChange) {
    const use = (rows) => {
      this.#sums = rows && sumBy(rows, ruleKey);
      onChange();
    };
    const load = (visible) => getCounts({ by: "total", since: "today", ...filters }, visible);
    repeat(load, interval, signal, use, ({ status }) => status === 503 && use(null));
  }

  get period() {
    return this.#sums ? "today" : "since the start";
  }

  // The source's zones and lines with their counts. A file has no today, so it keeps its own.
  rulesOf({ name, live, zones = [], lines = [] }) {
    return [...zones, ...lines].map((rule) => {
      if (!this.#sums || !live) {
        return rule;
      }
      const sum = this.#sums.get(ruleKey({ source: name, rule: rule.name })) ?? nothing;
      const own = countKeys.filter((key) => key in rule).map((key) => [key, sum[key]]);
      return { ...rule, ...Object.fromEntries(own), isToday: true };
    });
  }
}
