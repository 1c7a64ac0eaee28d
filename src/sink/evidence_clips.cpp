#include "sink/evidence_clips.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/log.h"
#include "sink/evidence_paths.h"
#include "video/mp4_track.h"

namespace saccade::sink {
namespace {

constexpr std::size_t most_camera_bytes = std::size_t{256} << 20;

// How far before its frame an event's own time may lie, without shortening its pre-roll.
constexpr double longest_event_delay = 1;

// A file's feed bounds its own memory, by using the disk.
std::size_t most_bytes(const Source& source) {
  return source.live ? most_camera_bytes : std::numeric_limits<std::size_t>::max();
}

}  // namespace

SourceClips::SourceClips(const Source& source, const EvidenceOptions& options, EvidenceSaver& saver)
    : source_(std::make_shared<Source>(source)),
      options_(options),
      saver_(saver),
      history_(*source.packets, most_bytes(source)) {}

std::string SourceClips::name(const track::Event& event) {
  if (!can_make_clips()) {
    return {};
  }
  if (open_.empty() || !can_share(open_.back(), event)) {
    open_.push_back(
        {evidence_path(source_->name, event, EvidenceKind::clip), event.pts, event.pts});
    saver_.expect_file();
  }
  Clip& clip = open_.back();
  clip.first_pts = std::min(clip.first_pts, event.pts);
  clip.last_pts = std::max(clip.last_pts, event.pts);
  clip.grown = true;
  return clip.path;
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

bool SourceClips::can_share(const Clip& clip, const track::Event& event) const {
  const double length = options_.pre_roll + (event.pts - clip.first_pts) + options_.post_roll;
  return event.pts <= clip.last_pts ||
         (event.pts <= clip.last_pts + options_.post_roll && length <= options_.max_clip);
}

void SourceClips::follow(const FrameResult& result) {
  const std::optional<double> now = history_.follow(result.frame);
  if (!now) {
    interrupt(result.hold);
    return;
  }
  packet_lead_ = *now - result.frame.pts;
  place_clips();
  while (!open_.empty() && (*now >= open_.front().stretch->to || history_.nearly_full())) {
    save_oldest(result.hold);
  }
  double needed = *now - options_.pre_roll - longest_event_delay;
  for (const Clip& clip : open_) {
    needed = std::min(needed, clip.stretch->from);
  }
  history_.forget_before(needed);
}

void SourceClips::interrupt(const Hold& hold) {
  place_clips();
  while (!open_.empty()) {
    save_oldest(hold);
  }
  history_.mark_break();
}

// The two clocks may take a jump differently, so each event is placed as soon as it comes.
void SourceClips::place_clips() {
  for (Clip& clip : open_) {
    if (!std::exchange(clip.grown, false)) {
      continue;
    }
    const double first = clip.first_pts + packet_lead_;
    video::Stretch stretch = clip.stretch.value_or(video::Stretch{first, first, first});
    stretch.from = std::min(stretch.from, first - options_.pre_roll);
    stretch.to = std::max(stretch.to, clip.last_pts + packet_lead_ + options_.post_roll);
    clip.stretch = stretch;
  }
}

void SourceClips::save_oldest(const Hold& hold) {
  const Clip clip = std::move(open_.front());
  open_.pop_front();
  saver_.save_clip(source_, hold, clip.path, history_.cut(*clip.stretch));
}

}  // namespace saccade::sink
