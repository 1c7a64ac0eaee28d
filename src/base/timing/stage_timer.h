#pragma once

#include "base/timing/recorder.h"

namespace saccade {

// Marks its lifetime on this thread for Nsight. Does nothing in a build without the CUDA toolkit.
class ProfilerRange {
 public:
  explicit ProfilerRange(const char* name);
  explicit ProfilerRange(Stage stage) : ProfilerRange(stage_name(stage)) {}
  ~ProfilerRange();
  ProfilerRange(const ProfilerRange&) = delete;
  ProfilerRange& operator=(const ProfilerRange&) = delete;
};

// A stage that this thread works on: a ProfilerRange, and a span unless the recorder is null.
class StageTimer {
 public:
  // The row must outlive it.
  StageTimer(Recorder* recorder, const Row& row, Stage stage, int frames = 0);
  StageTimer(Recorder* recorder, Row&& row, Stage stage, int frames = 0) = delete;
  ~StageTimer();
  StageTimer(const StageTimer&) = delete;
  StageTimer& operator=(const StageTimer&) = delete;

  // For frames that are only known once the work is done.
  void add_frames(int frames) { span_.frames += frames; }

 private:
  ProfilerRange range_;
  Recorder* recorder_;
  const Row& row_;
  Span span_;
};

}  // namespace saccade
