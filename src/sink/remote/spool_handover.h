#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "sink/factory.h"

// Which sink gets the spool of one that has left the config. The state folder keeps a list of the
// remote sinks that ran last, to compare the next config with.
namespace saccade::sink {

std::filesystem::path spools_folder(const std::filesystem::path& state_folder);

struct Handover {
  std::string from;  // Sinks' names.
  std::string to;
};

// The sinks that are plainly earlier ones under another name. It changes nothing.
std::vector<Handover> plan_handovers(std::span<const SinkOptions> sinks,
                                     const std::filesystem::path& state_folder);

// Moves those spools, and notes these sinks for next time. Call it after closing the sinks that go
// and before opening those that come. It logs its faults, and may be called twice.
void hand_over_spools(std::span<const SinkOptions> sinks, const SinkContext& context);

}  // namespace saccade::sink
