// The MQTT sink's row in the table of sinks, with its keys.

#include <fmt/core.h>
#include <mosquitto.h>

#include "sink/keys.h"
#include "sink/remote/mqtt.h"

namespace saccade::sink {
namespace {

void read_broker(const Value& value, SinkOptions& options) {
  if (read_url(value, options, "mqtt").has_path) {
    value.refuse("a broker's URL ends with its host or port; the topic has a key of its own");
  }
}

std::string topic_text(const Value& value) {
  constexpr std::size_t longest = 1024;
  std::string topic = value.text();
  if (topic.find_first_of("+#") != topic.npos || topic.starts_with('$')) {
    value.refuse("a topic to publish to cannot hold + or #, or start with $");
  }
  if (topic.size() > longest ||
      mosquitto_validate_utf8(topic.c_str(), static_cast<int>(topic.size())) != MOSQ_ERR_SUCCESS) {
    value.refuse("expected up to 1024 bytes of UTF-8 with no control characters");
  }
  return topic;
}

std::string topic_prefix(const Value& value) {
  const std::string topic = topic_text(value);
  return topic.substr(0, topic.size() - (topic.ends_with('/') ? 1 : 0));
}

Fields mqtt_fields() {
  const Fields own{
      {"status_topic",
       [](const Value& in, SinkOptions& out) { out.remote.status_topic = topic_text(in); }},
      {"client_id", [](const Value& in, SinkOptions& out) { out.remote.client_id = one_line(in); }},
      {"topic", [](const Value& in, SinkOptions& out) { out.remote.topic = topic_prefix(in); }},
      {"home_assistant",
       [](const Value& in, SinkOptions& out) { out.remote.home_assistant = in.boolean(); }},
      {"discovery_prefix",
       [](const Value& in, SinkOptions& out) { out.remote.discovery_prefix = topic_prefix(in); }},
  };
  return joined({Fields{{"url", read_broker}}, login_fields(), own, spool_fields()});
}

std::unique_ptr<Transport> make_transport(const RemoteOptions& options,
                                          const std::filesystem::path& spool) {
  return make_mqtt(options, spool, nullptr);
}

void give_own_status_topic(RemoteOptions& options, int shard) {
  options.status_topic = fmt::format("{}/shard-{}", status_topic_of(options), shard);
}

}  // namespace

constinit const SinkType mqtt_sink{
    .name = "mqtt",
    .fields = mqtt_fields,
    .missing = missing_url,
    .records = events_alone,
    .make_transport = make_transport,
    .fit_to_shard = give_own_status_topic,
};

}  // namespace saccade::sink
