#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "saccade/detection.h"

// What a Pipeline reports. The fields are those of the JSON records.
namespace saccade {

using Time = std::chrono::system_clock::time_point;
using Tags = std::map<std::string, std::string>;

// A second stage's answer about an object. Members that its task does not give are empty.
struct Attribute {
  std::string label;
  int class_id = 0;
  float score = 0;
  std::string text = {};                     // From a text reader.
  std::optional<Box> box = {};               // From a detector, in the frame's pixels.
  std::vector<float> vector = {};            // From an embedder: of unit length.
  std::map<std::string, float> labels = {};  // From a multi-label classifier: all that apply.
};

using Attributes = std::map<std::string, Attribute>;  // By the classifier's name.

// In pixels of the picture as displayed.
struct Keypoint {
  float x = 0;
  float y = 0;
  float score = 0;
};

struct Corner {
  float x = 0;
  float y = 0;
};

// COCO's run-length encoding of the whole picture: the lengths of runs of pixels down each column
// in turn, by turns outside the object and inside it, starting outside.
using Mask = std::vector<std::uint32_t>;

struct Object : Detection {
  std::string label;
  std::int64_t track = 0;  // 0 when it has none.
  Attributes attributes = {};
  bool stationary = false;               // Its track has stopped moving.
  std::vector<Keypoint> keypoints = {};  // From a pose model.
  std::optional<float> speed = {};       // In metres a second, with the source's `ground`.
  Mask mask = {};                        // From a segmentation model.
  std::vector<Corner> corners = {};      // The four of an oriented box.
};

struct AnalysedFrame {
  std::string source;
  Tags tags;
  std::int64_t index = 0;    // Counts the source's decoded frames from 0.
  double pts = 0;            // Seconds since the source's first frame.
  std::optional<Time> time;  // Its arrival from a camera, or a file's time of filming if known.
  int width = 0;
  int height = 0;
  std::vector<Object> objects;
  bool still = false;  // With `skip_still`: the boxes are those of the last frame that changed.
};

struct RuleEvent {
  enum class Kind { enter, exit, dwell, cross, crowd, clear };
  enum class Direction { in, out };

  Kind kind = Kind::enter;
  std::string id;
  std::string source;
  Tags tags;
  std::string rule;
  std::int64_t track = 0;
  std::string label;
  Box box;
  double pts = 0;
  Time time;
  double duration = 0;                  // For all but enter and cross.
  Direction direction = Direction::in;  // For cross.
  std::string picture;                  // These two are paths under the evidence folder, or empty.
  std::string clip;
  Attributes attributes = {};
  std::string reason = {};                 // For exit and clear.
  std::optional<double> clip_offset = {};  // Seconds from the start of `clip` to the event.
  std::int64_t count = 0;                  // For crowd and clear, whose `track` is 0.
  std::optional<float> speed = {};         // The object's, in metres a second.
};

struct SourceUpdate {
  // The first three are for cameras. Every source that has started ends with one of the others.
  enum class State { connecting, running, reconnecting, done, failed, stopped };

  std::string source;
  State state = State::connecting;
  std::string cause;
  std::int64_t frames = 0;  // At its end, how many were analysed.
  bool damaged = false;     // At a file's end: some of it could not be decoded.
};

}  // namespace saccade
