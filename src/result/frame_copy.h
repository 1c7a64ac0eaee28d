#pragma once

#include "result/frame.h"

namespace saccade {

// A picture in a copy of its buffer, which may be on the other side of the bus.
inline Picture picture_in_copy(Picture picture, const Buffer& buffer, const std::uint8_t* copy) {
  for (Plane& plane : picture.planes) {
    plane.data = copy + (plane.data - buffer.data);
  }
  return picture;
}

}  // namespace saccade
