#include "video/decode/fallback_decoder.h"

#include <deque>
#include <utility>

#include "video/libav/libav_versions.h"

namespace saccade::video {
namespace {

// The packets from which a new decoder could rebuild every frame that has not been given yet.
class History {
 public:
  explicit History(std::size_t most_bytes) : most_bytes_(most_bytes) {}

  void add(const AVPacket& packet) {
    while (!entries_.empty() && bytes_ > most_bytes_) {
      drop_oldest();
    }
    AvPacket copy(allocated(av_packet_clone(&packet)));
    set_serial(*copy, end());
    bytes_ += copy->size;
    entries_.push_back({std::move(copy)});
  }

  // The oldest packet that the present decoder has not had, or null.
  AVPacket* take_unsent() { return unsent_ < end() ? at(unsent_++).packet.get() : nullptr; }

  void rewind() {
    unsent_ = first_;
    for (Entry& entry : entries_) {
      entry.decoded = 0;
    }
  }

  // Notes a frame from that packet. False when an earlier decoder has given it already.
  bool is_new_frame(std::intptr_t serial) {
    if (serial < first_ || serial >= end()) {
      return true;
    }
    Entry& entry = at(serial);
    if (++entry.decoded <= entry.given) {
      return false;
    }
    ++entry.given;
    if ((entry.packet->flags & AV_PKT_FLAG_KEY) != 0) {
      // The keyframe before this one stays: after a mere recovery point, pictures take a while to
      // become whole.
      while (first_ < last_keyframe_) {
        drop_oldest();
      }
      last_keyframe_ = serial;
    }
    return true;
  }

 private:
  struct Entry {
    AvPacket packet;
    int given = 0;    // Frames, by any decoder.
    int decoded = 0;  // Frames, by the present one.
  };

  std::intptr_t end() const { return first_ + std::ssize(entries_); }
  Entry& at(std::intptr_t serial) { return entries_[serial - first_]; }

  void drop_oldest() {
    bytes_ -= entries_.front().packet->size;
    entries_.pop_front();
    ++first_;
    unsent_ = std::max(unsent_, first_);
  }

  std::size_t most_bytes_;
  std::size_t bytes_ = 0;
  std::deque<Entry> entries_;
  // Serial numbers. A frame that carries none reads as 0 or less.
  std::intptr_t first_ = 1;
  std::intptr_t unsent_ = 1;
  std::intptr_t last_keyframe_ = 1;
};

class FallbackDecoder final : public Decoder {
 public:
  explicit FallbackDecoder(FallbackOptions options)
      : options_(std::move(options)), history_(options_.history_bytes) {
    start_on_card(Surfaces::as_stated);
  }

  void send(AVPacket* packet) override {
    if (packet == nullptr) {
      ended_ = true;
    } else {
      history_.add(*packet);
    }
  }

  const AVFrame* receive() override {
    while (true) {
      try {
        return next_new_frame();
      } catch (const OutOfSurfaces& refusal) {
        retire();
        if (surfaces_ == Surfaces::most) {
          decoder_ = options_.on_cpu(refusal.what());
        } else {
          start_on_card(Surfaces::most);
        }
      } catch (const CardRefusal& refusal) {
        retire();
        decoder_ = options_.on_cpu(refusal.what());
      }
    }
  }

  Frame keep() override { return decoder_->keep(); }

  bool met_damage() const override { return decoder_ && decoder_->met_damage(); }
  std::int64_t damage_count() const override { return decoder_ ? decoder_->damage_count() : 0; }

 private:
  void start_on_card(Surfaces surfaces) {
    surfaces_ = surfaces;
    try {
      decoder_ = options_.on_card(surfaces);
    } catch (const CardRefusal& refusal) {
      decoder_ = options_.on_cpu(refusal.what());
    }
  }

  // Frees the card's memory before the next decoder asks for its own.
  void retire() {
    decoder_.reset();
    history_.rewind();
    end_sent_ = false;
  }

  const AVFrame* next_new_frame() {
    while (true) {
      if (const AVFrame* frame = decoder_->receive()) {
        if (history_.is_new_frame(serial_of(*frame))) {
          return frame;
        }
      } else if (AVPacket* packet = history_.take_unsent()) {
        decoder_->send(packet);
      } else if (ended_ && !end_sent_) {
        end_sent_ = true;
        decoder_->send(nullptr);
      } else {
        return nullptr;
      }
    }
  }

  FallbackOptions options_;
  History history_;
  std::unique_ptr<Decoder> decoder_;
  Surfaces surfaces_ = Surfaces::as_stated;
  bool ended_ = false;
  bool end_sent_ = false;
};

}  // namespace

std::unique_ptr<Decoder> make_fallback_decoder(FallbackOptions options) {
  return std::make_unique<FallbackDecoder>(std::move(options));
}

}  // namespace saccade::video
