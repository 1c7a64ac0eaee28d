#pragma once

#include <span>

#include "config/shard.h"
#include "sink/options.h"

namespace saccade::config {

// Shards share a config, and one's `offline` must not speak for the others. So each of several
// gets a level of its own under every MQTT sink's status topic.
void give_own_status_topics(const Shard& shard, std::span<sink::SinkOptions> sinks);

}  // namespace saccade::config
