// Counts over time as bars, drawn by Chart.js in the page's colours.

import { html, setText } from "../dom.js";
import { number } from "../format.js";

const hoursInDay = 24;

// It is fetched when first needed. The build takes it from the system's package.
async function loadLibrary() {
  await import(new URL("../../vendor/chart.js", import.meta.url));
  return globalThis.Chart;
}

// A canvas knows neither variables nor light-dark(), so an element resolves them.
function colourOf(variable, parent) {
  const probe = parent.appendChild(html("span"));
  probe.style.color = `var(${variable})`;
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}

// Hours of several days are marked only at midnights, which bear the days' names.
function keepMidnights(axis, bars) {
  if (bars.length > 2 * hoursInDay && bars[0].key.includes("T")) {
    axis.ticks = axis.ticks.filter(({ value }) => value % hoursInDay === 0);
  }
}

export class BarChart {
  #title;
  #series;
  #signal;
  #chart = null;
  #bars = [];
  #canvas = html("canvas", { role: "img" });
  #problem = html("p.problem");

  // `series` lists each one's `key` in a row of counts, its `label`, and its `colour` as a variable.
  constructor(title, series, signal) {
    this.#title = title;
    this.#series = series;
    this.#signal = signal;
    const plot = html("div.plot", this.#canvas);
    this.element = html(
      "section.card.panel.chart",
      { hidden: true },
      html("h2", title),
      this.#problem,
      plot,
    );
    const theme = new MutationObserver(() => this.#draw());
    theme.observe(document.documentElement, { attributeFilter: ["data-theme"] });
    signal.addEventListener("abort", () => {
      theme.disconnect();
      this.#chart?.destroy();
    });
  }

  // It is hidden while it has nothing to show.
  async show(bars) {
    const totalOf = (key) => bars.reduce((total, { sums }) => total + (sums?.[key] ?? 0), 0);
    const totals = this.#series.map(({ key, label }) => `${label} ${number(totalOf(key))}`);
    this.#bars = bars;
    this.#canvas.setAttribute("aria-label", `${this.#title}: ${totals.join(", ")}`);
    this.element.hidden = this.#series.every(({ key }) => totalOf(key) === 0);
    if (this.element.hidden) {
      return;
    }
    const Chart = await loadLibrary().catch(() => null);
    setText(this.#problem, Chart ? "" : "The charts could not be loaded. Reload the page.");
    if (Chart && !this.#signal.aborted) {
      Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
      this.#chart ??= new Chart(this.#canvas, this.#config());
      this.#draw();
    }
  }

  #config() {
    const dataset = ({ label }) => ({
      label,
      data: [],
      borderRadius: 3,
      maxBarThickness: 40,
      barPercentage: 0.95,
    });
    return {
      type: "bar",
      data: { labels: [], datasets: this.#series.map(dataset) },
      options: {
        animation: false,
        maintainAspectRatio: false,
        locale: "en",
        interaction: { mode: "index", intersect: false },
        plugins: {
          legend: { align: "end", labels: { boxWidth: 12, boxHeight: 12 } },
          tooltip: { callbacks: { title: ([item]) => this.#bars[item.dataIndex]?.title } },
        },
        scales: {
          x: {
            grid: { display: false },
            ticks: { maxRotation: 0, autoSkipPadding: 16 },
            afterBuildTicks: (axis) => keepMidnights(axis, this.#bars),
          },
          y: {
            beginAtZero: true,
            grid: { drawBorder: false },
            ticks: { precision: 0, maxTicksLimit: 6 },
          },
        },
      },
    };
  }

  #draw() {
    if (!this.#chart) {
      return;
    }
    const { data, options } = this.#chart;
    const colour = (variable) => colourOf(variable, this.element);
    data.labels = this.#bars.map(({ tick }) => tick);
    for (const [index, series] of this.#series.entries()) {
      data.datasets[index].data = this.#bars.map(({ sums }) => sums?.[series.key] ?? 0);
      data.datasets[index].backgroundColor = colour(series.colour);
    }
    options.plugins.legend.labels.color = colour("--muted");
    for (const axis of [options.scales.x, options.scales.y]) {
      axis.ticks.color = colour("--muted");
      axis.grid.color = axis.grid.borderColor = colour("--rule");
    }
    this.#chart.update();
  }
}
