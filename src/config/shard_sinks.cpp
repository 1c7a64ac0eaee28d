#include "config/shard_sinks.h"

#include <fmt/core.h>

#include "sink/remote/transport.h"

namespace saccade::config {

void give_own_status_topics(const Shard& shard, std::span<sink::SinkOptions> sinks) {
  for (sink::SinkOptions& options : sinks) {
    if (shard.count > 1 && options.type == sink::SinkOptions::Type::mqtt) {
      options.remote.status_topic =
          fmt::format("{}/shard-{}", sink::mqtt_status_topic(options.remote), shard.index);
    }
  }
}

}  // namespace saccade::config
