#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "sink/remote/transport.h"

namespace saccade::sink {

struct TopicValue {
  std::string topic;
  std::string payload;  // An empty one makes the broker forget the topic.

  friend bool operator==(const TopicValue&, const TopicValue&) = default;
};

// Topics whose latest values the broker is to retain. They share the connection of a sink's
// records, but not its spool: only the present value of each matters. The transport calls these on
// its own thread.
class RetainedTopics {
 public:
  virtual ~RetainedTopics() = default;

  // What hear() is to be given.
  virtual std::vector<std::string> subscriptions() const = 0;
  virtual void hear(const TopicValue& message, bool was_retained) = 0;

  // The broker may have lost any of them.
  virtual void send_all_again() = 0;

  // Those that have changed. The broker has answered for the last call's, unless send_all_again()
  // has been called since.
  virtual std::vector<TopicValue> take_changes(std::size_t most) = 0;
};

std::string status_topic_of(const RemoteOptions& options);

// As one level of a topic, and different for every name.
std::string topic_level(std::string_view name);

// The spool's path makes the client's id unique. `retained` may be null.
std::unique_ptr<Transport> make_mqtt(const RemoteOptions& options,
                                     const std::filesystem::path& spool,
                                     std::shared_ptr<RetainedTopics> retained);

}  // namespace saccade::sink
