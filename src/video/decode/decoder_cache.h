#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "video/decode/decoder.h"

namespace saccade::video {

// Keeps finished decoders for later streams, because the driver makes and destroys NVDEC decoders
// slowly and one at a time. Those in use and those idle never outnumber the most that were in use
// at once. Safe on any thread.
class DecoderCache {
 public:
  struct Counts {
    int active = 0;
    int idle = 0;
    std::int64_t reused = 0;
  };

  // The right to one decoder.
  class Place {
   public:
    // Takes an idle decoder with that key, or else makes room for a new one.
    Place(std::shared_ptr<DecoderCache> cache, std::string key);
    ~Place();
    Place(const Place&) = delete;
    Place& operator=(const Place&) = delete;

    // Null when the cache had none, until one is put here.
    std::unique_ptr<Decoder>& decoder() { return decoder_; }
    const Decoder* decoder() const { return decoder_.get(); }

    // Without this, the decoder is destroyed with the place.
    void cache_afterwards() { caches_decoder_ = true; }

   private:
    std::shared_ptr<DecoderCache> cache_;
    std::string key_;
    std::unique_ptr<Decoder> decoder_;
    bool caches_decoder_ = false;
  };

  DecoderCache() = default;

  // One that keeps up to that many instead. When it is full, a Place for another kind throws
  // CardRefusal rather than push out a decoder that was lately of use.
  explicit DecoderCache(int size) : size_(size) {}

  Counts counts() const;

 private:
  struct Idle {
    std::string key;
    std::unique_ptr<Decoder> decoder;
    std::chrono::steady_clock::time_point since = std::chrono::steady_clock::now();
  };

  bool is_full() const;

  mutable std::mutex mutex_;
  std::deque<Idle> idle_;  // The oldest first.
  std::optional<int> size_;
  int active_ = 0;
  int most_active_ = 0;
  std::int64_t reused_ = 0;
};

}  // namespace saccade::video
