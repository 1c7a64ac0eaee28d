#include "video/keyframe_reader.h"

#include <deque>
#include <utility>

#include "video/camera_decoder.h"
#include "video/demuxer.h"
#include "video/fed_stream.h"
#include "video/packet_labeller.h"

namespace saccade::video {
namespace {

class KeyframeReader final : public Reader {
 public:
  KeyframeReader(const ReaderOptions& options, const DecodeResources& resources)
      : interrupted_(options.interrupted),
        demuxer_(options.url, options.interrupted, options.camera),
        fed_(options.packets),
        decoder_(options, resources, counts_,
                 {.give = [this](Frame frame, bool) { ready_.push_back(std::move(frame)); },
                  .stopping = [this] { return is_interrupted(); }}) {}

  std::optional<Frame> next() override {
    try {
      while (ready_.empty() && !ended_ && !is_interrupted()) {
        read_packet();
      }
    } catch (...) {
      end();
      throw;
    }
    if (ready_.empty()) {
      end();
      return std::nullopt;
    }
    Frame frame = std::move(ready_.front());
    ready_.pop_front();
    frame.arrived_at = {};
    frame.time.reset();
    has_given_ = true;
    return frame;
  }

  std::optional<double> progress() const override { return demuxer_.progress(); }
  double frame_rate() const override { return demuxer_.stream().frame_rate; }
  std::int64_t skipped() const override { return counts_.skipped; }
  bool met_damage() const override { return demuxer_.met_damage() || counts_.damaged; }

 private:
  bool is_interrupted() const { return interrupted_ && interrupted_(); }

  void read_packet() {
    AVPacket* data = demuxer_.read();
    if (data == nullptr) {
      check_end();
      end();
      return;
    }
    std::optional<CameraPacket> packet = labeller_.label(*data, demuxer_.stream());
    if (!packet) {
      return;
    }
    if (packet->stream != stream_) {
      stream_ = packet->stream;
      fed_.begin(stream_->number, stream_->video);
    }
    fed_.publish(*packet->data);
    if (stream_ && packet->is_keyframe() && packet->frames() > 0) {
      packet->can_wait = true;
      decoder_.decode(std::move(*packet));
    } else {
      counts_.skipped += packet->frames();
    }
  }

  void check_end() const {
    if (is_interrupted()) {
      return;
    }
    demuxer_.check_end();
    if (!has_given_) {
      demuxer_.refuse("the file holds no keyframe that can be decoded by itself");
    }
  }

  void end() {
    ended_ = true;
    fed_.end();
    decoder_.discard();
  }

  std::function<bool()> interrupted_;
  Demuxer demuxer_;
  PacketLabeller labeller_;
  std::shared_ptr<const CameraStream> stream_;
  FedStream fed_;
  FrameCounts counts_;
  std::deque<Frame> ready_;
  CameraDecoder decoder_;
  bool has_given_ = false;
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<Reader> open_keyframe_reader(const ReaderOptions& options,
                                             const DecodeResources& resources) {
  return std::make_unique<KeyframeReader>(options, resources);
}

}  // namespace saccade::video
