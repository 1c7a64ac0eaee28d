#pragma once

#include <memory>

#include "video/image/snapshot.h"

namespace saccade::video {

// Scales frames on one card, on a stream of its own. It allocates only for a larger image than any
// before.
class CardShrinker {
 public:
  virtual ~CardShrinker() = default;

  // Fills an image that has its size already.
  virtual void shrink(const Frame& frame, Image& image) = 0;
};

std::unique_ptr<CardShrinker> make_card_shrinker(int device_index);

}  // namespace saccade::video
