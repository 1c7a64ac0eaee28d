#include "bench/report/chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "bench/report/chart_canvas.h"
#include "bench/report/report_format.h"

namespace saccade::bench {
namespace {

using Anchor = Canvas::Anchor;
using Ink = Canvas::Ink;

constexpr double heading_height = 26;
constexpr double bar_pitch = 42;
constexpr double bar_height = 16;
constexpr double longest_bar = 82;  // Leaves room for its value.
constexpr double shortest_bar = 0.8;

double length_of(const Figure& figure) {
  return std::max(median(figure), 0.0);
}

double highest_sample(const Figure& figure) {
  return summarise(figure).value_or(Summary()).most;
}

std::string tip(const Table& table, const Table::Line& line, const Figure& figure) {
  const Cell cell = cell_of(figure);
  return fmt::format("{}, {}: {} {} {}", line.label, figure.label, cell.value, table.unit,
                     cell.spread);
}

// Returns the top of the bar's place.
double label_bar(Canvas& canvas, double top, const Table::Line& line, double end,
                 const std::string& value) {
  canvas.text({Canvas::left, top + 15}, line.label, Ink::strong);
  canvas.text({end + (end > Canvas::left ? 1 : 0), top + 33}, value, Ink::faint);
  return top + 21;
}

double draw_bars(Canvas& canvas, const Table& table) {
  double highest = 0;
  for (const Table::Line& line : table.lines) {
    highest = std::max(highest, highest_sample(line.figures.front()));
  }
  const auto x_of = [&](double value) {
    return Canvas::left + (value > 0 ? std::max(value / highest * longest_bar, shortest_bar) : 0);
  };
  double top = heading_height;
  for (const Table::Line& line : table.lines) {
    const Figure& figure = line.figures.front();
    const std::optional<Summary> summary = summarise(figure);
    const double y = label_bar(canvas, top, line, x_of(highest_sample(figure)),
                               summary ? cell_of(figure).value : "not measured");
    if (summary) {
      canvas.box({Canvas::left, y}, x_of(summary->median) - Canvas::left, bar_height,
                 series_colour(1), tip(table, line, figure));
      const double middle = y + bar_height / 2;
      canvas.rule({x_of(summary->least), middle}, {x_of(summary->most), middle}, Ink::strong);
    }
    top += bar_pitch;
  }
  return top + 10;
}

// A figure named after a stage has the colour that the stage has in the timeline.
std::vector<LegendEntry> legend_of(const std::vector<Figure>& figures) {
  std::vector<LegendEntry> entries;
  for (const Figure& figure : figures) {
    entries.push_back({figure.label});
    for (std::size_t index = 0; index < stage_count; ++index) {
      if (const auto stage = static_cast<Stage>(index); figure.key == stage_name(stage)) {
        entries.back().colour = stage_colour(stage);
      }
    }
  }
  std::size_t next = figures.size() == 1 ? 1 : 0;
  for (LegendEntry& entry : entries) {
    while (entry.colour.empty()) {
      const std::string_view colour = series_colour(next++);
      if (next > palette_size ||
          std::ranges::find(entries, colour, &LegendEntry::colour) == entries.end()) {
        entry.colour = colour;
      }
    }
  }
  return entries;
}

double total_of(const Table::Line& line) {
  double total = 0;
  for (const Figure& figure : line.figures) {
    total += length_of(figure);
  }
  return total;
}

double draw_stacks(Canvas& canvas, const Table& table) {
  double highest = 0;
  for (const Table::Line& line : table.lines) {
    highest = std::max(highest, total_of(line));
  }
  const double scale = highest > 0 ? longest_bar / highest : 0;
  const std::vector<LegendEntry> legend = legend_of(table.lines.front().figures);
  double top = canvas.legend(heading_height - 4, legend);
  for (const Table::Line& line : table.lines) {
    const double total = total_of(line);
    const double y = label_bar(canvas, top, line, Canvas::left + total * scale,
                               total > 0 ? rounded(total) : "not measured");
    double x = Canvas::left;
    for (std::size_t index = 0; index < line.figures.size(); ++index) {
      const Figure& figure = line.figures[index];
      if (const double width = length_of(figure) * scale; width > 0) {
        canvas.box({x, y}, width, bar_height, legend[index].colour, tip(table, line, figure));
        x += width;
      }
    }
    top += bar_pitch;
  }
  return top + 10;
}

// On a logarithmic axis, or evenly spaced unless the keys are rising positive numbers.
std::vector<double> curve_positions(const Table& table) {
  constexpr double first = 12;
  constexpr double last = 92;
  std::vector<double> places;
  bool rising = true;
  for (const Table::Line& line : table.lines) {
    const double place = std::log(std::strtod(line.key.c_str(), nullptr));
    rising = rising && std::isfinite(place) && (places.empty() || place > places.back());
    places.push_back(place);
  }
  for (std::size_t index = 0; !rising && index < places.size(); ++index) {
    places[index] = static_cast<double>(index);
  }
  const double lowest = places.front();
  const double range = places.back() - lowest;
  for (double& place : places) {
    place = std::lerp(first, last, range > 0 ? (place - lowest) / range : 0.5);
  }
  return places;
}

// Labels that would touch on a phone are left out.
void draw_x_axis(Canvas& canvas, const Table& table, const std::vector<double>& places, double top,
                 double bottom) {
  constexpr double letter_width = 2.1;
  std::size_t longest = 0;
  for (const Table::Line& line : table.lines) {
    longest = std::max(longest, line.label.size());
  }
  double free_from = 0;
  for (std::size_t index = 0; index < places.size(); ++index) {
    const double x = places[index];
    if (x >= free_from) {
      canvas.rule({x, top}, {x, bottom + 4});
      canvas.text({x, bottom + 19}, table.lines[index].label, Ink::faint, Anchor::middle);
      free_from = x + letter_width * static_cast<double>(longest + 1);
    }
  }
}

double draw_curves(Canvas& canvas, const Table& table) {
  constexpr double plot_height = 250;
  double highest = 0;
  for (const Table::Line& line : table.lines) {
    for (const Figure& figure : line.figures) {
      highest = std::max(highest, length_of(figure));
    }
  }
  const double step = tick_step(highest);
  const int ticks = std::max(static_cast<int>(std::ceil(highest / step)), 1);
  const std::vector<LegendEntry> legend = legend_of(table.lines.front().figures);
  const double top = canvas.legend(heading_height - 4, legend) + 22;
  const double bottom = top + plot_height;
  const auto y_of = [&](double value) { return bottom - value / (step * ticks) * plot_height; };
  for (int tick = 0; tick <= ticks; ++tick) {
    const double y = y_of(tick * step);
    canvas.rule({Canvas::left, y}, {Canvas::right, y});
    canvas.text({Canvas::left, y - 4}, fmt::format("{:g}", tick * step), Ink::faint);
  }
  const std::vector<double> places = curve_positions(table);
  draw_x_axis(canvas, table, places, top, bottom);

  for (std::size_t curve = 0; curve < legend.size(); ++curve) {
    for (std::size_t index = 0; index < places.size(); ++index) {
      const Figure& figure = table.lines[index].figures[curve];
      if (!summarise(figure)) {
        continue;
      }
      const Canvas::Point point{places[index], y_of(length_of(figure))};
      if (index > 0 && summarise(table.lines[index - 1].figures[curve])) {
        const double before = length_of(table.lines[index - 1].figures[curve]);
        canvas.line({places[index - 1], y_of(before)}, point, legend[curve].colour);
      }
      // A curve that lies under the next one still shows, as rings.
      canvas.dot(point, curve % 2 == 0 ? 2.75 : 4.25, legend[curve].colour,
                 tip(table, table.lines[index], figure));
    }
  }
  return bottom + 32;
}

}  // namespace

std::string table_chart(const Table& table) {
  const Table square = squared(table);
  if (table.chart == Table::Chart::none || square.lines.empty() ||
      square.lines.front().figures.empty()) {
    return "";
  }
  Canvas canvas;
  canvas.text({Canvas::left, 20}, table.unit, Ink::faint);
  const double height = table.chart == Table::Chart::bars      ? draw_bars(canvas, square)
                        : table.chart == Table::Chart::stacked ? draw_stacks(canvas, square)
                                                               : draw_curves(canvas, square);
  return canvas.finish(table.title, height);
}

}  // namespace saccade::bench
