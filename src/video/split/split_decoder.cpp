#include "video/split/split_decoder.h"

#include <algorithm>
#include <chrono>
#include <deque>
#include <optional>
#include <utility>

#include "video/split/segment_cutter.h"
#include "video/split/segment_workers.h"

namespace saccade::video {
namespace {

using Clock = std::chrono::steady_clock;
using Parameters = std::unique_ptr<AVCodecParameters, AvFreer<avcodec_parameters_free>>;

// Of those that are read ahead. It matters only when they are tiny.
constexpr std::size_t most_segments = 256;

// The demuxer may change its own as it reads.
Parameters copy_of(const AVCodecParameters& parameters) {
  Parameters copy(allocated(avcodec_parameters_alloc()));
  check_libav(avcodec_parameters_copy(copy.get(), &parameters), "describe the video");
  return copy;
}

VideoStream with_parameters(VideoStream stream, const Parameters& parameters) {
  stream.parameters = parameters.get();
  return stream;
}

class SplitDecoder final : public Decoder {
 public:
  SplitDecoder(const VideoStream& stream, DecodeResources resources, SplitOptions options)
      : parameters_(copy_of(*stream.parameters)),
        stream_(with_parameters(stream, parameters_)),
        resources_(std::move(resources)),
        options_(std::move(options)),
        cutter_(*parameters_, !options_.picks_all),
        kind_{may_use_card(resources_),
              static_cast<std::size_t>(parameters_->width) * parameters_->height * 3 / 2} {
    if (options_.picks_all) {
      open_in_order();
    } else {
      check_size(parameters_->width, parameters_->height, false);
      start_workers();
    }
  }

  void send(AVPacket* packet) override {
    ended_ = packet == nullptr;
    ended_ ? cutter_.end(segments_) : cutter_.add(*packet, segments_);
  }

  const AVFrame* receive() override {
    const Clock::time_point start = Clock::now();
    Step step;
    while (!step) {
      step = workers_ ? step_with_workers() : step_in_order();
    }
    decoding_for_ += Clock::now() - start;
    return *step;
  }

  Frame keep() override {
    if (workers_) {
      return std::exchange(picked_, std::nullopt).value();
    }
    Frame frame = in_order_->keep();
    kind_ = {frame.buffer->memory == Memory::device, frame.buffer->size};
    return frame;
  }

  bool met_damage() const override {
    return met_earlier_damage_ || (in_order_ && in_order_->met_damage());
  }

  std::string last_fault() const override { return in_order_ ? in_order_->last_fault() : ""; }

 private:
  // What receive() returns, or nothing when there is more to do first.
  using Step = std::optional<const AVFrame*>;
  static constexpr Step needs_packet{nullptr};

  void open_in_order() {
    in_order_ = choose_decoder(stream_, resources_, options_.on_fallback);
    place_ = 0;
    draining_ = false;
    last_stamp_ = AV_NOPTS_VALUE;
  }

  Step step_in_order() {
    if (const AVFrame* frame = in_order_->receive()) {
      watch(*frame);
      if (is_given(*frame)) {
        return {};
      }
      // After one bad stamp libav goes by times of decoding, for as long as that decoder lives.
      const bool trusted = has_good_stamps_ && frame->pts != AV_NOPTS_VALUE;
      return header_for(trusted ? frame->pts : frame->best_effort_timestamp);
    }
    if (draining_ && !segments_.empty()) {
      met_earlier_damage_ = met_damage();
      in_order_.reset();
      start_workers();
      return {};
    }
    if (draining_ || (segments_.empty() && !ended_)) {
      return needs_packet;
    }
    if (segments_.empty()) {
      drain();
      return {};
    }
    return send_in_order() ? Step() : needs_packet;
  }

  // False when it has sent all that has been read.
  bool send_in_order() {
    Segment& segment = *segments_.front();
    const bool is_at_cut = segment.closed && place_ == segment.borrowed;
    if (is_at_cut) {
      leaving_ = segments_.size() > 1 && should_split(segment);
    }
    if (place_ < segment.frames.size()) {
      const Segment& owner = is_at_cut && !leaving_ ? *segments_.at(1) : segment;
      in_order_->send(owner.frames[&owner == &segment ? place_ : 0].packet.get());
      ++place_;
    } else if (segment.closed) {
      place_ = !leaving_ && segment.borrowed < segment.frames.size() ? 1 : 0;
      pop_segment();
      if (std::exchange(leaving_, false)) {
        drain();
      }
    } else {
      // Such a segment is never decoded again, and may have no end.
      if (!segment.regular) {
        segment.frames.clear();
        place_ = 0;
      }
      return false;
    }
    return true;
  }

  void drain() {
    draining_ = true;
    in_order_->send(nullptr);
  }

  void watch(const AVFrame& frame) {
    stays_in_order_ = stays_in_order_ || states_orientation(frame, stream_);
    saw_disorder_ = saw_disorder_ || frame.pts <= last_stamp_;
    last_stamp_ = frame.pts;
  }

  bool is_given(const AVFrame& frame) {
    const auto found = std::ranges::find(given_, frame.pts);
    const bool is_found = found != given_.end();
    given_.erase(given_.begin(), is_found ? found + 1 : found);
    return is_found;
  }

