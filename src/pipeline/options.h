#pragma once

#include <cstdint>
#include <string>

#include "sink/sink.h"
#include "video/reader.h"

namespace saccade::pipeline {

// The kind of host memory in which frames wait to cross the bus.
enum class Transfer { pinned };

constexpr int max_open_sources_limit = 1024;

// The config's `pipeline` section. A size of 0 is `auto`.
struct PipelineOptions {
  int batch = 0;
  int lanes = 0;
  double max_wait_ms = 5;
  video::DecoderChoice decoder = video::DecoderChoice::automatic;
  Transfer transfer = Transfer::pinned;
  bool graph = true;
  int max_open_sources = 0;

  friend bool operator==(const PipelineOptions&, const PipelineOptions&) = default;
};

// One entry of the config's `sources`.
struct SourceOptions {
  std::string name;
  std::string url;              // May hold credentials: show the name instead.
  double fps = 0;               // 0 analyses every frame.
  std::int64_t max_frames = 0;  // 0 reads to the end.
  sink::Tags tags;

  friend bool operator==(const SourceOptions&, const SourceOptions&) = default;
};

}  // namespace saccade::pipeline
