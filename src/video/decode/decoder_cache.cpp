#include "video/decode/decoder_cache.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "video/file/reader.h"

namespace saccade::video {
namespace {

constexpr std::chrono::seconds lately(20);

}  // namespace

DecoderCache::Place::Place(std::shared_ptr<DecoderCache> cache, std::string key)
    : cache_(std::move(cache)), key_(std::move(key)) {
  std::unique_ptr<Decoder> evicted;  // Slow to destroy, so it outlives the lock.
  const std::lock_guard lock(cache_->mutex_);
  std::deque<Idle>& idle = cache_->idle_;
  // The newest, so that those which a burst has left over grow old.
  const auto match =
      std::find_if(idle.rbegin(), idle.rend(), [&](const Idle& one) { return one.key == key_; });
  if (match != idle.rend()) {
    decoder_ = std::move(match->decoder);
    idle.erase(std::next(match).base());
    ++cache_->reused_;
  } else if (cache_->is_full()) {
    if (cache_->size_ &&
        (idle.empty() || std::chrono::steady_clock::now() - idle.front().since < lately)) {
      throw CardRefusal("the shared decoders are taken by other kinds of video");
    }
    evicted = std::move(idle.front().decoder);
    idle.pop_front();
  }
  cache_->most_active_ = std::max(cache_->most_active_, ++cache_->active_);
}

bool DecoderCache::is_full() const {
  return active_ + std::ssize(idle_) >= size_.value_or(std::max(most_active_, active_ + 1));
}

DecoderCache::Place::~Place() {
  if (!caches_decoder_) {
    decoder_.reset();
  }
  const std::lock_guard lock(cache_->mutex_);
  --cache_->active_;
  if (decoder_) {
    cache_->idle_.push_back({std::move(key_), std::move(decoder_)});
  }
}

DecoderCache::Counts DecoderCache::counts() const {
  const std::lock_guard lock(mutex_);
  return {.active = active_, .idle = static_cast<int>(idle_.size()), .reused = reused_};
}

std::shared_ptr<DecoderCache> make_decoder_cache() {
  return std::make_shared<DecoderCache>();
}

}  // namespace saccade::video
