#include "sink/home_assistant/board.h"

#include <algorithm>
#include <utility>

namespace saccade::sink::home_assistant {

void Board::show(std::span<const CameraSummary> cameras, Time now) {
  const std::lock_guard lock(mutex_);
  for (const CameraSummary& summary : cameras) {
    update(cameras_[summary.name], summary);
  }
  for (auto next = cameras_.begin(); next != cameras_.end();) {
    const auto entry = next++;
    if (!std::exchange(entry->second.is_listed, false)) {
      set_entities(entry->second, {});
      cameras_.erase(entry);
    }
  }
  if (now - started_ >= time_for_cameras_to_come) {
    remove_leftovers();
  }
}

void Board::update(Camera& camera, const CameraSummary& summary) {
  camera.is_listed = true;
  if (camera.entities.empty() || camera.rules != summary.rules) {
    set_entities(camera, discovery_.entities_of(summary.name, summary.rules));
  }
  camera.rules = summary.rules;
  for (const Entity& entity : camera.entities) {
    if (std::optional<std::string> value = value_of(entity, summary)) {
      put(entity.value_topic, std::move(*value));
    }
  }
  // The broker's picture, which may be an earlier run's, shows what it no longer should.
  if (summary.privacy && *summary.privacy != camera.privacy) {
    camera.privacy = *summary.privacy;
    camera.picture_begun.reset();
    put(discovery_.picture_topic(summary.name), "");
  }
}

void Board::set_entities(Camera& camera, std::vector<Entity> entities) {
  for (const Entity& old : camera.entities) {
    if (std::ranges::count(entities, old.config_topic, &Entity::config_topic) == 0) {
      put(old.config_topic, "");
      put(old.value_topic, "");
    }
  }
  for (const Entity& entity : entities) {
    put(entity.config_topic, entity.config);
  }
  camera.entities = std::move(entities);
}

// The value goes first, since only its config tells a later run of it.
void Board::remove_leftovers() {
  for (const auto& [config_topic, value_topic] : std::exchange(leftovers_, {})) {
    if (!values_.contains(config_topic)) {
      if (!values_.contains(value_topic)) {
        put(value_topic, "");
      }
      put(config_topic, "");
    }
  }
}

bool Board::wants_picture(const std::string& camera, bool has_event, Time now) const {
  const std::lock_guard lock(mutex_);
  const auto found = cameras_.find(camera);
  if (found == cameras_.end()) {
    return false;
  }
  const std::optional<Time>& last = found->second.picture_begun;
  return !last || now - *last >= (has_event ? least_between_pictures : most_between_pictures);
}

void Board::note_picture_begun(const std::string& camera, Time now) {
  const std::lock_guard lock(mutex_);
  if (const auto found = cameras_.find(camera); found != cameras_.end()) {
    found->second.picture_begun = now;
  }
}

void Board::set_picture(const std::string& camera, std::string jpeg,
                        const result::Privacy& privacy) {
  const std::lock_guard lock(mutex_);
  const auto found = cameras_.find(camera);
  if (found != cameras_.end() && found->second.privacy == privacy) {
    put(discovery_.picture_topic(camera), std::move(jpeg));
  }
}

std::vector<std::string> Board::subscriptions() const {
  return {discovery_.birth_topic(), discovery_.config_filter()};
}

void Board::hear(const TopicValue& message, bool was_retained) {
  if (message.topic == discovery_.birth_topic()) {
    // A retained one comes with a new connection, which sends everything anyway.
    if (message.payload == "online" && !was_retained) {
      send_all_again();
    }
    return;
  }
  // What is published now is this run's own echo, or says that another shard has the camera.
  const std::optional<std::string> value_topic =
      was_retained ? discovery_.own_value_topic(message.payload) : std::nullopt;
  const std::lock_guard lock(mutex_);
  if (value_topic) {
    leftovers_[message.topic] = *value_topic;
  } else {
    leftovers_.erase(message.topic);
  }
}

void Board::send_all_again() {
  const std::lock_guard lock(mutex_);
  for (auto value = values_.begin(); value != values_.end(); ++value) {
    mark_unsent(value);
  }
}

std::vector<TopicValue> Board::take_changes(std::size_t most) {
  const std::lock_guard lock(mutex_);
  for (const std::string& topic : std::exchange(being_cleared_, {})) {
    if (const auto value = values_.find(topic); !value->second.is_unsent) {
      values_.erase(value);
    }
  }
  std::vector<TopicValue> changes;
  for (; !unsent_.empty() && changes.size() < most; unsent_.pop_front()) {
    auto& [topic, value] = *unsent_.front();
    value.is_unsent = false;
    changes.push_back({topic, value.payload});
    if (value.payload.empty()) {
      being_cleared_.push_back(topic);
    }
  }
  return changes;
}

void Board::put(const std::string& topic, std::string payload) {
  const auto [value, is_new] = values_.try_emplace(topic);
  if (is_new || value->second.payload != payload) {
    value->second.payload = std::move(payload);
    mark_unsent(value);
  }
}

void Board::mark_unsent(Values::iterator value) {
  if (!std::exchange(value->second.is_unsent, true)) {
    unsent_.push_back(value);
  }
}

}  // namespace saccade::sink::home_assistant
