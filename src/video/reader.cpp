#include "video/reader.h"

#include <utility>

#include "base/log.h"
#include "video/decoder.h"
#include "video/demuxer.h"
#include "video/fallback_decoder.h"
#include "video/reusing_decoder.h"
#include "video/timeline.h"

namespace saccade::video {
namespace {

std::unique_ptr<Decoder> card_decoder(const VideoStream& stream, const DecodeResources& resources,
                                      Surfaces surfaces) {
  // Its frames come out corrupted, with no error, while other processes use the card.
  if (stream.parameters->codec_id == AV_CODEC_ID_MJPEG) {
    throw CardRefusal("NVDEC cannot decode JPEG or Motion JPEG reliably");
  }
  const std::shared_ptr<gpu::BufferPool> pool = resources.device_pool;
  return make_reusing_decoder(stream,
                              {.shelf = resources.shelf,
                               .make = [=] { return make_cuda_decoder(stream, pool, surfaces); },
                               .maker = fmt::format("{} {}", static_cast<const void*>(pool.get()),
                                                    static_cast<int>(surfaces))});
}

std::unique_ptr<Decoder> choose_decoder(const std::string& name, const VideoStream& stream,
                                        const DecodeResources& resources) {
  const bool must_use_card = resources.decoder == DecoderChoice::gpu;
  const bool has_card = resources.device && resources.device_pool;
  if (must_use_card && !has_card) {
    throw Error("the gpu decoder needs a CUDA device");
  }
  if (!must_use_card && stream.still && stream.parameters->codec_id == AV_CODEC_ID_MJPEG) {
    return make_jpeg_decoder(stream, resources.host_pool);
  }
  // Starting NVDEC takes longer than decoding one picture on the CPU.
  if (!must_use_card && (!has_card || resources.decoder == DecoderChoice::cpu || stream.still)) {
    return make_cpu_decoder(stream, resources.host_pool, resources.cpu_threads);
  }
  const auto on_card = [=](Surfaces surfaces) { return card_decoder(stream, resources, surfaces); };
  const auto on_cpu = [=](const std::string& cause) {
    if (must_use_card) {
      throw Error(cause + "; use --decoder auto to let the CPU decode it");
    }
    log::info("{}: decoding on the CPU: {}", name, cause);
    return make_cpu_decoder(stream, resources.host_pool, resources.cpu_threads);
  };
  return make_fallback_decoder({.on_card = on_card, .on_cpu = on_cpu});
}

bool is_interrupted(const ReaderOptions& options) {
  return options.interrupted && options.interrupted();
}

class FileReader final : public Reader {
 public:
  FileReader(ReaderOptions options, const DecodeResources& resources)
      : options_(std::move(options)),
        demuxer_(options_.url, options_.interrupted),
        decoder_(choose_decoder(options_.name, demuxer_.stream(), resources)),
        timeline_(demuxer_.stream().frame_rate, demuxer_.stream().clock_may_jump),
        limit_(options_.fps) {}

  std::optional<Frame> next() override {
    try {
      return decoder_ ? decode_next() : std::nullopt;
    } catch (...) {
      decoder_.reset();
      throw;
    }
  }

  std::optional<double> progress() const override { return demuxer_.progress(); }

  double frame_rate() const override { return demuxer_.stream().frame_rate; }

 private:
  std::optional<Frame> decode_next() {
    while (!is_interrupted(options_)) {
      if (const AVFrame* decoded = decoder_->receive()) {
        const std::int64_t index = decoded_++;
        const double pts = timeline_.place(stamp_of(*decoded));
        if (limit_.admit(pts)) {
          return keep(index, pts);
        }
      } else if (draining_) {
        check_end();
        break;
      } else {
        feed();
      }
    }
    decoder_.reset();
    return std::nullopt;
  }

  Frame keep(std::int64_t index, double pts) {
    Frame frame = decoder_->keep();
    frame.index = index;
    frame.pts = pts;
    frame.decoded_at = std::chrono::steady_clock::now();
    return frame;
  }

  std::optional<double> stamp_of(const AVFrame& frame) const {
    if (frame.best_effort_timestamp == AV_NOPTS_VALUE) {
      return std::nullopt;
    }
    const AVRational unit = demuxer_.stream().time_base;
    return static_cast<double>(frame.best_effort_timestamp) * unit.num / unit.den;
  }

  void feed() {
    // Damage in the last packet is reported as truncation, so wait to see whether another follows.
    const bool damaged = met_damage();
    AVPacket* packet = demuxer_.read();
    draining_ = packet == nullptr;
    if (damaged && !draining_ && decoded_ > 0) {
      report_damage();
    }
    decoder_->send(packet);
  }

  void check_end() {
    if (const std::optional<std::string> fault = demuxer_.fault()) {
      throw Error(*fault);
    }
    if (decoded_ == 0) {
      demuxer_.refuse(fmt::format("the file holds no {} frame that can be decoded",
                                  avcodec_get_name(demuxer_.stream().parameters->codec_id)));
    }
    if (met_damage()) {
      report_damage();
    }
  }

  bool met_damage() const { return demuxer_.met_damage() || decoder_->met_damage(); }

  void report_damage() {
    if (!std::exchange(damage_reported_, true)) {
      log::warning("{}: damaged data near frame {}; carrying on with what can be decoded",
                   options_.name, decoded_ - 1);
    }
  }

  ReaderOptions options_;
  Demuxer demuxer_;
  std::unique_ptr<Decoder> decoder_;  // Null after the end.
  Timeline timeline_;
  RateLimit limit_;
  std::int64_t decoded_ = 0;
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
    return std::make_unique<FileReader>(options, resources);
  } catch (const Error&) {
    if (is_interrupted(options)) {
      return std::make_unique<EndedReader>();
    }
    throw;
  }
}

}  // namespace saccade::video
