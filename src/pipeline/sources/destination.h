#pragma once

#include <atomic>
#include <memory>

#include "pipeline/inference/device_context.h"
#include "pipeline/stages/result_dispatcher.h"

namespace saccade::pipeline {

// Where a source's frames go.
struct Destination {
  std::shared_ptr<SourceRun> run;
  std::shared_ptr<DeviceContext> context;
  ResultDispatcher& dispatcher;
  std::shared_ptr<video::HttpAnswer> answer;  // As in ReaderOptions.

  result::Source describe() const;
  video::ReaderOptions reader_options(const result::Source& source) const;
};

// How many frames were decoded where, by all of a pipeline's sources.
struct DecodeCounts {
  std::atomic<std::int64_t> on_gpu = 0;
  std::atomic<std::int64_t> on_cpu = 0;

  void add(SourceRun& run, const Frame& frame);
};

}  // namespace saccade::pipeline
