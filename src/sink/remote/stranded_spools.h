#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/threads/task_thread.h"
#include "sink/options.h"

namespace saccade::sink {

// A spool with records in it, which no process has open and which is none of the config's sinks'.
struct StrandedSpool {
  std::filesystem::path folder;
  std::int64_t records = 0;  // 0 when they cannot be read.
  std::uint64_t bytes = 0;   // On disk.
  std::filesystem::file_time_type changed;

  // With what to do about it.
  std::string describe() const;
};

// It reads again only those that have changed since they were `known`, and writes nothing.
std::vector<StrandedSpool> find_stranded_spools(std::span<const SinkOptions> sinks,
                                                const std::filesystem::path& state_folder,
                                                std::span<const StrandedSpool> known = {});

void warn_of_stranded_spools(std::span<const SinkOptions> sinks,
                             const std::filesystem::path& state_folder);

// For the metrics, which a hung disk must not stop. Safe on any thread.
class StrandedSpoolWatch {
 public:
  // What it found last, if the disk takes more than a moment.
  std::vector<StrandedSpool> look(const std::vector<SinkOptions>& sinks,
                                  const std::filesystem::path& state_folder);

 private:
  std::mutex mutex_;
  std::vector<StrandedSpool> latest_;
  std::shared_ptr<std::vector<StrandedSpool>> coming_;  // The worker's, until it is idle.
  std::optional<TaskThread> worker_;
};

}  // namespace saccade::sink
