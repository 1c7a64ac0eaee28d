#pragma once

#include "tasks/classify/decoding.h"

namespace saccade::tasks {

// A text reader's output: for each sample `steps` rows, each of which scores the symbols as a
// classifier does its classes.
struct TextHead : ClassHead {
  int steps = 0;
  int blank = -1;       // The symbol that stands for none, if there is one.
  bool is_ctc = false;  // A run of one symbol is one character. Otherwise each step is a slot.
};

}  // namespace saccade::tasks
