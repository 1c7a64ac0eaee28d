#pragma once

#include <filesystem>
#include <string>

namespace saccade::model {

struct FetchedModel {
  std::string name;
  std::string family;
  std::filesystem::path path;  // An ONNX file in the cache folder.
};

// Finds a catalog model in the cache folder, or downloads it. An empty name asks for the default
// model, or the next best when that cannot be had. Throws UsageError.
FetchedModel fetch_model(const std::string& name);

// Whether the cache folder has a file for it. False for a name that the catalog lacks.
bool is_fetched(const std::string& name);

}  // namespace saccade::model
