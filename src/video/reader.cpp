#include "video/reader.h"

#include <atomic>
#include <utility>

#include "base/log.h"
#include "video/decoder_choice.h"
#include "video/demuxer.h"
#include "video/fed_stream.h"
#include "video/keyframe_reader.h"
#include "video/timeline.h"

namespace saccade::video {
namespace {

bool is_interrupted(const ReaderOptions& options) {
  return options.interrupted && options.interrupted();
}

class FileReader final : public Reader {
 public:
  FileReader(ReaderOptions options, const DecodeResources& resources)
      : options_(std::move(options)),
        demuxer_(options_.url, options_.interrupted, options_.camera),
        decoder_(choose_decoder(demuxer_.stream(), resources, log_fallback_once(options_.name))),
        fed_(options_.packets),
        limit_(options_.fps) {
    timeline_.begin_stream(demuxer_.stream().frame_rate, demuxer_.stream().clock_may_jump);
    fed_.begin(0, demuxer_.stream());
  }

  std::optional<Frame> next() override {
    try {
      return decoder_ ? decode_next() : std::nullopt;
    } catch (...) {
      end();
      throw;
    }
  }

  std::optional<double> progress() const override { return demuxer_.progress(); }

  double frame_rate() const override { return demuxer_.stream().frame_rate; }

  std::int64_t skipped() const override { return skipped_; }

  bool met_damage() const override { return damage_reported_; }

 private:
  std::optional<Frame> decode_next() {
    while (!is_interrupted(options_)) {
      if (const AVFrame* decoded = decoder_->receive()) {
        const std::int64_t index = decoded_++;
        const std::optional<double> stamp =
            seconds_of(decoded->best_effort_timestamp, demuxer_.stream().time_base);
        const double pts = timeline_.place({stamp});
        if (limit_.admit(pts)) {
          return keep(index, pts, stamp.value_or(pts));
        }
        ++skipped_;
      } else if (draining_) {
        check_end();
        break;
      } else {
        feed();
      }
    }
    end();
    return std::nullopt;
  }

  void end() {
    fed_.end();
    decoder_.reset();
  }

  Frame keep(std::int64_t index, double pts, double stamp) {
    Frame frame = decoder_->keep();
    frame.index = index;
    frame.pts = pts;
    frame.position.stamp = stamp;
    frame.decoded_at = std::chrono::steady_clock::now();
    return frame;
  }

  void feed() {
    // Damage in the last packet is reported as truncation, so wait to see whether another follows.
    const bool damaged = sees_damage();
    AVPacket* packet = demuxer_.read();
    draining_ = packet == nullptr;
    if (damaged && !draining_ && decoded_ > 0) {
      report_damage();
    }
    if (packet != nullptr) {
      fed_.publish(*packet);
    }
    decoder_->send(packet);
  }

  void check_end() {
    demuxer_.check_end();
    if (decoded_ == 0) {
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

  bool sees_damage() const { return demuxer_.met_damage() || decoder_->met_damage(); }

  void report_damage() {
    if (!std::exchange(damage_reported_, true)) {
      log::warning("{}: damaged data near frame {}; carrying on with what can be decoded",
                   options_.name, decoded_ - 1);
    }
  }

  ReaderOptions options_;
  Demuxer demuxer_;
  std::unique_ptr<Decoder> decoder_;  // Null after the end.
  FedStream fed_;
  Timeline timeline_;
  RateLimit limit_;
  std::int64_t decoded_ = 0;
  std::atomic<std::int64_t> skipped_ = 0;
  bool draining_ = false;
  bool damage_reported_ = false;
};

// For a source that was interrupted while it was being opened.
class EndedReader final : public Reader {
 public:
  std::optional<Frame> next() override { return std::nullopt; }
  std::optional<double> progress() const override { return std::nullopt; }
  double frame_rate() const override { return 0; }
};

}  // namespace

std::unique_ptr<Reader> open_reader(const ReaderOptions& options,
                                    const DecodeResources& resources) {
  try {
    if (options.camera.keyframes_only) {
      return open_keyframe_reader(options, resources);
    }
    return std::make_unique<FileReader>(options, resources);
  } catch (const Error&) {
    if (is_interrupted(options)) {
      return std::make_unique<EndedReader>();
    }
    throw;
  }
}

}  // namespace saccade::video
