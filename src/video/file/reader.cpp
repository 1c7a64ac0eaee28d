#include "video/file/reader.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <utility>

#include "base/log.h"
#include "video/camera/camera_decoder.h"
#include "video/file/demuxer.h"
#include "video/image/jpeg_reader.h"
#include "video/network/http_answer.h"
#include "video/packets/fed_stream.h"
#include "video/packets/packet_labeller.h"
#include "video/split/decode_capacity.h"
#include "video/split/segment_cutter.h"
#include "video/split/split_decoder.h"

namespace saccade::video {
namespace {

bool is_interrupted(const ReaderOptions& options) {
  return options.interrupted && options.interrupted();
}

// Null for a local file.
std::shared_ptr<HttpBody> open_download(const ReaderOptions& options) {
  if (!is_url(options.url)) {
    return nullptr;
  }
  HttpAnswer answer = ask_http(options);
  if (answer.kind != HttpAnswer::Kind::recording) {
    throw LiveStream(std::move(answer));
  }
  return answer.body;
}

// Reads a file's packets until it ends, fails or is interrupted. A subclass decodes them.
class FileReader : public Reader {
 public:
  explicit FileReader(ReaderOptions options)
      : options_(std::move(options)),
        demuxer_(options_.url, options_.interrupted, open_download(options_)),
        fed_(options_.packets) {}

  std::optional<Frame> next() final {
    try {
      return ended_ ? std::nullopt : read_frame();
    } catch (...) {
      end();
      throw;
    }
  }

  std::optional<double> progress() const final {
    if (std::isinf(options_.end)) {
      return demuxer_.progress();
    }
    const double of_range = (picker().pts() - options_.start) / (options_.end - options_.start);
    return std::clamp(of_range, 0.0, 1.0);
  }

  double frame_rate() const final { return demuxer_.stream().frame_rate; }
  std::optional<WallTime> recorded_at() const final { return demuxer_.stream().recorded_at; }
  std::int64_t skipped() const final { return counts_.skipped; }

 protected:
  // Nothing when a packet is needed.
  virtual std::optional<Frame> receive() = 0;

  // Reads one packet and passes it on. False at the end of the file.
  virtual bool feed() = 0;

  // After the last frame. Throws Error if the file gave none.
  virtual void check_end() = 0;

  virtual void release_decoder() = 0;
  virtual const FramePicker& picker() const = 0;

  ReaderOptions options_;
  Demuxer demuxer_;
  FedStream fed_;
  FrameCounts counts_;

 private:
  std::optional<Frame> read_frame() {
    while (!is_interrupted(options_)) {
      if (std::optional<Frame> frame = receive()) {
        return frame;
      }
      if (picker().has_ended()) {
        break;
      }
      if (draining_) {
        demuxer_.check_end();
        check_end();
        if (!picker().has_started()) {
          throw Error(fmt::format("its last frame is at {:.3f} s, before `start`", picker().pts()));
        }
        break;
      }
      draining_ = !feed();
    }
    end();
    return std::nullopt;
  }

  void end() {
    ended_ = true;
    fed_.end();
    release_decoder();
  }

  bool draining_ = false;
  bool ended_ = false;
};

// Numbers every frame, and carries on through damage.
class EveryFrameReader final : public FileReader {
 public:
  EveryFrameReader(const ReaderOptions& options, const DecodeResources& resources)
      : FileReader(options),
        counted_(resources.capacity->count_file()),
        loop_({options.fps, options.start, options.end}, counts_) {
    timeline_.begin_stream(demuxer_.stream().frame_rate, demuxer_.stream().clock_may_jump);
    skip_to_start();
    decoder_ = make_decoder(resources);
    fed_.begin(0, demuxer_.stream());
  }

  bool met_damage() const override { return damage_reported_; }

 private:
  // The frames of the rate's slot before `start` decide which is picked after it. A clip's
  // pre-roll needs the packets before it.
  void skip_to_start() {
    const double slot = options_.fps > 0 ? 1 / options_.fps : 0;
    if (const auto skip =
            options_.packets ? std::nullopt : demuxer_.skip_to(options_.start - slot)) {
      const auto first = seconds_of(skip->first_stamp, demuxer_.stream().time_base);
      loop_.skip(timeline_.place({first}), skip->frames);
      packets_ = sound_packets_ = skip->frames;
    }
  }

  std::unique_ptr<Decoder> make_decoder(const DecodeResources& resources) {
    const VideoStream& stream = demuxer_.stream();
    FallbackNotice on_fallback = log_fallback_once(options_.name);
    if (!demuxer_.is_complete() || options_.camera.loop || stream.single_picture ||
        stream.is_picture_file || !can_be_cut(*stream.parameters)) {
      return choose_decoder(stream, resources, on_fallback);
    }
    return make_split_decoder(stream, resources,
                              {.forecast = [this] { return forecast(); },
                               .picks_all = options_.fps == 0 && options_.start == 0,
                               .on_fallback = std::move(on_fallback),
                               .interrupted = options_.interrupted});
  }

  Forecast forecast() const {
    return [timeline = timeline_, picker = loop_.picker(),
            unit = demuxer_.stream().time_base](std::int64_t stamp) mutable {
      if (picker.pick(timeline.place({seconds_of(stamp, unit)}))) {
        return Pick::picked;
      }
      return picker.has_ended() ? Pick::past_end : Pick::passed;
    };
  }

