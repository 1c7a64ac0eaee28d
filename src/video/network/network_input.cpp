#include <chrono>
#include <utility>

#include "video/camera/camera_input.h"
#include "video/libav/stream_choice.h"
#include "video/network/http_answer.h"
#include "video/network/stream_pace.h"
#include "video/timeline.h"

namespace saccade::video {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int most_failed_reads = 1000;
constexpr AVRational microseconds{1, 1'000'000};

// A loss shows while the parser is between two frames, and may belong to either.
constexpr int frames_around_loss = 2;

// Their first keyframe says all that a decoder needs.
bool describes_itself(AVCodecID codec) {
  return codec == AV_CODEC_ID_H264 || codec == AV_CODEC_ID_HEVC || codec == AV_CODEC_ID_MJPEG;
}

// What has come by then may have waited at the server, or while the answer was examined.
constexpr std::chrono::milliseconds backlog_time(300);
constexpr double pace_slack = 1;

class NetworkInput final : public CameraInput {
 public:
  NetworkInput(const ReaderOptions& options, HttpAnswer answer)
      : answer_(std::move(answer)),
        access_(answer_.body
                    ? answer_.body->access()
                    : own_access_.emplace(options.url, options.camera, options.interrupted)),
        body_bytes_(answer_.body ? answer_.body->open() : nullptr),
        input_(nullptr, Closer{&access_}) {
    open();
    delivery_ = find_delivery();
    find_video();
  }

  AVPacket* read() override {
    access_.await_video();
    const LoggedErrors errors;
    for (int failures = 0;;) {
      const int status = read_any();
      if (status >= 0 && is_video(*packet_)) {
        return finished_packet();
      }
      if (status == AVERROR_EOF && is_done() && !access_.fault()) {
        return nullptr;
      }
      const bool passing = status == AVERROR_INVALIDDATA || status == AVERROR(EAGAIN);
      if (access_.should_end() || (status < 0 && (!passing || ++failures > most_failed_reads))) {
        throw explain(status, errors);
      }
      suspects_ = status == AVERROR_INVALIDDATA ? frames_around_loss : suspects_;
    }
  }

  const VideoStream& stream() const override { return stream_; }
  Delivery delivery() const override { return delivery_; }
  bool is_catching_up() const override { return Clock::now() - opened_at_ < answer_.held_up; }

 private:
  struct Closer {
    NetworkAccess* access;

    void operator()(AVFormatContext* input) const {
      access->await_farewell();
      avformat_close_input(&input);
    }
  };

  bool has_format(std::string_view name) const { return input_->iformat->name == name; }

  CameraError explain(int status, const LoggedErrors& errors) const {
    return answer_.body && answer_.body->fault() ? *answer_.body->fault()
                                                 : access_.explain(status, errors);
  }

  // A relay may end its answer properly when it loses its camera. A slow download must not repeat.
  bool is_done() const {
    using End = HttpAnswer::End;
    if (!answer_.body) {
      return delivery_ == Delivery::recording;
    }
    return answer_.body->has_ended() &&
           (answer_.end == End::done || (answer_.end == End::done_unless_real_time &&
                                         pace_.video() > 0 && !pace_.is_real_time(pace_slack)));
  }

  void choose_options(AvOptions& options) const {
    access_.set_options(options.address());
    if (answer_.body) {
      options.set("protocol_whitelist", "none");
    }
    options.set("format_whitelist", NetworkAccess::formats());
    options.set("pattern_type", "none");
    options.set("live_start_index", "-1");
    options.set("analyzeduration", "1000000");
    av_dict_set_int(options.address(), "connect_timeout",
                    static_cast<std::int64_t>(access_.options().open_timeout * 1000) + 1000, 0);
  }

  void open() {
    AvOptions options;
    choose_options(options);
    AVFormatContext* input = allocated(avformat_alloc_context());
    input->interrupt_callback = access_.callback();
    input->opaque = this;
    input->pb = body_bytes_.get();
    open_plainly_ = std::exchange(input->io_open, open_part);
    access_.await_answer();
    const LoggedErrors errors;
    const int status =
        avformat_open_input(&input, access_.url().text.c_str(), answer_.format, options.address());
    input_.reset(input);
    if (status < 0 || access_.fault()) {
      throw explain(status, errors);
    }
  }

  // HLS would open its segments with no care for certificates, and pass over those that fail.
  static int open_part(AVFormatContext* input, AVIOContext** part, const char* url, int flags,
                       AVDictionary** options) noexcept {
    auto& self = *static_cast<NetworkInput*>(input->opaque);
    try {
      AvOptions own;
      options = options == nullptr ? own.address() : options;
      self.access_.set_options(options);
      const LoggedErrors errors;
      const int status = self.open_plainly_(input, part, url, flags, options);
      if (status < 0 && (!self.input_ || self.delivery_ == Delivery::recording)) {
        self.access_.give_up(self.access_.explain(status, errors));
      }
      return status;
    } catch (...) {
      return AVERROR(ENOMEM);
    }
  }

