#include "video/decode/decoder_shelf.h"

#include <algorithm>
#include <utility>

#include "video/file/reader.h"

namespace saccade::video {

DecoderShelf::Place::Place(std::shared_ptr<DecoderShelf> shelf, std::string key)
    : shelf_(std::move(shelf)), key_(std::move(key)) {
  std::unique_ptr<Decoder> evicted;  // Slow to destroy, so it outlives the lock.
  const std::lock_guard lock(shelf_->mutex_);
  std::deque<Idle>& idle = shelf_->idle_;
  shelf_->most_active_ = std::max(shelf_->most_active_, ++shelf_->active_);
  const auto match =
      std::find_if(idle.begin(), idle.end(), [&](const Idle& one) { return one.key == key_; });
  if (match != idle.end()) {
    decoder_ = std::move(match->decoder);
    idle.erase(match);
    ++shelf_->reused_;
  } else if (shelf_->active_ + std::ssize(idle) > shelf_->most_active_) {
    evicted = std::move(idle.front().decoder);
    idle.pop_front();
  }
}

DecoderShelf::Place::~Place() {
  if (!shelve_) {
    decoder_.reset();
  }
  const std::lock_guard lock(shelf_->mutex_);
  --shelf_->active_;
  if (decoder_) {
    shelf_->idle_.push_back({std::move(key_), std::move(decoder_)});
  }
}

DecoderShelf::Counts DecoderShelf::counts() const {
  const std::lock_guard lock(mutex_);
  return {.active = active_, .idle = static_cast<int>(idle_.size()), .reused = reused_};
}

std::shared_ptr<DecoderShelf> make_decoder_shelf() {
  return std::make_shared<DecoderShelf>();
}

}  // namespace saccade::video
