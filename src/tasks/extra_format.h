#pragma once

#include "result/object.h"

namespace saccade::tasks {

// How a network gives its objects' extras: in an output with a row for each row of boxes, along
// the same axis.
struct ExtraFormat {
  result::ExtraKind kind = result::ExtraKind::none;
  int columns = 0;  // In each row of that output.
  int values = 0;   // That are decoded for each object.
};

}  // namespace saccade::tasks
