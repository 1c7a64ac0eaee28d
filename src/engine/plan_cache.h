#pragma once

#include <filesystem>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

namespace saccade::engine {

// Keeps what was chosen for each layer, one file each, so that models and processes share them.
// Safe on any thread.
class PlanCache {
 public:
  // `versions` names all that a plan depends on besides its key. A file from others is stale.
  PlanCache(std::filesystem::path folder, std::string versions);

  // Nothing when the plan is missing, stale or damaged.
  std::optional<std::string> load(std::string_view key) const;

  // A folder that cannot be written costs one warning, and the next start its time.
  void store(std::string_view key, std::string_view plan) const;

 private:
  std::filesystem::path path_of(std::string_view key) const;
  std::string header(std::string_view key, std::string_view plan) const;

  std::filesystem::path folder_;
  std::string versions_;
  mutable std::once_flag warned_;
};

}  // namespace saccade::engine
