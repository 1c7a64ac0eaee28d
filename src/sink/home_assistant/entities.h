#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sink/options.h"
#include "sink/sink.h"

// What Home Assistant is told of a camera, and under which topics: its MQTT discovery.
namespace saccade::sink::home_assistant {

enum class Measure { state, picture, occupancy, crowd, entered, in, out };

struct Entity {
  Measure measure = Measure::state;
  std::string rule;  // Empty for the camera's own.
  std::string config_topic;
  std::string config;  // JSON.
  std::string value_topic;
};

// Ids come from the sink's `topic` and the names alone, so they outlast restarts, edits and a move
// to another shard.
class Discovery {
 public:
  explicit Discovery(const RemoteOptions& options);

  std::vector<Entity> entities_of(const std::string& camera,
                                  const result::RuleOptions& rules) const;
  std::string picture_topic(const std::string& camera) const;

  // Where Home Assistant says `online` when it starts.
  std::string birth_topic() const { return prefix_ + "/status"; }

  // Matches every `config_topic` of this daemon, and of others with the same `topic`.
  std::string config_filter() const;

  // The `value_topic` of a config, if that is this daemon's, from this run or an earlier one.
  std::optional<std::string> own_value_topic(std::string_view config) const;

 private:
  Entity make_entity(const std::string& camera, const std::string& rule, Measure measure) const;
  std::string value_topic(const std::string& camera, const std::string& rule,
                          Measure measure) const;

  std::string prefix_;
  std::string cameras_topic_;
  std::string status_topic_;
  std::string node_;
};

// Nothing for a picture, and for a rule that has no counts yet.
std::optional<std::string> value_of(const Entity& entity, const CameraSummary& camera);

}  // namespace saccade::sink::home_assistant
