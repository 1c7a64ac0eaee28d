#pragma once

#include "result/extras.h"

namespace saccade::tasks {

// How a network gives its objects' extras: in an output with a row for each row of boxes, along
// the same axis.
struct ExtraFormat {
  result::ExtraKind kind = result::ExtraKind::none;
  int columns = 0;  // In each row of that output.
  int values = 0;   // That are decoded for each object.

  // A mask is a map of logits over the whole input. An object's row is its map, or else the weights
  // of the prototypes, which are maps that all objects share.
  int map_width = 0;
  int map_height = 0;
  bool has_prototypes = false;
};

}  // namespace saccade::tasks
