#pragma once

#include <filesystem>
#include <memory>

#include "sink/factory.h"

namespace saccade::sink::home_assistant {

// An MQTT sink that also shows a daemon's cameras to Home Assistant.
std::unique_ptr<Sink> make_announcing_sink(const SinkOptions& options, const SinkContext& context,
                                           const std::filesystem::path& spool);

}  // namespace saccade::sink::home_assistant
