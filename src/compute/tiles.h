#pragma once

#include <vector>

#include "compute/sampling.h"
#include "result/request.h"

// How a picture is cut into overlapping tiles.
namespace saccade {

// The finest grid in which no tile is enlarged by much, and which takes at most that many slots.
TileGrid choose_tiles(double width, double height, const InputFormat& format, int most_slots);

// The request's whole picture or region, and then its tiles row by row. `picture` is the request's,
// as the device sees it.
std::vector<FrameSlot> make_slots(const Picture& picture, const InputFormat& format,
                                  const InferenceRequest& request);

}  // namespace saccade
