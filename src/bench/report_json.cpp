#include "base/json.h"
#include "bench/measurement.h"
#include "bench/report_format.h"

namespace saccade::bench {
namespace {

constexpr int decimals = 6;

void append_key(std::string& out, std::string_view key) {
  append_separator(out);
  append_string(out, key);
  out += ':';
}

void append_text(std::string& out, std::string_view key, std::string_view text) {
  append_key(out, key);
  append_string(out, text);
}

void append_figure(std::string& out, const Figure& figure) {
  const std::optional<Summary> summary = summarise(figure);
  if (!summary) {
    out += "null";
    return;
  }
  out += R"({"median":)";
  append_number(out, summary->median, decimals);
  out += R"(,"min":)";
  append_number(out, summary->least, decimals);
  out += R"(,"max":)";
  append_number(out, summary->most, decimals);
  out += R"(,"samples":[)";
  for (const double sample : figure.samples) {
    append_separator(out);
    append_number(out, sample, decimals);
  }
  out += "]}";
}

void append_figures(std::string& out, const std::vector<Figure>& figures) {
  out += R"(,"figures":{)";
  for (const Figure& figure : figures) {
    append_key(out, figure.key);
    append_figure(out, figure);
  }
  out += '}';
}

void append_table(std::string& out, const Table& table) {
  out += '{';
  append_text(out, "title", table.title);
  append_text(out, "unit", table.unit);
  out += R"(,"lines":[)";
  for (const Table::Line& line : table.lines) {
    append_separator(out);
    out += '{';
    append_text(out, "key", line.key);
    append_text(out, "label", line.label);
    append_text(out, "note", line.note);
    append_figures(out, line.figures);
    out += '}';
  }
  out += "]}";
}

}  // namespace

std::string to_json(const Report& report) {
  std::string out = "{";
  append_text(out, "benchmark", report.benchmark);
  append_text(out, "answer", report.answer);
  append_key(out, "conditions");
  append_object(out, report.conditions);
  append_figures(out, report.figures);
  out += R"(,"tables":{)";
  for (const Table& table : report.tables) {
    append_key(out, table.key);
    append_table(out, squared(table));
  }
  out += R"(},"notes":[)";
  for (const std::string& note : report.notes) {
    append_separator(out);
    append_string(out, note);
  }
  return out + "]}\n";
}

}  // namespace saccade::bench
