#pragma once

#include <chrono>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sink/home_assistant/entities.h"
#include "sink/remote/mqtt.h"

namespace saccade::sink::home_assistant {

// All that the broker should hold for Home Assistant, and which of it is still to be sent. It has
// no thread or clock. Safe on any thread.
class Board final : public RetainedTopics {
 public:
  using Time = std::chrono::steady_clock::time_point;

  // What an earlier run left is removed only after this, since the API's cameras start late, and
  // Home Assistant forgets what its user has set for an entity that goes.
  static constexpr std::chrono::seconds time_for_cameras_to_come{60};

  static constexpr std::chrono::seconds least_between_pictures{5};
  static constexpr std::chrono::seconds most_between_pictures{60};

  Board(const RemoteOptions& options, Time now) : discovery_(options), started_(now) {}

  // Every camera. Those that are not among them are removed.
  void show(std::span<const CameraSummary> cameras, Time now);

  bool wants_picture(const std::string& camera, bool has_event, Time now) const;
  void note_picture_begun(const std::string& camera, Time now);

  // It is left out if the camera has gone, or no longer has the privacy that it was made with.
  void set_picture(const std::string& camera, std::string jpeg, const result::Privacy& privacy);

  std::vector<std::string> subscriptions() const override;
  void hear(const TopicValue& message, bool was_retained) override;
  void send_all_again() override;
  std::vector<TopicValue> take_changes(std::size_t most) override;

 private:
  struct Camera {
    Shared<result::RuleOptions> rules;
    std::vector<Entity> entities;
    result::Privacy privacy;
    std::optional<Time> picture_begun;
    bool is_listed = false;
  };

  struct Value {
    std::string payload;
    bool is_unsent = false;
  };

  using Values = std::map<std::string, Value>;

  void update(Camera& camera, const CameraSummary& summary);
  void set_entities(Camera& camera, std::vector<Entity> entities);
  void remove_leftovers();
  void put(const std::string& topic, std::string payload);
  void mark_unsent(Values::iterator value);

  const Discovery discovery_;
  const Time started_;
  mutable std::mutex mutex_;
  std::map<std::string, Camera> cameras_;
  Values values_;  // By topic. An empty one stays until the broker has answered for it.
  std::deque<Values::iterator> unsent_;
  std::vector<std::string> being_cleared_;
  std::map<std::string, std::string> leftovers_;  // Value topics, by their configs' topics.
};

}  // namespace saccade::sink::home_assistant
