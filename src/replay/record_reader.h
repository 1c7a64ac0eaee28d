#pragma once

#include <fstream>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "replay/saved_source.h"

namespace saccade::replay {

// Of the first `run` record. Empty without one.
struct SavedModel {
  std::string name;
  std::string sha256;
};

// An event's members, by their keys. `attributes` and `tags` are JSON text, and the box is
// `left`, `top`, `right` and `bottom`.
struct SavedEvent {
  std::map<std::string, std::string> texts;
  std::map<std::string, double> numbers;
};

// Throws UsageError.
std::ifstream open_records(const std::string& path);

// Reads JSON Lines records, and hands over each source as it ends, or else as the records do. One
// that starts again is another. Throws UsageError, which starts with the name and the line.
SavedModel read_records(std::istream& input, const std::string& name,
                        const std::function<void(const SavedSource&)>& take);

// As read_records(), with the frames' numbers, and the boxes' extras and model's classes.
SavedModel read_shapes(const std::string& path, const std::function<void(SavedSource&)>& take);

std::vector<SavedEvent> read_events(const std::string& path);

}  // namespace saccade::replay
