#pragma once

#include <functional>
#include <istream>
#include <string>

#include "replay/saved_source.h"

namespace saccade::replay {

// Of the first `run` record. Empty without one.
struct SavedModel {
  std::string name;
  std::string sha256;
};

// Reads JSON Lines records, and hands over each source as it ends, or else as the records do. One
// that starts again is another. Throws UsageError, which starts with the name and the line.
SavedModel read_records(std::istream& input, const std::string& name,
                        const std::function<void(const SavedSource&)>& take);

}  // namespace saccade::replay
