#include <fmt/core.h>

#include <map>
#include <optional>

#include "base/encoding/time_text.h"
#include "config/sections.h"

namespace saccade::config {
namespace {

using pipeline::SourceOptions;

// A source's own tags join the defaults. One with no value removes a default.
void read_tags(const Value& value, SourceOptions& options) {
  constexpr std::size_t most = 64;
  const std::vector<Value> members = value.members();
  if (members.size() > most) {
    value.refuse(fmt::format("expected at most {} tags, got {}", most, members.size()));
  }
  result::Tags& tags = options.tags.edit();
  for (const Value& member : members) {
    const std::string& key = member.node().key;
    std::erase_if(tags, [&](const auto& tag) { return tag.first == key; });
    if (!member.is_null()) {
      const bool blank = member.is_scalar() && member.node().text.empty();
      tags.emplace_back(key, blank ? "" : member.text());
    }
  }
}

void read_url(const Value& value, SourceOptions& options) {
  Value::Location location = value.location();
  options.url = location.written == "-" ? "-" : std::move(location.resolved);
  options.name = std::move(location.written);
}

template <typename Parse>
auto parsed(const Value& value, const Parse& parse, std::string_view expected) {
  const auto result = parse(value.text(expected));
  if (!result) {
    value.mismatch(expected);
  }
  return *result;
}

template <double SourceOptions::* Member>
void read_position(const Value& value, SourceOptions& options) {
  options.*Member = parsed(value, parse_seconds, "seconds or [H:]MM:SS, such as 90 or 1:30");
}

void read_recorded_at(const Value& value, SourceOptions& options) {
  options.recorded_at = parsed(value, parse_time,
                               "a time with its offset from UTC, such as 2026-05-04T14:00:00Z or "
                               "2026-05-04T16:00:00+02:00");
}

void read_region(const Value& value, SourceOptions& options) {
  constexpr std::string_view expected =
      "[left, top, right, bottom] in fractions of the picture, such as [0.2, 0.1, 0.9, 1]";
  if (value.node().kind != Node::Kind::list || value.items().size() != 4) {
    value.mismatch(expected);
  }
  const auto edge = [items = value.items()](int index) {
    return static_cast<float>(items[index].number(0, 1, "a fraction of the picture, from 0 to 1"));
  };
  const Box region{edge(0), edge(1), edge(2), edge(3)};
  if (region.right <= region.left || region.bottom <= region.top) {
    value.refuse(fmt::format("it holds nothing; expected {}", expected));
  }
  options.region = region == Box{0, 0, 1, 1} ? std::nullopt : std::optional(region);
}

void read_tiles(const Value& value, SourceOptions& options) {
  constexpr std::string_view expected = "auto, or columns and rows such as [3, 2]";
  if (value.is_scalar() && lower_case(trim(value.text(expected))) == "auto") {
    options.tiles = {0, 0};
    return;
  }
  if (value.node().kind != Node::Kind::list || value.items().size() != 2) {
    value.mismatch(expected);
  }
  const auto count = [items = value.items()](int index) {
    return static_cast<int>(items[index].integer(1, 1000, "a whole number of tiles, from 1 up"));
  };
  options.tiles = {count(0), count(1)};
  if (count(0) * count(1) > TileGrid::most_tiles) {
    value.refuse(fmt::format("expected at most {} tiles, got {}", TileGrid::most_tiles,
                             count(0) * count(1)));
  }
}

std::optional<Value> own_value(const Value& map, std::string_view key) {
  for (const Value& member : map.members()) {
    if (lower_case(member.node().key) == key && !member.is_null()) {
      return member;
    }
  }
  return std::nullopt;
}

void refuse_repeated_name(const Value& item, std::map<std::string, std::string>& owners) {
  const std::optional<Value> name = own_value(item, "name");
  if (name && !owners.emplace(name->text(), item.path()).second) {
    name->refuse(fmt::format("{} already has this name", owners.at(name->text())));
  }
}

Fields<SourceOptions> common_fields() {
  Fields<SourceOptions> fields{
      {"fps", [](const Value& in,
                 SourceOptions& out) { out.fps = in.number(1e-9, 1e9, "a positive number"); }},
      {"max_frames",
       [](const Value& in, SourceOptions& out) {
         out.max_frames = in.integer(1, 1'000'000'000'000'000, "a positive whole number");
       }},
      {"start", read_position<&SourceOptions::start>},
      {"end", read_position<&SourceOptions::end>},
      {"recorded_at", read_recorded_at},
      {"skip_still", [](const Value& in, SourceOptions& out) { out.skip_still = in.boolean(); }},
      {"region", read_region},
      {"tiles", read_tiles},
      {"tags", read_tags},
      {"hide", read_hide},
      {"classifiers", [](const Value& /*in*/, SourceOptions& /*out*/) {}},  // See read_keys().
  };
  std::ranges::copy(camera_fields(), std::back_inserter(fields));
  return fields;
}

Fields<SourceOptions> source_default_fields() {
  Fields<SourceOptions> fields = common_fields();
  fields.push_back({"model", read_source_model});
  std::ranges::copy(rule_fields(), std::back_inserter(fields));
  return fields;
}

Fields<SourceOptions> source_fields() {
  Fields<SourceOptions> fields = source_default_fields();
  fields.push_back({"url", read_url});
  fields.push_back({"name", [](const Value& in, SourceOptions& out) { out.name = in.text(); }});
  return fields;
}

void read_keys(const Value& value, const Fields<SourceOptions>& fields, const Config& config,
               SourceOptions& source) {
  read_fields(value, fields, source);
  if (const std::optional<Value> names = own_value(value, "classifiers")) {
    source.classifiers.edit() = read_classifier_names(*names, config);
  }
  if (source.skip_still && source.tiles != TileGrid{}) {
    value.refuse(
        "skip_still looks at the whole picture, and would miss the small objects that tiles are "
        "for; set skip_still: false, or tiles: [1, 1]");
  }
  // Where only one of the two is set here, a flag may yet replace the other.
  if (const std::optional<Value> end = own_value(value, "end");
      end && own_value(value, "start") && source.end <= source.start) {
    end->mismatch(fmt::format("a time after the start, which is {} s", source.start));
  }
}

}  // namespace

void read_source(const Value& value, const Config& config, SourceOptions& source) {
  static const Fields<SourceOptions> fields = source_fields();
  read_keys(value, fields, config, source);
}

void read_source_defaults(const Value& value, Config& config) {
  read_keys(value, source_default_fields(), config, config.source_defaults);
}

void read_sources(const Value& value, Config& config) {
  std::map<std::string, std::string> owners;
  for (const Value& item : value.items()) {
    SourceOptions& source = config.sources.emplace_back(config.source_defaults);
    if (item.is_scalar()) {
      read_url(item, source);
      continue;
    }
    read_source(item, config, source);
    if (source.url.empty()) {
      item.refuse("a source needs a url: a camera's URL, or the path of a file or a folder");
    }
    refuse_repeated_name(item, owners);
  }
}

std::vector<std::string> source_keys() {
  std::vector<std::string> common = keys_of(common_fields());
  std::ranges::copy(rule_keys(), std::back_inserter(common));
  std::ranges::copy(model_keys(), std::back_inserter(common));
  std::vector<std::string> keys{"sources[].url", "sources[].name"};
  for (const char* prefix : {"sources[].", "source_defaults."}) {
    for (const std::string& key : common) {
      keys.push_back(prefix + key);
    }
  }
  return keys;
}

}  // namespace saccade::config
