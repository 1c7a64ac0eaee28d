#pragma once

#include <filesystem>

#include "base/error.h"

namespace saccade {

// Runs a step whose UsageErrors do not name the file, and puts its path in front of them.
template <typename Step>
auto about_file(const std::filesystem::path& path, const Step& step) {
  try {
    return step();
  } catch (const UsageError& error) {
    throw UsageError(path.string() + ": " + error.what());
  }
}

}  // namespace saccade
