#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace saccade::sink {

// Keeps an output from replacing an input or another output, under whatever name or link. A role
// is for the message, such as "the model".
class OverwriteGuard {
 public:
  // Both throw UsageError at a clash, whichever of the two came first.
  void add_input(const std::filesystem::path& path, const std::string& role);
  void add_output(const std::filesystem::path& path, const std::string& role);

 private:
  // By identity, each file's role and name.
  std::map<std::string, std::string> inputs_;
  std::map<std::string, std::string> outputs_;
};

}  // namespace saccade::sink
