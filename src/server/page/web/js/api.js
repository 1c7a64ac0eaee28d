// Addresses are relative, so that the page also works under a path of a reverse proxy.

const requestTimeout = 15000;
const changeTimeout = 120000; // A changed source may have to wait for its model to be compiled.
const silenceLimit = 30000; // An idle stream sends an empty message every few seconds.

// Its events are "reachable", "starting", "unreachable" and "unauthorized".
export const connection = new EventTarget();

export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// `parameters` is an object, or a list of pairs.
export function address(path, parameters = {}) {
  const query = new URLSearchParams(parameters).toString().replaceAll("+", "%20");
  return `api/v1/${path}${query && "?"}${query}`;
}

// As many of the values as a request's first line has room for, each as a pair.
export function repeated(name, values, most) {
  let room = 6000;
  const fits = (value) => {
    room -= encodeURIComponent(value).length + name.length + 2;
    return room > 0;
  };
  return values
    .slice(0, most)
    .filter(fits)
    .map((value) => [name, value]);
}

function announce(state) {
  connection.dispatchEvent(new Event(state));
}

export function sourceAddress(name, part = "") {
  return address(`sources/${encodeURIComponent(name)}${part}`);
}

async function request(url, signal, options = {}) {
  const reply = await fetch(url, { signal, cache: "no-store", ...options });
  if (reply.ok) {
    return reply;
  }
  if (reply.status === 401) {
    announce("unauthorized");
  }
  const body = await reply.json().catch(() => ({}));
  throw new ApiError(reply.status, body.error ?? `the reply was HTTP ${reply.status}`);
}

// Runs `work` with a signal that also aborts once it has not called `alive` for that long.
async function withWatchdog(signal, limit, work) {
  const controller = new AbortController();
  const abort = () => controller.abort();
  let timer;
  const alive = () => {
    clearTimeout(timer);
    timer = setTimeout(abort, limit);
  };
  signal.throwIfAborted();
  signal.addEventListener("abort", abort);
  alive();
  try {
    return await work(controller.signal, alive);
  } catch (error) {
    abort();
    throw error;
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", abort);
  }
}

export function getJson(url, signal) {
  return withWatchdog(signal, requestTimeout, async (limited) =>
    (await request(url, limited)).json(),
  );
}

// Asks for a change, and gives the reply if there is one. Leaving the view does not call it off.
export async function send(method, url, body) {
  const content = body && {
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  const reply = await request(url, AbortSignal.timeout(changeTimeout), { method, ...content });
  return reply.status === 204 ? null : reply.json();
}

// What went wrong, for the reader.
export function causeOf(error) {
  return error instanceof ApiError
    ? error.message.replace(/^body: /, "")
    : "Saccade does not answer";
}

export function sleep(milliseconds, signal) {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, signal.aborted ? 0 : milliseconds);
    signal.addEventListener("abort", wake);
  });
}

// Gives a function that aborts the signal that it gave last, and gives a new one.
export function restartable(signal) {
  let current;
  signal.addEventListener("abort", () => current?.abort());
  return () => {
    current?.abort();
    current = new AbortController();
    return signal.aborted ? signal : current.signal;
  };
}

// Runs `start` each time that the tab is shown, with a signal that aborts when it is hidden. So a
// hidden tab costs the daemon nothing, and takes none of the browser's six connections to it.
export function whileVisible(signal, start) {
  let current;
  const follow = () => {
    current?.abort();
    if (!document.hidden && !signal.aborted) {
      current = new AbortController();
      start(current.signal);
    }
  };
  document.addEventListener("visibilitychange", follow, { signal });
  signal.addEventListener("abort", follow);
  follow();
}

// Calls `use` with what `load` gives, or `fail` with what it throws, again and again.
export function repeat(load, interval, signal, use, fail) {
  whileVisible(signal, async (visible) => {
    while (!visible.aborted) {
      const [outcome] = await Promise.allSettled([load(visible)]);
      if (visible.aborted) {
        return;
      }
      if (outcome.status === "fulfilled") {
        use(outcome.value);
      } else {
        fail(outcome.reason);
      }
      await sleep(interval, visible);
    }
  });
}

// Calls `use` with the reply again and again, and tells `connection` how that goes. With
// `mayBeMissing`, a 404 gives null.
export function poll(url, interval, signal, use, mayBeMissing = false) {
  const reached = (reply) => {
    announce("reachable");
    use(reply);
  };
  const fail = ({ status }) => {
    if (mayBeMissing && status === 404) {
      reached(null);
    } else if (status !== 401) {
      announce(status === 503 ? "starting" : "unreachable");
    }
  };
  repeat((visible) => getJson(url, visible), interval, signal, reached, fail);
}

// For what seldom changes: the models' labels, and whether the API takes changes.
export function followStatus(signal, use) {
  const load = (visible) => getJson(address("status"), visible);
  repeat(load, 5000, signal, use, () => {});
}

// Every row of `counts`, through all of its pages.
export async function getCounts(parameters, signal) {
  let rows = [];
  let cursor;
  do {
    const url = address("counts", { ...parameters, ...(cursor && { cursor }) });
    const page = await getJson(url, signal);
    rows = rows.concat(page.counts);
    cursor = page.next;
  } while (cursor);
  return rows;
}

// Takes whole messages off the front of the bytes, and gives the rest.
// See docs/reference/page.md.
function takeMessages(bytes, use) {
  let rest = bytes;
  while (rest.length >= 8) {
    const view = new DataView(rest.buffer, rest.byteOffset);
    const bodyStart = 8 + view.getUint32(0);
    const end = bodyStart + view.getUint32(4);
    if (rest.length < end) {
      break;
    }
    if (bodyStart > 8) {
      use(
        JSON.parse(new TextDecoder().decode(rest.subarray(8, bodyStart))),
        rest.slice(bodyStart, end),
      );
    }
    rest = rest.subarray(end);
  }
  return rest;
}

// Calls `use` with each message's header and body, until the stream ends or `use` throws.
export function readMessages(url, signal, use) {
  return withWatchdog(signal, silenceLimit, async (watched, alive) => {
    const reader = (await request(url, watched)).body.getReader();
    let rest = new Uint8Array();
    for (let part = await reader.read(); !part.done; part = await reader.read()) {
      alive();
      const joined = new Uint8Array(rest.length + part.value.length);
      joined.set(rest);
      joined.set(part.value, rest.length);
      rest = takeMessages(joined, use);
    }
  });
}
