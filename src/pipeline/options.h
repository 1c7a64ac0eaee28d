#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "base/shared.h"
#include "engine/engine.h"
#include "gpu/transfer.h"
#include "pipeline/inference/source_model.h"
#include "sink/sink.h"
#include "track/options.h"
#include "video/file/reader.h"

namespace saccade::pipeline {

constexpr int max_open_sources_limit = 1024;
constexpr std::size_t camera_limit = 2048;
constexpr std::size_t network_limit = 8;  // Detectors in one process, the run's among them.
constexpr int host_memory_mb_limit = 1'000'000;

// The config's `pipeline` section. A size of 0 is `auto`.
struct PipelineOptions {
  int batch = 0;
  int lanes = 0;
  double max_wait_ms = 5;
  video::DecoderChoice decoder = video::DecoderChoice::automatic;
  gpu::TransferOptions transfer;
  engine::Completion completion = engine::Completion::event;
  bool graph = true;
  int max_open_sources = 0;
  int max_decoders_per_file = 0;
  int host_memory_mb = 0;
  double max_lag_ms = 500;   // How long a camera's frame may wait, once a newer one has come.
  double lane_timeout = 30;  // Seconds for one batch, after which the lane counts as hung.

  friend bool operator==(const PipelineOptions&, const PipelineOptions&) = default;
};

// One entry of the config's `sources`. Each file of a folder has one, so what can be large is
// shared.
struct SourceOptions {
  std::string name;
  std::string url;              // May hold credentials: show the name instead.
  double fps = 0;               // 0 analyses every frame.
  std::int64_t max_frames = 0;  // 0 reads to the end.
  Shared<result::Tags> tags;
  video::CameraOptions camera;
  Shared<result::RuleOptions> rules;
  Shared<SourceModel> model;
  Shared<std::optional<std::vector<std::string>>> classifiers;  // By name. All when not set.
  bool skip_still = false;
  double start = 0;  // A frame of a recording is analysed when start <= pts < end.
  double end = std::numeric_limits<double>::infinity();
  std::optional<WallTime> recorded_at;  // Of its first frame. Beats the metadata's.
  Shared<result::Polygons> hide;
  std::optional<Box> region;  // In fractions of the picture.
  TileGrid tiles;

  friend bool operator==(const SourceOptions&, const SourceOptions&) = default;
};

}  // namespace saccade::pipeline
