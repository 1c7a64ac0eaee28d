#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "base/text.h"
#include "bench/measurement.h"
#include "bench/report/report_format.h"

namespace saccade::bench {
namespace {

constexpr std::size_t page_width = 100;
constexpr std::size_t gap = 2;

std::size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

std::string padding(std::string_view text, std::size_t width) {
  std::string spaces(width - std::min(width, width_of(text)), ' ');
  return spaces;
}

// Breaks at spaces. A word that is too long stays whole.
std::vector<std::string> wrap(std::string_view text, std::size_t width) {
  std::vector<std::string> lines(1);
  while (!text.empty()) {
    const std::string_view word = text.substr(0, text.find(' ', 1));
    text.remove_prefix(word.size());
    if (!lines.back().empty() && width_of(lines.back()) + width_of(word) > width) {
      lines.emplace_back(word.substr(1));
    } else {
      lines.back() += word;
    }
  }
  return lines;
}

std::string paragraph(std::string_view text, std::string lead = "") {
  std::string out;
  for (const std::string& given : split_lines(text)) {
    for (const std::string& line : wrap(printable(given), page_width - lead.size())) {
      out += lead + line + "\n";
      lead.assign(lead.size(), ' ');
    }
  }
  return out;
}

struct Column {
  std::vector<std::string> heading;
  std::vector<std::string> cells;
  std::size_t width = 0;
};

Column make_column(std::string_view heading, std::vector<std::string> cells) {
  constexpr std::size_t narrowest_heading = 10;
  Column column{.cells = std::move(cells)};
  for (const std::string& cell : column.cells) {
    column.width = std::max(column.width, width_of(cell));
  }
  column.heading = wrap(printable(heading), std::max(column.width, narrowest_heading));
  for (const std::string& line : column.heading) {
    column.width = std::max(column.width, width_of(line));
  }
  return column;
}

Column figure_column(const Table& table, std::size_t index) {
  std::vector<Cell> cells;
  std::size_t spread_width = 0;
  for (const Table::Line& line : table.lines) {
    cells.push_back(cell_of(line.figures[index]));
    spread_width = std::max(spread_width, width_of(cells.back().spread));
  }
  std::vector<std::string> texts;
  texts.reserve(cells.size());
  for (const Cell& cell : cells) {
    const std::string spread = cell.spread + padding(cell.spread, spread_width);
    texts.push_back(spread.empty() ? cell.value : cell.value + " " + spread);
  }
  return make_column(table.lines.front().figures[index].label, std::move(texts));
}

std::string grid(const Column& labels, std::span<const Column> columns) {
  std::size_t heading_rows = 0;
  for (const Column& column : columns) {
    heading_rows = std::max(heading_rows, column.heading.size());
  }
  std::string out;
  for (std::size_t row = 0; row < heading_rows + labels.cells.size(); ++row) {
    std::string line = row < heading_rows ? "" : labels.cells[row - heading_rows];
    line += padding(line, labels.width);
    for (const Column& column : columns) {
      std::vector<std::string> texts(heading_rows - column.heading.size());
      texts.insert(texts.end(), column.heading.begin(), column.heading.end());
      const std::string& text = row < heading_rows ? texts[row] : column.cells[row - heading_rows];
      line += padding(text, column.width + gap) + text;
    }
    out += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return out;
}

// Columns that do not fit the page continue below.
std::string grids(const Table& table) {
  std::vector<std::string> names;
  names.reserve(table.lines.size());
  for (const Table::Line& line : table.lines) {
    names.push_back(printable(line.label));
  }
  const Column labels = make_column("", std::move(names));
  std::string out;
  std::vector<Column> columns;
  std::size_t width = labels.width;
  for (std::size_t index = 0; index < table.lines.front().figures.size(); ++index) {
    Column column = figure_column(table, index);
    if (!columns.empty() && width + gap + column.width > page_width) {
      out += grid(labels, columns) + "\n";
      columns.clear();
      width = labels.width;
    }
    width += gap + column.width;
    columns.push_back(std::move(column));
  }
  return out + grid(labels, columns);
}

std::string table_text(const Table& table) {
  // Elsewhere the unit is only the first column's, and the headings name their own.
  const bool has_one_unit =
      table.chart == Table::Chart::curves || table.chart == Table::Chart::stacked;
  std::string out = paragraph(
      has_one_unit && !table.unit.empty() ? table.title + " (" + table.unit + ")" : table.title);
  out += grids(squared(table));
  for (const Table::Line& line : table.lines) {
    if (!line.note.empty()) {
      out += paragraph(line.label + ": " + line.note, "- ");
    }
  }
  return out;
}

std::string figures_text(const std::vector<Figure>& figures) {
  std::size_t width = 0;
  for (const Figure& figure : figures) {
    width = std::max(width, width_of(printable(figure.label)));
  }
  std::string out = padding("", width) + "     median        min        max\n";
  for (const Figure& figure : figures) {
    const std::string label = printable(figure.label);
    const std::optional<Summary> summary = summarise(figure);
    out += label + padding(label, width);
    out += summary ? fmt::format("  {:>9}  {:>9}  {:>9}\n", rounded(summary->median),
                                 rounded(summary->least), rounded(summary->most))
                   : "  not measured\n";
  }
  return out;
}

std::string conditions_text(const Conditions& conditions) {
  std::size_t width = 0;
  for (const auto& [name, value] : conditions) {
    width = std::max(width, width_of(printable(name)));
  }
  std::string out;
  for (const auto& [name, value] : conditions) {
    const std::string label = printable(name);
    out += paragraph(value.empty() ? "-" : printable(value), label + padding(label, width + gap));
  }
  return out;
}

}  // namespace

std::string to_table(const Report& report) {
  std::vector<std::string> parts{paragraph(report.answer)};
  for (const Table& table : report.tables) {
    parts.push_back(table.lines.empty() ? "" : table_text(in_milliseconds(table)));
  }
  parts.push_back(report.figures.empty() ? "" : figures_text(report.figures));
  std::string notes = report.tables.empty() ? "" : paragraph(spread_explanation, "- ");
  for (const std::string& note : report.notes) {
    notes += paragraph(note, "- ");
  }
  parts.push_back(notes);
  parts.push_back(conditions_text(report.conditions));
  std::erase_if(parts, [](const std::string& part) { return part.size() <= 1; });
  return join(parts, "\n");
}

}  // namespace saccade::bench
