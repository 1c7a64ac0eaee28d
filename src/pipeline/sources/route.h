#pragma once

#include <atomic>
#include <memory>

#include "pipeline/inference/station.h"
#include "pipeline/stages/delivery.h"

namespace saccade::pipeline {

// Where a source's frames go.
struct Route {
  std::shared_ptr<SourceRun> run;
  std::shared_ptr<Station> station;
  Delivery& delivery;

  sink::Source describe() const;
  video::ReaderOptions reader_options(const sink::Source& source) const;
};

// How many frames were decoded where, by all of a pipeline's sources.
struct DecodeCounts {
  std::atomic<std::int64_t> on_gpu = 0;
  std::atomic<std::int64_t> on_cpu = 0;

  void add(SourceRun& run, const Frame& frame);
};

}  // namespace saccade::pipeline
