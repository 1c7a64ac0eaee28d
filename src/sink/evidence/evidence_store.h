#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace saccade::sink {

// The files with our own names that were written longer ago than that. A store may be in use.
void delete_old_evidence(const std::filesystem::path& folder, std::chrono::seconds age);

// The evidence folder, kept within a budget and short of filling its disk. It counts and deletes
// only files with our own names, whichever run made them. One thread at a time may use it.
class EvidenceStore {
 public:
  using Writer = std::function<void(const std::filesystem::path&)>;

  using Gauge = std::function<std::filesystem::space_info(const std::filesystem::path&)>;

  // Reads nothing yet. The gauge stands in for the disk's own figures.
  EvidenceStore(std::filesystem::path folder, std::uint64_t budget, Gauge gauge = {});

  // Counts what is there, and clears away what a killed run left half written.
  void survey();

  // The file appears whole or not at all, after the oldest have made room for it. The path is from
  // evidence_path(). Both throw Error.
  void save(const std::string& path, std::string_view bytes);
  void save(const std::string& path, std::uint64_t expected_bytes, const Writer& write);

  // Safe on any thread.
  std::uint64_t stored_bytes() const { return stored_; }

 private:
  struct Entry {
    std::filesystem::file_time_type written;
    std::string path;
    std::uint64_t bytes = 0;

    friend auto operator<=>(const Entry&, const Entry&) = default;
  };

  std::uint64_t survey_file(const std::filesystem::directory_entry& file, const std::string& path);
  void make_room(std::uint64_t bytes);
  void keep_reserve(std::uint64_t bytes);
  bool shrink_to(std::uint64_t bytes);
  bool delete_oldest();

  std::filesystem::path folder_;
  std::uint64_t budget_;
  Gauge gauge_;
  std::atomic<std::uint64_t> stored_ = 0;
  std::vector<Entry> oldest_;  // A bounded number from the last survey, the very oldest last.
  std::chrono::steady_clock::time_point survey_good_until_;
  bool surveyed_ = false;
  bool budget_reached_ = false;
  bool reserve_reached_ = false;
};

}  // namespace saccade::sink
