#include <fmt/core.h>

#include "config/sections.h"
#include "sink/keys.h"

// The list of sinks, and the keys that they all have. Each type's own are in that type's file.
namespace saccade::config {
namespace {

using sink::SinkOptions;
using sink::SinkType;

void read_type(const Value& value, SinkOptions& options) {
  std::vector<std::string> names;
  names.reserve(sink::sink_types.size());
  for (const SinkType* type : sink::sink_types) {
    names.emplace_back(type->name);
  }
  options.type = names[value.index_among(names)];
}

void read_name(const Value& value, SinkOptions& options) {
  options.name = value.text();
  if (!sink::is_word(options.name, "-_.", 64) || options.name.starts_with('.')) {
    value.mismatch("up to 64 letters, digits, hyphens, underscores and dots, with no dot first");
  }
}

void read_records(const Value& value, SinkOptions& options) {
  using sink::RecordTypes;
  if (options.is_csv()) {
    value.refuse("CSV has a row for each detection, and no other records");
  }
  const std::vector<Value> items = value.is_scalar() ? std::vector{value} : value.items();
  if (items.empty()) {
    value.refuse("expected at least one type of record");
  }
  RecordTypes types{false, false, false, false, false};
  for (const Value& item : items) {
    types.*item.choice<bool RecordTypes::*>({{"run", &RecordTypes::run},
                                             {"frame", &RecordTypes::frame},
                                             {"event", &RecordTypes::event},
                                             {"source", &RecordTypes::source},
                                             {"model", &RecordTypes::model}}) = true;
  }
  options.records = types;
}

bool has_key(const sink::Fields& fields, const std::string& key) {
  return std::ranges::count(fields, key, &Field<SinkOptions>::key) > 0;
}

// In the order in which they are read.
sink::Fields fields_of(const SinkType& type) {
  const sink::Fields first{{"type", read_type}, {"name", read_name}};
  return sink::joined({first, type.fields(), sink::Fields{{"records", read_records}}});
}

// Those, and then the keys that only other types have, which are known but not read.
sink::Fields with_other_types_keys(sink::Fields fields) {
  for (const SinkType* type : sink::sink_types) {
    for (const std::string& key : keys_of(fields_of(*type))) {
      if (!has_key(fields, key)) {
        fields.push_back({key, [](const Value& /*value*/, SinkOptions& /*options*/) {}});
      }
    }
  }
  return fields;
}

SinkOptions read_sink(const Value& item) {
  const std::vector<Value> members = sink::secret_members(item);
  SinkOptions options{.type = "file"};
  for (const Value& member : members) {
    if (lower_case(member.node().key) == "type" && !member.is_null()) {
      read_type(member, options);
    }
  }
  const SinkType& type = type_of(options);
  const sink::Fields own = fields_of(type);
  const sink::Fields all = with_other_types_keys(own);
  // Another type's key gets a better message than an unknown one would.
  for (const Value& member : members) {
    const std::string key = lower_case(member.node().key);
    if (!member.is_null() && has_key(all, key) && !has_key(own, key)) {
      item.refuse(fmt::format("a {} sink takes no {}", type.name, key));
    }
  }
  read_fields(item, all, options);
  if (type.missing != nullptr && !type.missing(options).empty()) {
    item.refuse(fmt::format("a {} sink needs {}", type.name, type.missing(options)));
  }
  return options;
}

void check_apart(const Value& item, const SinkOptions& options, const SinkOptions& earlier) {
  if (!options.is_remote() && options.type == earlier.type && options.path == earlier.path) {
    item.refuse("an earlier sink already writes there");
  }
  if (sink_name(options) == sink_name(earlier)) {
    item.refuse(options.name.empty() && earlier.name.empty()
                    ? "an earlier sink already writes there; if both should, give each a name"
                    : "an earlier sink has that name");
  }
  if (!options.remote.client_id.empty() && options.remote.client_id == earlier.remote.client_id &&
      options.remote.url == earlier.remote.url) {
    item.refuse("an earlier sink has that client_id, and the broker would keep only one of them");
  }
}

}  // namespace

void read_sinks(const Value& value, Config& config) {
  constexpr std::size_t most = 64;
  if (value.is_scalar()) {
    value.refuse("expected a list, got text");
  }
  const std::vector<Value> items = value.items();
  if (items.size() > most) {
    value.refuse(fmt::format("expected up to {} sinks, got {}", most, items.size()));
  }
  config.sinks.clear();
  for (const Value& item : items) {
    const SinkOptions options = read_sink(item);
    for (const SinkOptions& earlier : config.sinks) {
      check_apart(item, options, earlier);
    }
    config.sinks.push_back(options);
  }
}

std::vector<std::string> sink_keys() {
  return keys_under("sinks[].", with_other_types_keys({}));
}

}  // namespace saccade::config