  std::optional<Frame> receive() override {
    std::optional<Frame> frame = loop_.next(*decoder_, [this](const AVFrame& decoded) {
      const std::optional<double> stamp =
          seconds_of(decoded.best_effort_timestamp, demuxer_.stream().time_base);
      const double clock = timeline_.place({stamp});
      return PacketTimes{.position = {.stamp = stamp.value_or(clock)}, .clock = clock};
    });
    if (sees_damage() && (packets_ > numbered() + longest_delay || picker().has_ended())) {
      report_damage();
    }
    return frame;
  }

  bool feed() override {
    // Damage in the last packet is reported as truncation, so wait to see whether another follows.
    const bool damaged = sees_damage();
    AVPacket* packet = demuxer_.read();
    if (packet != nullptr) {
      if (damaged && numbered() > 0) {
        report_damage();
      }
      ++packets_;
      sound_packets_ += demuxer_.met_damage() ? 0 : 1;
      fed_.publish(*packet);
    }
    decoder_->send(packet);
    return packet != nullptr;
  }

  void check_end() override {
    const bool damaged = demuxer_.met_damage() || decoder_->met_damage();
    if (numbered() == 0) {
      const std::string fault = decoder_->last_fault();
      const char* codec = avcodec_get_name(demuxer_.stream().parameters->codec_id);
      demuxer_.refuse(fault.empty()
                          ? fmt::format("the file holds no {} frame that can be decoded", codec)
                          : fault,
                      damaged);
    }
    if (damaged) {
      report_damage();
    }
  }

  void release_decoder() override {
    decoder_.reset();
    counted_.reset();
  }

  const FramePicker& picker() const override { return loop_.picker(); }
  std::int64_t numbered() const { return picker().numbered(); }

  // The demuxer may be far ahead, where this source may never come.
  bool sees_damage() const {
    return (demuxer_.met_damage() && numbered() >= sound_packets_) || decoder_->met_damage();
  }

  void report_damage() {
    if (!std::exchange(damage_reported_, true)) {
      log::warning("{}: damaged data near frame {}; carrying on with what can be decoded",
                   options_.name, numbered() - 1);
    }
  }

  static constexpr int longest_delay = 32;  // In frames, inside a decoder.

  std::shared_ptr<void> counted_;
  Timeline timeline_;
  DecodeLoop loop_;
  std::unique_ptr<Decoder> decoder_;  // Null after the end.
  std::int64_t packets_ = 0;
  std::int64_t sound_packets_ = 0;  // Before the first in which the demuxer met damage.
  bool damage_reported_ = false;
};

// Decodes keyframes alone, as a camera does that has lost the packets between them.
class KeyframeReader final : public FileReader {
 public:
  KeyframeReader(const ReaderOptions& options, const DecodeResources& resources)
      : FileReader(options),
        decoder_(options, resources, counts_,
                 {.give = [this](Frame frame, WhenFull) { ready_.push_back(std::move(frame)); },
                  .stopping = [this] { return is_interrupted(options_); }}) {}

  bool met_damage() const override { return demuxer_.met_damage() || counts_.damaged; }

 private:
  std::optional<Frame> receive() override {
    if (ready_.empty()) {
      return std::nullopt;
    }
    Frame frame = std::move(ready_.front());
    ready_.pop_front();
    frame.arrived_at = {};
    frame.time.reset();
    return frame;
  }

  bool feed() override {
    AVPacket* data = demuxer_.read();
    if (data == nullptr) {
      return false;
    }
    if (std::optional<CameraPacket> packet = labeller_.label(*data, demuxer_.stream())) {
      pass_on(std::move(*packet));
    }
    return true;
  }

  void pass_on(CameraPacket packet) {
    if (packet.stream != stream_) {
      stream_ = packet.stream;
      fed_.begin(stream_->number, stream_->video);
    }
    fed_.publish(*packet.data);
    if (stream_ && packet.is_keyframe() && packet.frames() > 0) {
      packet.when_full = WhenFull::wait;
      decoder_.decode(std::move(packet));
    } else {
      counts_.skipped += packet.frames();
    }
  }

  void check_end() override {
    if (picker().numbered() == 0) {
      demuxer_.refuse("the file holds no keyframe that can be decoded by itself");
    }
  }

  void release_decoder() override { decoder_.discard(); }
  const FramePicker& picker() const override { return decoder_.picker(); }

  PacketLabeller labeller_;
  std::shared_ptr<const CameraStream> stream_;
  std::deque<Frame> ready_;
  CameraDecoder decoder_;
};

// For a source that was interrupted while it was being opened.
class EndedReader final : public Reader {
 public:
  std::optional<Frame> next() override { return std::nullopt; }
  std::optional<double> progress() const override { return std::nullopt; }
  double frame_rate() const override { return 0; }
};

std::unique_ptr<Reader> open_by_libav(const ReaderOptions& options,
                                      const DecodeResources& resources) {
  try {
    if (options.camera.keyframes_only) {
      return std::make_unique<KeyframeReader>(options, resources);
    }
    return std::make_unique<EveryFrameReader>(options, resources);
  } catch (const Error&) {
    if (is_interrupted(options)) {
      return std::make_unique<EndedReader>();
    }
    throw;
  }
}

}  // namespace

std::unique_ptr<Reader> open_reader(const ReaderOptions& options,
                                    const DecodeResources& resources) {
  const ReaderMaker by_libav = [=] { return open_by_libav(options, resources); };
  std::unique_ptr<Reader> jpeg = open_jpeg_reader(options, resources, by_libav);
  return jpeg ? std::move(jpeg) : by_libav();
}

}  // namespace saccade::video