  // At the end of a segment that was decoded in order.
  bool should_split(const Segment& last) {
    const Clock::time_point now = Clock::now();
    const bool is_slow = 2 * std::exchange(decoding_for_, {}) > now - std::exchange(cut_at_, now);
    const bool was_in_order = !std::exchange(saw_disorder_, false);
    const DecodeCapacity& capacity = *resources_.capacity;
    const bool has_room = capacity.decoders_for_file(kind_.on_card, kind_.bytes) > 1 ||
                          (kind_.on_card && capacity.has_spare_core(1));
    has_good_stamps_ = has_good_stamps_ || (last.regular && was_in_order);
    // Damage leaves its marks in a decoder, and they decide what becomes of later damage.
    stays_in_order_ = stays_in_order_ || met_damage();
    return !std::exchange(is_repeating_, false) && !stays_in_order_ && last.regular &&
           was_in_order && given_.empty() && (!options_.picks_all || (is_slow && has_room));
  }

  void start_workers() {
    workers_.emplace(SegmentWorkers::Setup{stream_, resources_, options_.on_fallback,
                                           options_.interrupted, kind_});
    forecast_ = options_.forecast();
    place_ = 0;
    is_past_end_ = false;
  }

  Step step_with_workers() {
    picked_.reset();
    const bool is_blocked = !plan_segments();
    if (plans_.empty()) {
      if (!is_blocked) {
        return needs_packet;
      }
      go_on_in_order();
      return {};
    }
    const SegmentPlan& plan = *plans_.front();
    if (place_ == plan.shown.size()) {
      workers_->finish_first();
      has_good_stamps_ = true;
      plans_.pop_front();
      planned_bytes_ -= segments_.front()->bytes;
      pop_segment();
      place_ = 0;
      return {};
    }
    if (!is_blocked && has_room_to_read() && workers_->needs_segments(place_)) {
      return needs_packet;
    }
    return give(plan.shown[place_]);
  }

  // False when the next segment cannot be planned.
  bool plan_segments() {
    while (plans_.size() < segments_.size()) {
      const std::shared_ptr<Segment>& segment = segments_[plans_.size()];
      if (!segment->closed || !segment->regular) {
        return segment->regular;
      }
      std::vector<bool> picks;
      for (const std::int64_t stamp : segment->stamps()) {
        const Pick pick = forecast_(stamp);
        picks.push_back(pick == Pick::picked);
        is_past_end_ = pick == Pick::past_end;
      }
      plans_.push_back(std::make_shared<const SegmentPlan>(plan_segment(*segment, picks)));
      planned_bytes_ += segment->bytes;
      workers_->add(segment, plans_.back());
    }
    return true;
  }

  bool has_room_to_read() const {
    return !ended_ && !is_past_end_ && plans_.size() < most_segments &&
           planned_bytes_ < resources_.capacity->packet_bytes_for_file();
  }

  Step give(const SegmentPlan::Shown& shown) {
    if (shown.decoded && !workers_->wait_for(place_)) {
      if (options_.interrupted && options_.interrupted()) {
        return needs_packet;
      }
      stays_in_order_ = true;
      go_on_in_order();
      return {};
    }
    if (shown.picked) {
      picked_ = workers_->take();
    }
    ++place_;
    return header_for(shown.stamp);
  }

  const AVFrame* header_for(std::int64_t stamp) {
    header_->pts = header_->best_effort_timestamp = stamp;
    return header_.get();
  }

  // A decoder hides damage with what it has decoded before, so it gets the last segment again.
  void go_on_in_order() {
    workers_.reset();
    for (std::size_t place = 0; place < place_; ++place) {
      given_.push_back(plans_.front()->shown[place].stamp);
    }
    plans_.clear();
    planned_bytes_ = 0;
    if (previous_) {
      const std::vector<std::int64_t> stamps = previous_->stamps();
      given_.insert(given_.begin(), stamps.begin(), stamps.end());
      segments_.push_front(std::move(previous_));
      is_repeating_ = true;
    }
    open_in_order();
  }

  void pop_segment() {
    previous_ = std::move(segments_.front());
    segments_.pop_front();
  }

  const Parameters parameters_;
  const VideoStream stream_;
  const DecodeResources resources_;
  const SplitOptions options_;

  SegmentCutter cutter_;
  SegmentCutter::Segments segments_;
  std::shared_ptr<Segment> previous_;
  bool ended_ = false;
  std::size_t place_ = 0;  // In the first segment's frames, or with workers in its plan's.
  FrameKind kind_;
  bool has_good_stamps_ = false;  // A whole segment has shown that.
  AvFrame header_ = make_frame();

  // While one decoder has it all, on the caller's thread.
  std::unique_ptr<Decoder> in_order_;
  std::deque<std::int64_t> given_;  // The stamps of frames that are being decoded again.
  bool leaving_ = false;
  bool draining_ = false;
  bool is_repeating_ = false;  // The first segment has been given whole already.
  bool stays_in_order_ = false;
  bool met_earlier_damage_ = false;
  std::int64_t last_stamp_ = AV_NOPTS_VALUE;
  Clock::time_point cut_at_ = Clock::now();  // The next two are since then.
  Clock::duration decoding_for_{};
  bool saw_disorder_ = false;

  Forecast forecast_;
  bool is_past_end_ = false;
  std::deque<std::shared_ptr<const SegmentPlan>> plans_;  // For the first of the segments.
  std::size_t planned_bytes_ = 0;
  std::optional<Frame> picked_;
  std::optional<SegmentWorkers> workers_;
};

}  // namespace

std::unique_ptr<Decoder> make_split_decoder(const VideoStream& stream,
                                            const DecodeResources& resources,
                                            SplitOptions options) {
  return std::make_unique<SplitDecoder>(stream, resources, std::move(options));
}

}  // namespace saccade::video
