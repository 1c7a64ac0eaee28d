#include "video/file/reader.h"

#include <deque>
#include <utility>

#include "base/log.h"
#include "video/camera/camera_decoder.h"
#include "video/file/demuxer.h"
#include "video/image/jpeg_reader.h"
#include "video/packets/fed_stream.h"
#include "video/packets/packet_labeller.h"

namespace saccade::video {
namespace {

bool is_interrupted(const ReaderOptions& options) {
  return options.interrupted && options.interrupted();
}

// Reads a file's packets until it ends, fails or is interrupted. A subclass decodes them.
class FileReader : public Reader {
 public:
  explicit FileReader(ReaderOptions options)
      : options_(std::move(options)),
        demuxer_(options_.url, options_.interrupted, options_.camera),
        fed_(options_.packets) {}

  std::optional<Frame> next() final {
    try {
      return ended_ ? std::nullopt : read_frame();
    } catch (...) {
      end();
      throw;
    }
  }

  std::optional<double> progress() const final { return demuxer_.progress(); }
  double frame_rate() const final { return demuxer_.stream().frame_rate; }
  std::int64_t skipped() const final { return counts_.skipped; }

 protected:
  // Nothing when a packet is needed.
  virtual std::optional<Frame> receive() = 0;

  // Reads one packet and passes it on. False at the end of the file.
  virtual bool feed() = 0;

  // After the last frame. Throws Error if the file gave none.
  virtual void check_end() = 0;

  virtual void release_decoder() = 0;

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
      if (draining_) {
        demuxer_.check_end();
        check_end();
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

// Decodes every packet, and carries on through damage.
class EveryFrameReader final : public FileReader {
 public:
  EveryFrameReader(const ReaderOptions& options, const DecodeResources& resources)
      : FileReader(options),
        decoder_(choose_decoder(demuxer_.stream(), resources, log_fallback_once(options.name))),
        loop_(options.fps, counts_) {
    timeline_.begin_stream(demuxer_.stream().frame_rate, demuxer_.stream().clock_may_jump);
    fed_.begin(0, demuxer_.stream());
  }

  bool met_damage() const override { return damage_reported_; }

 private:
  std::optional<Frame> receive() override {
    return loop_.next(*decoder_, [this](const AVFrame& decoded) {
      const std::optional<double> stamp =
          seconds_of(decoded.best_effort_timestamp, demuxer_.stream().time_base);
      const double clock = timeline_.place({stamp});
      return PacketTimes{.position = {.stamp = stamp.value_or(clock)}, .clock = clock};
    });
  }

  bool feed() override {
    // Damage in the last packet is reported as truncation, so wait to see whether another follows.
    const bool damaged = sees_damage();
    AVPacket* packet = demuxer_.read();
    if (packet != nullptr) {
      if (damaged && loop_.numbered() > 0) {
        report_damage();
      }
      fed_.publish(*packet);
    }
    decoder_->send(packet);
    return packet != nullptr;
  }

  void check_end() override {
    if (loop_.numbered() == 0) {
      const std::string fault = decoder_->last_fault();
      const char* codec = avcodec_get_name(demuxer_.stream().parameters->codec_id);
      demuxer_.refuse(fault.empty()
                          ? fmt::format("the file holds no {} frame that can be decoded", codec)
                          : fault,
                      sees_damage());
    }
    if (sees_damage()) {
      report_damage();
    }
  }

  void release_decoder() override { decoder_.reset(); }

  bool sees_damage() const { return demuxer_.met_damage() || decoder_->met_damage(); }

  void report_damage() {
    if (!std::exchange(damage_reported_, true)) {
      log::warning("{}: damaged data near frame {}; carrying on with what can be decoded",
                   options_.name, loop_.numbered() - 1);
    }
  }

  std::unique_ptr<Decoder> decoder_;  // Null after the end.
  Timeline timeline_;
  DecodeLoop loop_;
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
    has_given_ = true;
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
    if (!has_given_) {
      demuxer_.refuse("the file holds no keyframe that can be decoded by itself");
    }
  }

  void release_decoder() override { decoder_.discard(); }

  PacketLabeller labeller_;
  std::shared_ptr<const CameraStream> stream_;
  std::deque<Frame> ready_;
  CameraDecoder decoder_;
  bool has_given_ = false;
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
