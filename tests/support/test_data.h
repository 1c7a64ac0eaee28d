#pragma once

#include <cstdlib>
#include <filesystem>

namespace saccade {

// The folder of trained models and real media (see docs/internals/building.md). Empty without one.
inline std::filesystem::path test_data_folder() {
  if (const char* named = std::getenv("SACCADE_TEST_DATA")) {
    return named;
  }
  const std::filesystem::path usual = SACCADE_SOURCE_DIR "/../shared/data";
  return std::filesystem::is_directory(usual) ? usual : std::filesystem::path();
}

}  // namespace saccade