  Delivery find_delivery() const {
    if (has_format("hls")) {
      return input_->duration > 0 ? Delivery::recording : Delivery::segments;
    }
    if (!answer_.body && access_.url().protocol == Protocol::http && !has_format("mpjpeg") &&
        input_->pb != nullptr) {
      const HttpHeaders headers{.length = avio_size(input_->pb),
                                .is_partial = input_->pb->seekable != 0};
      return has_true_length(headers) ? Delivery::recording : Delivery::live;
    }
    return answer_.history.comes_in_bursts ? Delivery::segments : Delivery::live;
  }

  // Probing decodes on the CPU and holds the first packets back, so it is the last resort.
  void find_video() {
    AVStream* video = best_video(*input_);
    if (video == nullptr && (has_format("flv") || has_format("live_flv"))) {
      return;  // Their streams appear with their first packets.
    }
    if (video == nullptr || !describes_itself(video->codecpar->codec_id)) {
      access_.await_description();
      probe_streams(*input_);
      video = best_video(*input_);
    }
    if (video == nullptr || access_.fault()) {
      throw access_.fault().value_or(CameraError(CameraFault::no_video, "the stream has no video"));
    }
    choose(*video);
  }

  void choose(AVStream& video) {
    video_ = &video;
    keep_only(*input_, video);
    stream_ = describe_stream(*input_, video);
    timed_by_arrival_ = delivery_ == Delivery::live &&
                        (has_format("mpjpeg") || has_format("mjpeg") || stream_.single_picture ||
                         (input_->iformat->flags & AVFMT_NOTIMESTAMPS) != 0);
    if (timed_by_arrival_) {
      stream_.time_base = microseconds;
      stream_.frame_rate = 0;
      stream_.single_picture = stream_.is_picture_file = false;
    }
  }

  bool is_video(const AVPacket& packet) {
    AVStream& owner = *input_->streams[packet.stream_index];
    if (video_ == nullptr && owner.codecpar->codec_type == AVMEDIA_TYPE_VIDEO) {
      choose(owner);
    }
    return &owner == video_ && packet.size > 0;
  }

  bool has_parser() const { return video_ != nullptr && av_stream_get_parser(video_) != nullptr; }

  // When reading fails, libav first gives what it has of the next frame, as if that were whole.
  int read_any() {
    const bool was_parsing = has_parser();
    av_packet_unref(packet_.get());
    const int status = av_read_frame(input_.get(), packet_.get());
    if (access_.fault()) {
      return AVERROR_EXIT;
    }
    const AVIOContext* bytes = has_format("hls") ? nullptr : input_->pb;  // Not a playlist's.
    // These two state each frame's size, so one that was read ahead of the end is known to be
    // whole.
    const bool is_whole = (has_format("matroska,webm") || has_format("mov,mp4,m4a,3gp,3g2,mj2")) &&
                          (packet_->flags & AV_PKT_FLAG_CORRUPT) == 0;
    const bool at_end = !is_whole && !has_parser() &&
                        (was_parsing || (bytes != nullptr && bytes->eof_reached != 0));
    if ((at_end || status < 0) && bytes != nullptr && bytes->error < 0) {
      return bytes->error;
    }
    return status >= 0 && at_end && !is_done() ? AVERROR_EOF : status;
  }

  AVPacket* finished_packet() {
    if ((packet_->flags & AV_PKT_FLAG_CORRUPT) != 0 && delivery_ != Delivery::recording) {
      suspects_ = frames_around_loss;
    }
    packet_->flags &= ~AV_PKT_FLAG_CORRUPT;
    if (suspects_ > 0) {
      packet_->flags |= AV_PKT_FLAG_CORRUPT;
      --suspects_;
    }
    if (timed_by_arrival_) {
      packet_->pts = AV_NOPTS_VALUE;
      packet_->dts = (Clock::now() - opened_at_) / std::chrono::microseconds(1);
      packet_->duration = 0;
    } else if (const std::chrono::duration<double> age = Clock::now() - opened_at_;
               age > backlog_time) {
      pace_.add(stamp_of(*packet_, stream_.time_base).shown, age.count());
    }
    return packet_.get();
  }

  HttpAnswer answer_;
  std::optional<NetworkAccess> own_access_;
  NetworkAccess& access_;
  CustomIo body_bytes_;
  decltype(AVFormatContext::io_open) open_plainly_ = nullptr;
  std::unique_ptr<AVFormatContext, Closer> input_;
  AvPacket packet_ = make_packet();
  AVStream* video_ = nullptr;
  VideoStream stream_;
  Delivery delivery_ = Delivery::live;
  Clock::time_point opened_at_ = Clock::now();
  bool timed_by_arrival_ = false;  // For formats whose times libav makes up.
  int suspects_ = 0;
  Pace pace_;
};

}  // namespace

std::unique_ptr<CameraInput> open_network_input(const ReaderOptions& options, HttpAnswer answer) {
  return std::make_unique<NetworkInput>(options, std::move(answer));
}

}  // namespace saccade::video
