#pragma once

#include <optional>

#include "saccade/detection.h"
#include "track/options.h"

namespace saccade::track {

// A detector loses an object before its foot reaches the picture's edge. This is the rest of the
// foot's path, in fractions of the picture.
struct WayOut {
  Point edge;
  Point beyond;  // Far outside, straight on from the edge.
};

// For an object that was at `before`, came to `last` that many seconds later, and then vanished.
// Nothing unless it was about to pass the edge by the next frame, `interval` later. With time
// reversed, this is the way by which a new object came in. Boxes are in fractions of the picture,
// and the edge is that of the `region` that is analysed.
std::optional<WayOut> find_way_out(const Box& before, const Box& last, double seconds,
                                   double interval, const Box& region);

}  // namespace saccade::track
