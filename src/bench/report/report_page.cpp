#include <fmt/core.h>

#include "base/text.h"
#include "bench/measurement.h"
#include "bench/report/chart.h"
#include "bench/report/report_format.h"

namespace saccade::bench {
namespace {

constexpr std::string_view head = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width,initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
<style>
:root { color-scheme: light dark; --page: #f4f6f9; --card: #fff; --ink: #1a2230; --faint: #5c6879;
        --rule: #e3e7ee; --accent: #2563eb }
@media (prefers-color-scheme: dark) {
  :root { --page: #0d1117; --card: #161b24; --ink: #e6eaf0; --faint: #9aa5b5; --rule: #2b3340;
          --accent: #7db1ff }
}
body { max-width: 920px; margin: 0 auto; padding: clamp(20px, 6vw, 56px) clamp(8px, 2vw, 24px);
       background: var(--page); color: var(--ink); font: 15px/1.5 system-ui, sans-serif }
header { margin: 0 2% 28px }
h1 { margin: 0; font-size: 15px; font-weight: 500; color: var(--faint) }
h1 b { color: var(--accent) }
h1, h2, p, li, dd { overflow-wrap: anywhere }
code { font-size: 0.85em; }
.answer { margin: 12px 0 0; font-size: clamp(18px, 3vw, 23px); line-height: 1.4; font-weight: 500;
          white-space: pre-wrap }
section { margin: 16px 0; padding: 18px clamp(4px, 1vw, 12px); background: var(--card);
          border: 1px solid var(--rule); border-radius: 12px }
section > :not(svg) { margin: 0 2% }
h2 { font-size: 17px; font-weight: 600 }
svg { display: block; width: 100% }
summary { cursor: pointer; color: var(--accent); font-size: 13px }
.scroll { overflow-x: auto }
table { width: 100%; margin-top: 8px; border-collapse: collapse; font-size: 13px;
        font-variant-numeric: tabular-nums }
th, td { padding: 6px 0 6px 14px; text-align: right; font-weight: 400 }
thead th { color: var(--faint); vertical-align: bottom }
tbody tr { border-top: 1px solid var(--rule) }
tbody th { min-width: 6em; padding-left: 0; text-align: left }
td { white-space: nowrap }
small { display: inline-block; min-width: 3.2em; margin-left: 4px; color: var(--faint);
        text-align: left; font-size: 11px }
small:empty { display: none }
ul { padding: 8px 0 0 18px; color: var(--faint); font-size: 14px; white-space: pre-wrap }
dl { display: grid; grid-template-columns: auto 1fr; gap: 4px 20px; padding-top: 8px;
     font-size: 14px }
dt { color: var(--faint) }
dd { margin: 0 }
</style>
)";

// The text between each pair of backticks becomes code.
std::string with_code(std::string html) {
  for (std::size_t open = html.find('`'); open != html.npos; open = html.find('`', open)) {
    const std::size_t close = html.find('`', open + 1);
    if (close == html.npos) {
      break;
    }
    html.replace(close, 1, "</code>").replace(open, 1, "<code>");
  }
  return html;
}

std::string escaped_lines(std::string_view text) {
  std::vector<std::string> lines = split_lines(text);
  for (std::string& line : lines) {
    line = with_code(escaped(line));
  }
  return join(lines, "\n");
}

std::string section(std::string_view title, const std::string& content) {
  return content.empty()
             ? ""
             : fmt::format("<section>\n<h2>{}</h2>\n{}</section>\n", escaped(title), content);
}

std::string list(const std::vector<std::string>& items) {
  std::string out;
  for (const std::string& item : items) {
    out += fmt::format("<li>{}</li>", escaped_lines(item));
  }
  return out.empty() ? out : "<ul>" + out + "</ul>\n";
}

std::string grid(const std::string& headings, const std::string& rows) {
  return fmt::format(
      "<div class=\"scroll\"><table>\n<thead><tr><td></td>{}</tr></thead>\n"
      "<tbody>\n{}</tbody></table></div>\n",
      headings, rows);
}

std::string table_grid(const Table& table) {
  std::string headings;
  for (const Figure& figure : table.lines.front().figures) {
    headings += fmt::format("<th>{}</th>", escaped(figure.label));
  }
  std::string rows;
  for (const Table::Line& line : table.lines) {
    rows += fmt::format("<tr><th>{}</th>", escaped(line.label));
    for (const Figure& figure : line.figures) {
      const Cell cell = cell_of(figure);
      rows += fmt::format("<td>{}<small>{}</small></td>", cell.value, cell.spread);
    }
    rows += "</tr>\n";
  }
  return grid(headings, rows);
}

std::string table_content(const Table& table) {
  if (table.lines.empty()) {
    return "";
  }
  const std::string chart = table_chart(table);
  std::string figures = table_grid(squared(table));
  // Bars show only the first column, but the other charts show them all.
  if (!chart.empty() &&
      (table.chart != Table::Chart::bars || table.lines.front().figures.size() == 1)) {
    figures = "<details><summary>Figures</summary>\n" + figures + "</details>\n";
  }
  std::vector<std::string> notes;
  for (const Table::Line& line : table.lines) {
    if (!line.note.empty()) {
      notes.push_back(line.label + ": " + line.note);
    }
  }
  return chart + figures + list(notes);
}

std::string figures_content(const std::vector<Figure>& figures) {
  std::string rows;
  for (const Figure& figure : figures) {
    const std::optional<Summary> summary = summarise(figure);
    const std::string cells =
        summary ? fmt::format("<td>{}</td><td>{}</td><td>{}</td>", rounded(summary->median),
                              rounded(summary->least), rounded(summary->most))
                : R"(<td colspan="3">not measured</td>)";
    rows += fmt::format("<tr><th>{}</th>{}</tr>\n", escaped(figure.label), cells);
  }
  return rows.empty() ? rows : grid("<th>median</th><th>min</th><th>max</th>", rows);
}

std::string conditions_content(const Conditions& conditions) {
  std::string out = "<dl>\n";
  for (const auto& [name, value] : conditions) {
    out += fmt::format("<dt>{}</dt><dd>{}</dd>\n", escaped(name), escaped(value));
  }
  return out + "</dl>\n";
}

}  // namespace

std::string to_page(const Report& report) {
  std::string out = fmt::format(
      "{0}<title>Saccade: {1} benchmark</title>\n</head>\n<body>\n<header>\n"
      "<h1><b>Saccade</b> {1} benchmark</h1>\n<p class=\"answer\">{2}</p>\n</header>\n<main>\n",
      head, escaped(report.benchmark), escaped_lines(report.answer));
  for (const Table& table : report.tables) {
    out += section(table.title, table_content(in_milliseconds(table)));
  }
  out += section("Timeline", timeline_chart(report.timeline));
  out += section("Figures", figures_content(report.figures));
  std::vector<std::string> notes = report.notes;
  if (!report.tables.empty()) {
    notes.emplace(notes.begin(), spread_explanation);
  }
  out += section("Notes", list(notes));
  out += section("Conditions", conditions_content(report.conditions));
  return out + "</main>\n</body>\n</html>\n";
}

}  // namespace saccade::bench
