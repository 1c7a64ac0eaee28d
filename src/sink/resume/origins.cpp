#include "sink/resume/origins.h"

#include <fmt/core.h>

#include <utility>
#include <vector>

#include "base/encoding/json.h"
#include "base/encoding/sha256.h"
#include "base/text.h"

namespace saccade::sink {
namespace {

constexpr std::string_view digest_start = "#";

std::string settings_member(const Settings& settings) {
  std::string member = R"(,"settings":)";
  append_object(member, settings);
  return member;
}

}  // namespace

// A `model` record is no result.
Settings with_record_types(Settings settings, const SinkOptions& options) {
  const auto [run, frame, event, source, model] = options.record_types();
  if (options.is_csv() || (run && frame && event && source)) {
    return settings;
  }
  std::vector<std::string> names;
  for (const auto& [name, is_taken] :
       {std::pair("run", run), {"frame", frame}, {"event", event}, {"source", source}}) {
    if (is_taken) {
      names.emplace_back(name);
    }
  }
  settings.emplace_back("records", "[" + join(names, ", ") + "]");
  return settings;
}

std::string run_members(const Origins* origins, const SinkOptions& options) {
  return origins != nullptr ? settings_member(with_record_types(origins->settings, options)) : "";
}

std::string source_members(const Origins* origins, const std::string& source) {
  if (origins == nullptr || !origins->sources.contains(source)) {
    return {};
  }
  const Origin& origin = origins->sources.at(source);
  std::string members;
  if (origin.size) {
    members += R"(,"path":)";
    append_string(members, origin.path);
    members += fmt::format(R"(,"size":{})", *origin.size);
  }
  return origin.settings ? members + settings_member(*origin.settings) : members;
}

std::optional<std::string> describe_change(const Settings& earlier, const Settings& now) {
  using Value = std::optional<std::string>;
  std::map<std::string, std::pair<Value, Value>> values;
  for (const auto& [key, value] : earlier) {
    values[key].first = value;
  }
  for (const auto& [key, value] : now) {
    values[valid_utf8(key)].second = valid_utf8(value);
  }
  for (const auto& [key, both] : values) {
    const auto& [was, is] = both;
    if (was == is || was == "" || is == "") {
      continue;
    }
    if (was.value_or("").starts_with(digest_start) || is.value_or("").starts_with(digest_start)) {
      return fmt::format("`{}` has been {}", key, !was ? "added" : !is ? "removed" : "changed");
    }
    return fmt::format("`{}` was {}, and is {} now", key, was.value_or("its default"),
                       is.value_or("its default"));
  }
  return std::nullopt;
}

std::string digest(std::string_view value) {
  return fmt::format("{}{:.12}", digest_start, sha256(value));
}

}  // namespace saccade::sink
