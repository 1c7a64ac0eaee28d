#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "track/options.h"

// MOTChallenge's text: "frame, id, left, top, width, height, score, ..." on each line.
namespace saccade::track {

constexpr std::size_t mot_file_limit = 500'000'000;
constexpr std::size_t mot_frame_limit = 1000;  // Boxes in one frame.

struct MotRow {
  std::int64_t frame = 0;
  std::int64_t track = 0;
  float left = 0;
  float top = 0;
  float width = 0;
  float height = 0;
  float score = 0;

  friend bool operator==(const MotRow&, const MotRow&) = default;
};

// In order of frame, and best first within one, whatever the order of the lines. Ids are 0 unless
// they are read, and then -1 where there is none. Throws UsageError, which starts with the name and
// the line.
std::vector<MotRow> parse_mot(std::string_view text, std::string_view name, bool reads_ids = false);

struct MotOptions {
  double fps = 30;
  float confidence = 0.25F;
  TrackerOptions tracker;
};

// Gives parsed rows to an Analyser frame by frame, and returns those that it gave a track.
std::vector<MotRow> track_mot(std::span<const MotRow> rows, const MotOptions& options);

std::string format_mot(std::span<const MotRow> rows);

}  // namespace saccade::track
