#include <nlohmann/json.hpp>
#include "base/encoding/json.h"
#include "base/rounding.h"
#include "bench/measurement.h"
#include "bench/report/report_format.h"

namespace saccade::bench {
namespace {

using Json = nlohmann::ordered_json;

constexpr int decimals = 6;

Json json_of(const Figure& figure) {
  const std::optional<Summary> summary = summarise(figure);
  if (!summary) {
    return nullptr;
  }
  Json samples = Json::array();
  for (const double sample : figure.samples) {
    samples.push_back(saccade::rounded(sample, decimals));
  }
  return {{"median", saccade::rounded(summary->median, decimals)},
          {"min", saccade::rounded(summary->least, decimals)},
          {"max", saccade::rounded(summary->most, decimals)},
          {"samples", samples}};
}

Json json_of(const std::vector<Figure>& figures) {
  Json json = Json::object();
  for (const Figure& figure : figures) {
    json[figure.key] = json_of(figure);
  }
  return json;
}

Json json_of(const Table& table) {
  Json lines = Json::array();
  for (const Table::Line& line : table.lines) {
    lines.push_back({{"key", line.key},
                     {"label", line.label},
                     {"note", line.note},
                     {"figures", json_of(line.figures)}});
  }
  return {{"title", table.title}, {"unit", table.unit}, {"lines", lines}};
}

}  // namespace

std::string to_json(const Report& report) {
  Json json{{"benchmark", report.benchmark}, {"answer", report.answer},
            {"conditions", Json::object()},  {"figures", json_of(report.figures)},
            {"tables", Json::object()},      {"notes", report.notes}};
  for (const auto& [name, value] : report.conditions) {
    json["conditions"][name] = value;
  }
  for (const Table& table : report.tables) {
    json["tables"][table.key] = json_of(squared(table));
  }
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace saccade::bench
