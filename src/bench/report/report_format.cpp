#include "bench/report/report_format.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/encoding/json.h"
#include "base/text.h"

namespace saccade::bench {

std::optional<Summary> summarise(const Figure& figure) {
  std::vector<double> samples = figure.samples;
  std::erase_if(samples, [](double sample) { return !std::isfinite(sample); });
  if (samples.empty()) {
    return std::nullopt;
  }
  return Summary{percentile(samples, 0.5), percentile(samples, 0), percentile(samples, 1)};
}

double median(const Figure& figure) {
  return summarise(figure).value_or(Summary()).median;
}

std::string rounded(double value) {
  const double size = std::abs(value);
  const int decimals = size >= 99.95 ? 0 : size >= 9.995 ? 1 : size >= 0.9995 || size == 0 ? 2 : 3;
  return fmt::format("{:.{}f}", value, decimals);
}

Cell cell_of(const Figure& figure) {
  const std::optional<Summary> summary = summarise(figure);
  if (!summary) {
    return {"-"};
  }
  const bool is_count = summary->least == summary->most && std::fmod(summary->median, 1) == 0;
  Cell cell{is_count ? fmt::format("{:.0f}", summary->median) : rounded(summary->median)};
  if (figure.samples.size() > 1 && summary->median != 0) {
    const double share = (summary->most - summary->least) / 2 / std::abs(summary->median);
    cell.spread = fmt::format("±{:.0f}%", share * 100);
  }
  return cell;
}

Table in_milliseconds(Table table) {
  if (table.unit != "microseconds") {
    return table;
  }
  table.unit = "ms";
  for (Table::Line& line : table.lines) {
    for (Figure& figure : line.figures) {
      for (double& sample : figure.samples) {
        sample /= 1e3;
      }
    }
  }
  return table;
}

Table squared(const Table& table) {
  std::vector<Figure> columns;
  for (const Table::Line& line : table.lines) {
    for (const Figure& figure : line.figures) {
      if (std::ranges::find(columns, figure.key, &Figure::key) == columns.end()) {
        columns.push_back({figure.key, figure.label});
      }
    }
  }
  Table result = table;
  for (Table::Line& line : result.lines) {
    std::vector<Figure> figures = columns;
    for (const Figure& figure : line.figures) {
      std::ranges::find(figures, figure.key, &Figure::key)->samples = figure.samples;
    }
    line.figures = std::move(figures);
  }
  return result;
}

std::string escaped(std::string_view text) {
  std::string out;
  for (const char letter : valid_utf8(printable(text))) {
    if (std::string_view("&<>\"'").find(letter) == std::string_view::npos) {
      out += letter;
    } else {
      out += fmt::format("&#{};", static_cast<int>(letter));
    }
  }
  return out;
}

}  // namespace saccade::bench
