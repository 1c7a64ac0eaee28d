#include "base/timing/stage_timer.h"

#if SACCADE_WITH_CUDA && __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#else
namespace {
void nvtxRangePushA(const char* /*name*/) {}  // NOLINT(readability-identifier-naming)
void nvtxRangePop() {}                        // NOLINT(readability-identifier-naming)
}  // namespace
#endif

namespace saccade {

ProfilerRange::ProfilerRange(const char* name) {
  nvtxRangePushA(name);
}

ProfilerRange::~ProfilerRange() {
  nvtxRangePop();
}

StageTimer::StageTimer(Recorder* recorder, const Row& row, Stage stage, int frames)
    : range_(stage),
      recorder_(recorder),
      row_(row),
      span_{.stage = stage, .begin = TimePoint::clock::now(), .frames = frames} {}

StageTimer::~StageTimer() {
  if (recorder_ != nullptr) {
    span_.end = TimePoint::clock::now();
    recorder_->record(row_, span_);
  }
}

}  // namespace saccade
