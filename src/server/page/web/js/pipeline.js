import { address, poll } from "./api.js";
import { html, rendered, replace } from "./dom.js";
import { bytes, capital, duration, milliseconds, number, percent, plural, rate } from "./format.js";
import { icon } from "./icons.js";
import { figure, loading, meter, pill } from "./widgets.js";

const samplesKept = 5; // Rates are taken across these, two seconds apart.
const enclosing = ["compute", "batch"];
const inference = ["preprocess", "network", "postprocess"];
const stagesOfPart = {
  decoder: ["decode"],
  bus: ["staging", "upload", "download", "fetch"],
  gpu: inference,
  cpu: inference,
  sink: ["draw", "encode", "write"],
};

// What happened between two replies, or since the start when `before` is null.
function measure(before, now) {
  const seconds = Math.max(now.run.uptime_seconds - (before?.run.uptime_seconds ?? 0), 0.001);
  const total = (key) => now.totals[key] - (before?.totals[key] ?? 0);
  const stages = now.stages
    .filter(({ name }) => !enclosing.includes(name))
    .map((stage) => {
      const old = before?.stages.find(({ name }) => name === stage.name);
      const recent = old && stage.frames > old.frames ? old : { frames: 0, seconds: 0 };
      return {
        name: stage.name,
        time: (stage.seconds - recent.seconds) / Math.max(stage.frames - recent.frames, 1),
      };
    });
  const batch = total("batch_frames") / Math.max(total("batches"), 1);
  const [fps, boxes, cores] = ["frames", "detections", "cpu_seconds"].map(
    (key) => total(key) / seconds,
  );
  return { fps, boxes, cores, batch, stages };
}

function figures({ fps, boxes, cores, batch }) {
  return [
    figure("Analysed", rate(fps), "frames/s"),
    figure("Found", rate(boxes), "boxes/s"),
    figure("Batch", rate(batch), "frames"),
    figure("CPU", rate(cores), "cores"),
  ];
}

function verdict(bottleneck) {
  if (!bottleneck) {
    return html(
      "div.verdict",
      icon("pulse"),
      html("p.muted", "The bottleneck is named once frames have been analysed."),
    );
  }
  if (bottleneck.part === "none") {
    const text = html(
      "div",
      html("h3", "No bottleneck"),
      html("p", `${capital(bottleneck.evidence)}.`),
    );
    return html("div.verdict.clear", icon("check"), text);
  }
  const part = ["gpu", "cpu"].includes(bottleneck.part.toLowerCase())
    ? bottleneck.part.toUpperCase()
    : bottleneck.part;
  const clauses = [bottleneck.evidence, bottleneck.advice].filter(Boolean);
  const text = html(
    "div",
    html("h3", `Bottleneck: the ${part}`),
    clauses.map((clause) => html("p", `${capital(clause)}.`)),
  );
  return html("div.verdict", icon("pulse"), text);
}

function stageTimes(stages, bottleneck) {
  const longest = Math.max(...stages.map(({ time }) => time));
  const blamed = stagesOfPart[bottleneck?.part.toLowerCase()] ?? [];
  const rows = stages.map(({ name, time }) =>
    html(
      "tr",
      html("th", { scope: "row" }, capital(name)),
      html("td.wide", meter(time / longest, blamed.includes(name) ? "warn" : "plain")),
      html("td.number", milliseconds(time)),
    ),
  );
  const heading = html(
    "div.row.spread",
    html("h2", "Stages"),
    html("span.muted", "Time for each frame"),
  );
  return [heading, html("table.stages", html("tbody", rows)), verdict(bottleneck)];
}

function facts(pairs) {
  return html(
    "dl.pairs",
    pairs
      .filter(Boolean)
      .map(([label, value]) => html("div", html("dt", label), html("dd", value))),
  );
}

function device({
  name,
  total_memory: total,
  free_memory: free,
  host_pool_bytes: host,
  device_pool_bytes: card,
}) {
  return html(
    "div.device",
    html("h3", name === "cpu" ? "CPU" : name),
    total > 0 && meter(1 - free / total),
    facts([
      total > 0 && [
        "Memory in use",
        `${bytes(total - free)} of ${bytes(total)} (${percent(1 - free / total)})`,
      ],
      total > 0 && ["Frames on the card", bytes(card)],
      ["Frames in host memory", bytes(host)],
    ]),
  );
}

function sinkTable(sinks) {
  if (sinks.length === 0) {
    return html("p.muted", "No sink keeps counts. Brokers, webhooks and evidence do.");
  }
  const cell = (text, tone = "plain") => html(`td.number.${tone}`, text);
  const titles = ["Delivered", "Waiting", "Dropped", "On disk"].map((title) =>
    html("th.number", title),
  );
  const rows = sinks.map((sink) =>
    html(
      "tr",
      html("th", { scope: "row" }, sink.name),
      html("td", sink.healthy ? pill("Healthy", "good") : pill("Failing", "bad")),
      cell(number(sink.delivered)),
      cell(number(sink.waiting)),
      cell(number(sink.dropped), sink.dropped > 0 ? "bad" : "plain"),
      cell(bytes(sink.stored_bytes)),
    ),
  );
  const head = html("thead", html("tr", html("th", "Name"), html("th", "State"), titles));
  return html("div.scrolls", html("table.sinks", head, html("tbody", rows)));
}

function about(models, version, uptime, reloads) {
  const describe = ({ name, labels }) => ["Model", `${name}, ${plural(labels.length, "label")}`];
  return [
    html("h2", "Run"),
    facts([
      ...models.map(describe),
      ["Version", version],
      ["Up for", uptime],
      ["Reloads", number(reloads)],
    ]),
  ];
}

export function showPipeline(root, _parameters, signal) {
  const parts = {
    figures: html("dl.figures.card"),
    stages: html("section.card.panel"),
    devices: html("section.card.panel"),
    about: html("section.card.panel"),
    sinks: html("section.card.panel"),
  };
  const render = {
    figures: rendered(parts.figures, figures),
    stages: rendered(parts.stages, stageTimes),
    devices: rendered(parts.devices, (devices) => [html("h2", "Devices"), devices.map(device)]),
    about: rendered(parts.about, about),
    sinks: rendered(parts.sinks, (sinks) => [html("h2", "Sinks"), sinkTable(sinks)]),
  };
  const heading = html("div.heading", html("h1", "Pipeline"));
  const columns = html(
    "div.columns",
    html("div.stack", parts.stages, parts.sinks),
    html("div.stack", parts.devices, parts.about),
  );
  let samples = [];
  replace(root, heading, loading());
  poll(address("status"), 2000, signal, (status) => {
    if (samples.length === 0) {
      replace(root, heading, parts.figures, columns);
    }
    const comparable = ({ run }) => run.id === status.run.id && run.reloads === status.run.reloads;
    samples = samples.filter(comparable).slice(-samplesKept);
    const lately = measure(samples[0] ?? null, status);
    samples.push(status);
    render.figures(lately);
    render.stages(lately.stages, status.bottleneck);
    render.devices(status.devices);
    render.about(
      status.models,
      status.version,
      duration(status.run.uptime_seconds),
      status.run.reloads,
    );
    render.sinks(status.sinks);
  });
}
