#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>

#include "result/frame_result.h"

namespace saccade::sink::history {

// Stored cells are numbered row by row in this grid.
constexpr int heat_columns = 48;
constexpr int heat_rows = 27;

// For how long the feet of objects were in each cell of cameras' pictures, since it was last taken.
// One thread at a time may use it.
class HeatGatherer {
 public:
  struct Key {
    std::string source;
    std::string time_zone;
    std::string label;
    std::int64_t quarter = 0;  // The start of a quarter of an hour.

    friend auto operator<=>(const Key&, const Key&) = default;
  };
  using Maps = std::map<Key, std::map<int, std::int64_t>>;  // Milliseconds, by cell.

  // It looks at two frames a second of each camera, and at none of a file.
  void add(const result::FrameResult& result, std::span<const std::string> labels);
  void forget(const result::Source& source) { last_pts_.erase(source.id); }

  Maps take() { return std::exchange(maps_, {}); }

 private:
  std::unordered_map<std::size_t, double> last_pts_;
  Maps maps_;
};

}  // namespace saccade::sink::history
