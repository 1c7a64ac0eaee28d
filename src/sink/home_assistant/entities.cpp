#include "sink/home_assistant/entities.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/encoding/json.h"
#include "base/encoding/sha256.h"
#include "saccade/version.h"
#include "sink/remote/mqtt.h"

namespace saccade::sink::home_assistant {
namespace {

using Json = nlohmann::json;

struct Traits {
  const char* word;  // In its name, its id and its topic.
  const char* component;
  const char* state_class = nullptr;
  bool needs_frames = false;  // It is unknown while the camera is down.
};

// Counts start again with their camera or their rule, which `total_increasing` allows for.
const Traits& traits_of(Measure measure) {
  static constexpr std::array<Traits, 7> traits{{
      {"state", "sensor"},
      {"picture", "image"},
      {"occupancy", "sensor", "measurement", true},
      {"crowd", "binary_sensor", nullptr, true},
      {"entered", "sensor", "total_increasing"},
      {"in", "sensor", "total_increasing"},
      {"out", "sensor", "total_increasing"},
  }};
  return traits.at(static_cast<std::size_t>(measure));
}

// An id may hold only ASCII letters, digits, hyphens and underscores.
std::string id_of(std::string_view name) {
  return sha256(name).substr(0, 16);
}

Json state_names() {
  Json names = Json::array();
  for (int state = 0; state <= static_cast<int>(SourceState::reconnecting); ++state) {
    names.push_back(to_string(static_cast<SourceState>(state)));
  }
  return names;
}

}  // namespace

Discovery::Discovery(const RemoteOptions& options)
    : prefix_(options.discovery_prefix),
      cameras_topic_(options.topic + "/camera/"),
      status_topic_(status_topic_of(options)),
      node_("saccade_" + id_of(options.topic)) {}

std::vector<Entity> Discovery::entities_of(const std::string& camera,
                                           const result::RuleOptions& rules) const {
  std::vector<Entity> entities;
  const auto add = [&](const std::string& rule, Measure measure) {
    entities.push_back(make_entity(camera, rule, measure));
  };
  add("", Measure::state);
  add("", Measure::picture);
  for (const result::ZoneOptions& zone : rules.zones) {
    add(zone.name, Measure::occupancy);
    add(zone.name, Measure::entered);
    if (zone.crowd) {
      add(zone.name, Measure::crowd);
    }
  }
  for (const result::LineOptions& line : rules.lines) {
    if (line.direction != result::Direction::out) {
      add(line.name, Measure::in);
    }
    if (line.direction != result::Direction::in) {
      add(line.name, Measure::out);
    }
  }
  return entities;
}

Entity Discovery::make_entity(const std::string& camera, const std::string& rule,
                              Measure measure) const {
  const Traits& traits = traits_of(measure);
  const std::string object =
      fmt::format("{}_{}{}", id_of(camera), rule.empty() ? "" : id_of(rule) + "_", traits.word);
  const std::string topic = value_topic(camera, rule, measure);
  Json config;
  config["name"] = valid_utf8(rule.empty() ? traits.word : rule + " " + traits.word);
  config["unique_id"] = node_ + "_" + object;
  config["device"]["identifiers"].push_back(node_ + "_" + id_of(camera));
  config["device"]["name"] = valid_utf8(camera);
  config["device"]["manufacturer"] = "Saccade";
  config["device"]["sw_version"] = version();
  config["availability"][0]["topic"] = status_topic_;
  config[measure == Measure::picture ? "image_topic" : "state_topic"] = topic;
  if (traits.needs_frames) {
    Json& running = config["availability"][1];
    running["topic"] = value_topic(camera, "", Measure::state);
    running["value_template"] = "{{ 'online' if value == 'running' else 'offline' }}";
    config["availability_mode"] = "all";
  }
  if (traits.state_class != nullptr) {
    config["state_class"] = traits.state_class;
  }
  if (measure == Measure::state) {
    config["device_class"] = "enum";
    config["options"] = state_names();
  } else if (measure == Measure::picture) {
    config["content_type"] = "image/jpeg";
  }
  return {measure, rule,
          fmt::format("{}/{}/{}/{}/config", prefix_, traits.component, node_, object),
          config.dump(), topic};
}

std::string Discovery::value_topic(const std::string& camera, const std::string& rule,
                                   Measure measure) const {
  return fmt::format("{}{}/{}{}", cameras_topic_, topic_level(camera),
                     rule.empty() ? "" : topic_level(rule) + "/", traits_of(measure).word);
}

std::string Discovery::picture_topic(const std::string& camera) const {
  return value_topic(camera, "", Measure::picture);
}

std::string Discovery::config_filter() const {
  return fmt::format("{}/+/{}/+/config", prefix_, node_);
}

// Anyone may have published it.
std::optional<std::string> Discovery::own_value_topic(std::string_view config) const {
  try {
    const Json parsed = Json::parse(config);
    std::string topic = parsed.value("state_topic", parsed.value("image_topic", ""));
    if (parsed.at("availability").at(0).at("topic") == status_topic_ &&
        topic.starts_with(cameras_topic_)) {
      return topic;
    }
    return std::nullopt;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

std::optional<std::string> value_of(const Entity& entity, const CameraSummary& camera) {
  if (entity.measure == Measure::state) {
    return std::string(to_string(camera.state));
  }
  const auto counts = std::ranges::find(camera.counts, entity.rule, &result::RuleCounts::rule);
  if (counts == camera.counts.end()) {
    return std::nullopt;
  }
  switch (entity.measure) {
    case Measure::crowd:
      return counts->crowded ? "ON" : "OFF";
    case Measure::occupancy:
      return std::to_string(counts->occupancy);
    case Measure::out:
      return std::to_string(counts->out);
    default:
      return std::to_string(counts->in);
  }
}

}  // namespace saccade::sink::home_assistant
