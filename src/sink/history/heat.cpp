#include "sink/history/heat.h"

#include <algorithm>
#include <cmath>

#include "base/encoding/json.h"
#include "sink/history/entry.h"
#include "track/geometry.h"

namespace saccade::sink::history {
namespace {

constexpr double between_looks = 0.5;
constexpr double longest_look = 5;         // A longer gap was an outage.
constexpr std::size_t most_maps = 50'000;  // For when the disk is stuck.

int cell_of(double fraction, int cells) {
  return static_cast<int>(std::clamp(fraction * cells, 0.0, cells - 1.0));
}

}  // namespace

void HeatGatherer::add(const result::FrameResult& result, std::span<const std::string> labels) {
  const result::Source& source = *result.source;
  const Frame& frame = result.frame;
  if (source.when_full == WhenFull::wait || !frame.time) {
    return;
  }
  double& last = last_pts_.try_emplace(source.id, frame.pts).first->second;
  if (frame.pts - last < between_looks) {
    return;
  }
  const double seconds = std::min(frame.pts - std::exchange(last, frame.pts), longest_look);
  Key key{valid_utf8(source.name), source.rules.active.timezone, "",
          microseconds_of(*frame.time) / quarter_hour * quarter_hour};
  for (const result::Object& object : result.objects) {
    if (maps_.size() < most_maps && std::cmp_less(object.class_id, labels.size())) {
      key.label = labels[object.class_id];
      const result::Point foot =
          track::foot_of(object.box, frame.picture.display_width, frame.picture.display_height);
      maps_[key][cell_of(foot.y, heat_rows) * heat_columns + cell_of(foot.x, heat_columns)] +=
          std::llround(1000 * seconds);
    }
  }
}

}  // namespace saccade::sink::history
