#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "pipeline/options.h"

namespace saccade::pipeline {

// Seconds from a frame's arrival to its record. For a file they start at its decoding.
struct LatencyHistogram {
  static constexpr std::array bounds{0.002, 0.004, 0.008, 0.016, 0.025, 0.05,
                                     0.1,   0.25,  0.5,   1.0,   2.5};

  // Not cumulative. The last is for those above every bound.
  std::array<std::int64_t, bounds.size() + 1> counts{};
  double sum = 0;

  void add(double seconds);
};

struct SourceStatus {
  SourceOptions options;  // Its url and its password are secret.
  bool is_camera = false;
  result::SourceState state = result::SourceState::waiting;
  std::string cause;
  WallTime since;  // In this state.
  result::FrameCounts frames;
  std::int64_t reconnects = 0;
  video::SleepStatus sleep;
  LatencyHistogram latency;
  double fps = 0;  // Analysed, over the last few seconds.
  // These are known from the first frame on.
  int width = 0;
  int height = 0;
  bool on_nvdec = false;
  std::string codec;     // For a camera.
  int device_index = 0;  // Its device's place in the config's `device` list.
  std::vector<result::RuleCounts> rules;
  std::shared_ptr<video::PacketFeed> packets;      // For a camera.
  std::shared_ptr<const result::ModelInfo> model;  // Set by the service.
  bool is_private =
      false;  // It has `hide`, or `privacy.blur` is set: only pictures of it may leave.
  std::shared_ptr<const result::CurrentPrivacy> privacy;  // Null until it has started.
};

}  // namespace saccade::pipeline
