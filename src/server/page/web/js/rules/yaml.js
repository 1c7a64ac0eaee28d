// A source's rules as the text of a config file.

const plainWord = /^[A-Za-z][\w-]*$/;
const keyword = /^(y|n|yes|no|on|off|true|false|null)$/i;
const unprintable = /[\u007f-\u00a0\u2028\u2029\ufeff\ufffe\uffff]/g;

function quoted(text) {
  if (plainWord.test(text) && !keyword.test(text)) {
    return text;
  }
  // The config would read ${NAME} as an environment variable.
  const literal = text.split("${").join("$${");
  const escaped = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(literal).replace(unprintable, escaped);
}

function flow(value) {
  if (Array.isArray(value)) {
    return `[${value.map(flow).join(", ")}]`;
  }
  if (typeof value === "object") {
    return `{${members(value).join(", ")}}`;
  }
  return typeof value === "string" ? quoted(value) : String(value);
}

function members(object) {
  return Object.entries(object).map(([key, value]) => `${key}: ${flow(value)}`);
}

function item(rule) {
  return `  - ${members(rule).join("\n    ")}`;
}

function section(key, value) {
  if (["zones", "lines", "ignore"].includes(key) && value.length > 0) {
    return [
      `${key}:`,
      ...value.map((rule) => (key === "ignore" ? `  - ${flow(rule)}` : item(rule))),
    ];
  }
  return [`${key}: ${flow(value)}`];
}

// Both arguments are as the API takes them. A key that is empty is written only if it is not so in
// `running`, since leaving it out could bring back that of `source_defaults`.
export function rulesYaml(rules, running) {
  const isEmpty = (value) => Object.keys(value ?? {}).length === 0;
  return Object.entries(rules)
    .filter(([key, value]) => !isEmpty(value) || !isEmpty(running[key]))
    .flatMap(([key, value]) => section(key, value))
    .join("\n");
}

// As the keys of an entry of `sources` are usually indented.
export function indented(yaml) {
  return `${yaml.replace(/^/gm, "    ")}\n`;
}

// The clipboard's own interface is missing on plain HTTP, other than from localhost.
export async function copyText(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    const supply = (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", supply);
    const copied = document.execCommand("copy");
    document.removeEventListener("copy", supply);
    return copied;
  }
}
