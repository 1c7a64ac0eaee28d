#include "sink/evidence/evidence_clips.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/log.h"
#include "sink/evidence/evidence_paths.h"
#include "video/mp4/mp4_track.h"

namespace saccade::sink {
namespace {

constexpr std::size_t most_camera_bytes = std::size_t{256} << 20;

// How far before its frame an event's own time may lie, without shortening its pre-roll. An
// object that vanishes past a line crosses as of then, but only once the tracker has given it up.
constexpr double longest_event_delay = 6;

constexpr double rounding = 1e-6;

// A file's feed bounds its own memory, by using the disk.
std::size_t most_bytes(const Source& source) {
  return source.when_full == WhenFull::drop ? most_camera_bytes
                                            : std::numeric_limits<std::size_t>::max();
}

}  // namespace

SourceClips::SourceClips(const Source& source, const EvidenceOptions& options, EvidenceSaver& saver)
    : source_(std::make_shared<Source>(source)),
      options_(options),
      saver_(saver),
      history_(*source.packets, most_bytes(source)) {}

void SourceClips::name(result::Event& event, const Frame* frame) {
  if (!can_make_clips() || (frame == nullptr && marks_.empty())) {
    return;
  }
  if (frame != nullptr) {
    mark(*frame);
  }
  const double moment = time_of(event.pts);
  Clip own{.stretch = {moment - options_.pre_roll, moment, moment + options_.post_roll}};
  own.start = start_of(own.stretch);
  const bool is_late = !marks_.empty() && event.pts < marks_.back().pts - rounding;
  if (is_late && (!own.start || *own.start > moment + rounding)) {
    return;
  }
  auto clip = std::ranges::find_if(open_, [&](const Clip& open) { return can_share(open, own); });
  if (clip == open_.end()) {
    own.path = evidence_path(source_->name, event, EvidenceKind::clip);
    clip = open_.insert(open_.end(), own);
    saver_.expect_file();
  }
  clip->stretch.to = std::max(clip->stretch.to, own.stretch.to);
  event.clip = clip->path;
  // Without a keyframe so far, the clip will start after the event.
  event.clip_offset = std::max(0.0, moment - clip->start.value_or(moment));
}

bool SourceClips::can_make_clips() {
  const video::SharedPacket packet = history_.last_packet();
  if (!packet || video::fits_in_mp4(packet->format->parameters->codec_id)) {
    return true;
  }
  if (!std::exchange(codec_reported_, true)) {
    log::warning("{}: its events get no clips: {} video cannot be put in an MP4 file",
                 source_->name, avcodec_get_name(packet->format->parameters->codec_id));
  }
  return false;
}

std::optional<double> SourceClips::mark(const Frame& frame) {
  const std::optional<double> time = history_.follow(frame);
  while (time && !marks_.empty() && marks_.back().pts >= frame.pts) {
    marks_.pop_back();
  }
  if (time) {
    marks_.push_back({frame.pts, *time});
  }
  return time;
}

double SourceClips::time_of(double pts) const {
  if (marks_.empty()) {
    return pts;
  }
  const auto next =
      std::ranges::lower_bound(marks_.begin(), marks_.end() - 1, pts - rounding, {}, &Mark::pts);
  return next->time + (pts - next->pts);
}

std::optional<double> SourceClips::start_of(const video::ClipRange& stretch) const {
  const std::vector<video::SharedPacket> packets = history_.cut(stretch);
  return packets.empty() ? std::nullopt : std::optional(packets.front()->time);
}

// `own` is the clip that an event would have alone.
bool SourceClips::can_share(const Clip& clip, const Clip& own) const {
  const video::ClipRange joined{clip.stretch.from, clip.stretch.moment, own.stretch.to};
  const bool lengthens = own.stretch.to > clip.stretch.to + rounding;
  if (lengthens && (own.stretch.moment > clip.stretch.to + rounding ||
                    joined.to - joined.from > options_.max_clip + rounding)) {
    return false;
  }
  if (!clip.start || !own.start) {
    return !clip.start && !own.start;
  }
  // A clip ends where the video changes its form, so it may not reach the other's start.
  const auto reaches = [&](const video::SharedPacket& packet) {
    return packet->time >= *own.start;
  };
  return *own.start >= *clip.start && std::ranges::any_of(history_.cut(joined), reaches);
}

void SourceClips::follow(const FrameResult& result) {
  const std::optional<double> now = mark(result.frame);
  if (!now) {
    interrupt(result.token);
    return;
  }
  while (!open_.empty() && (*now >= open_.front().stretch.to || history_.nearly_full())) {
    save_oldest(result.token);
  }
  double needed = *now - options_.pre_roll - longest_event_delay;
  for (const Clip& clip : open_) {
    needed = std::min(needed, clip.stretch.from);
  }
  history_.forget_before(needed);
  while (marks_.front().time < needed) {
    marks_.pop_front();
  }
}

void SourceClips::interrupt(const InFlightToken& token) {
  while (!open_.empty()) {
    save_oldest(token);
  }
  history_.mark_break();
  marks_.clear();
}

void SourceClips::save_oldest(const InFlightToken& token) {
  const Clip clip = std::move(open_.front());
  open_.pop_front();
  saver_.save_clip(source_, token, clip.path, history_.cut(clip.stretch));
}

}  // namespace saccade::sink
