#include "replay/mot_reader.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "track/mot/mot.h"

namespace saccade::replay {
namespace {

using track::MotRow;

// Here no track is -1, and there 0. So a file's track 0 takes the number after its highest.
void number_tracks(std::vector<MotRow>& rows) {
  const std::int64_t highest = std::ranges::max(rows, {}, &MotRow::track).track;
  for (MotRow& row : rows) {
    row.track = row.track == 0 && highest > 0 ? highest + 1 : std::max<std::int64_t>(row.track, 0);
  }
}

}  // namespace

SavedSource read_mot(std::string_view text, const std::string& name, const MotVideo& video) {
  if (trim(text).starts_with('{')) {
    throw UsageError(name + ": records have their own size and times; leave out --size");
  }
  std::vector<MotRow> rows = track::parse_mot(text, name, video.reads_ids);
  SavedSource source{.name = name,
                     .state = result::SourceState::done,
                     .confidence = video.confidence,
                     .labels = {"person"}};
  if (rows.empty()) {
    return source;
  }
  number_tracks(rows);
  const std::int64_t first = std::min<std::int64_t>(rows.front().frame, 1);
  std::int64_t last = first - 1;
  for (const MotRow& row : rows) {
    // Nothing was seen in the frames between. Far into a gap, fewer and fewer of them will do.
    constexpr std::int64_t unthinned = 300;
    for (const std::int64_t before = last; last < row.frame;) {
      last = std::min(last + std::max<std::int64_t>(last - before - unthinned, 1), row.frame);
      source.frames.push_back({.pts = static_cast<double>(last - first) / video.fps,
                               .width = video.width,
                               .height = video.height,
                               .first_box = source.boxes.size()});
    }
    try {
      source.add_box({{{row.left, row.top, row.left + row.width, row.top + row.height}, row.score},
                      row.track});
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("{}: frame {}: {}; --retrack leaves the ids out", name,
                                   row.frame, error.what()));
    }
  }
  return source;
}

}  // namespace saccade::replay
