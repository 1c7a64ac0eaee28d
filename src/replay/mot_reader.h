#pragma once

#include <string>
#include <string_view>

#include "replay/saved_source.h"

namespace saccade::replay {

// What MOTChallenge's text does not say.
struct MotVideo {
  int width = 0;
  int height = 0;
  double fps = 30;
  float confidence = 0.25F;
  bool reads_ids = true;
};

// Its objects are labelled `person`. Throws UsageError, which starts with the name.
SavedSource read_mot(std::string_view text, const std::string& name, const MotVideo& video);

}  // namespace saccade::replay
