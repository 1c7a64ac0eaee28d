#pragma once

#include <cstddef>
#include <optional>

#include "pipeline/options.h"

namespace saccade::pipeline {

struct Machine {
  int cores = 1;
  std::size_t host_memory = 0;
  std::optional<std::size_t> free_device_memory;  // Nothing on the CPU.
};

// What every `auto` comes to. Sizes are in bytes.
struct Budget {
  int open_sources = 1;
  int decoder_threads = 1;
  std::size_t host_pool = 0;
  std::size_t device_pool = 0;
  std::size_t engine = 0;
  std::size_t frames_in_flight = 0;
  video::CapacityLimits splitting;
};

constexpr std::size_t megabyte = 1'000'000;

// What NVDEC's surfaces take for one open 1080p source.
constexpr std::size_t decoder_memory = 100'000'000;

// For one of a detector's engines, when its others hold that much and that much is free. Even the
// last gets a little, since its sources have no other way to run.
std::size_t engine_budget(std::size_t planned, std::size_t held, std::size_t free);

Budget plan_budget(const Machine& machine, const PipelineOptions& options, std::size_t source_count,
                   bool of_pictures = false);

}  // namespace saccade::pipeline
