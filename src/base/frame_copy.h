#pragma once

#include "base/frame.h"

namespace saccade {

// The frame's picture in a copy of its buffer, which may be on the other side of the bus.
inline Picture picture_in_copy(const Frame& frame, const std::uint8_t* copy) {
  Picture picture = frame.picture;
  for (Plane& plane : picture.planes) {
    plane.data = copy + (plane.data - frame.buffer->data);
  }
  return picture;
}

}  // namespace saccade
