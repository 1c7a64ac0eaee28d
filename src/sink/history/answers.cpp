#include "sink/history/answers.h"

#include <fmt/core.h>

#include <charconv>
#include <nlohmann/json.hpp>

#include "base/encoding/json.h"
#include "sink/history/heat.h"
#include "sink/records/csv.h"

namespace saccade::sink::history {
namespace {

constexpr std::array<std::pair<std::string_view, Kind>, 5> count_columns{{{"in", Kind::cross_in},
                                                                          {"out", Kind::cross_out},
                                                                          {"entered", Kind::enter},
                                                                          {"exited", Kind::exit},
                                                                          {"dwells", Kind::dwell}}};

// These follow the time.
constexpr std::array event_columns{"source", "rule",       "kind",    "direction", "label",
                                   "track",  "duration",   "reason",  "count",     "speed",
                                   "pts",    "attributes", "picture", "clip",      "clip_offset",
                                   "id",     "tags"};

void append_next(std::string& json, const std::optional<Cursor>& next) {
  json += next ? fmt::format(R"(],"next":"{}"}})", text_of(*next)) : R"(],"next":null})";
}

std::string field_of(const nlohmann::ordered_json& value) {
  if (value.is_string()) {
    return csv_field(value.get_ref<const std::string&>());
  }
  return value.is_number() ? value.dump() : csv_field(value.dump());
}

}  // namespace

std::string text_of(Cursor cursor) {
  return fmt::format("{}.{}", cursor.first, cursor.second);
}

std::optional<Cursor> parse_cursor(std::string_view text) {
  Cursor cursor;
  const std::string_view second_part = text.substr(text.find('.') + 1);
  std::from_chars(text.data(), text.data() + text.size(), cursor.first);
  std::from_chars(second_part.data(), second_part.data() + second_part.size(), cursor.second);
  return text_of(cursor) == text ? std::optional(cursor) : std::nullopt;
}

std::string json_of(const EventPage& page) {
  std::string json = R"({"events":[)";
  for (const FoundEvent& event : page.events) {
    append_separator(json);
    json += event.record;
  }
  append_next(json, page.next);
  return json;
}

std::string json_of(const CountPage& page) {
  std::string json = R"({"counts":[)";
  for (const CountRow& row : page.rows) {
    const Subject& subject = page.subjects[row.subject];
    append_separator(json);
    json.append(R"({"start":")").append(page.starts[row.start]).append(R"(","source":)");
    append_string(json, subject.source);
    append_string(json += R"(,"rule":)", subject.rule);
    append_string(json += R"(,"label":)", subject.label);
    for (const auto& [name, kind] : count_columns) {
      json.append(",\"").append(name).append("\":");
      append_integer(json, row.counts.at(static_cast<std::size_t>(kind)));
    }
    json += '}';
  }
  append_next(json, page.next);
  return json;
}

std::string json_of(const HeatMap& map) {
  std::string json =
      fmt::format(R"({{"columns":{},"rows":{},"labels":{{)", heat_columns, heat_rows);
  for (const auto& [label, cells] : map) {
    append_separator(json);
    append_string(json, label);
    json += ":[";
    for (const std::int64_t milliseconds : cells) {
      append_separator(json);
      json += fmt::format("{}", static_cast<double>(milliseconds) / 1000);
    }
    json += ']';
  }
  return json + "}}";
}

std::string csv_of(const EventPage& page) {
  std::string csv = std::string(byte_order_mark) + "time";
  for (const char* column : event_columns) {
    csv.append(",").append(column);
  }
  csv += csv_line_end;
  for (const FoundEvent& event : page.events) {
    const auto record = nlohmann::ordered_json::parse(event.record);
    csv += event.local_time;
    for (const char* column : event_columns) {
      const auto value = record.find(column);
      csv.append(",").append(value == record.end() ? "" : field_of(*value));
    }
    csv += csv_line_end;
  }
  return csv;
}

std::string csv_of(const CountPage& page) {
  std::string csv = std::string(byte_order_mark) + "start,source,rule,label";
  for (const auto& [name, kind] : count_columns) {
    csv.append(",").append(name);
  }
  csv += csv_line_end;
  for (const CountRow& row : page.rows) {
    const Subject& subject = page.subjects[row.subject];
    csv += fmt::format("{},{},{},{}", page.starts[row.start], csv_field(subject.source),
                       csv_field(subject.rule), csv_field(subject.label));
    for (const auto& [name, kind] : count_columns) {
      append_integer(csv += ',', row.counts.at(static_cast<std::size_t>(kind)));
    }
    csv += csv_line_end;
  }
  return csv;
}

}  // namespace saccade::sink::history
