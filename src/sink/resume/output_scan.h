#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "sink/records/record_lines.h"
#include "sink/resume/origins.h"

namespace saccade::sink {

// What an earlier run left in one file, read as a stream. Lines are grouped by their source's name
// as the file spells it.
class OutputScan {
 public:
  enum class Format { json_lines, csv };

  struct Group {
    std::string name;
    std::int64_t lines = 0;
    std::int64_t frames = 0;  // `frame` records.
    std::uint64_t start = 0;  // Of its first line.
    std::uint64_t end = 0;    // Of its last.
    // The rest is what its `source` records say.
    std::int64_t ends = 0;
    std::int64_t claimed = 0;  // Their `frames`, or in a progress file their `records`.
    bool failed = false;
    std::string model_name;  // These two are empty for the run's model.
    std::string model_sha256;
    Origin origin;
  };

  using Groups = std::map<std::string, Group, std::less<>>;
  using Classifiers = std::set<std::pair<std::string, std::string>>;

  // Throws UsageError when the file is in use, is not ours, is damaged, is of another model or is
  // a daemon's. An empty hash matches any model.
  OutputScan(const std::filesystem::path& path, Format format, std::string model_sha256);

  const Groups& groups() const { return groups_; }
  // As its `run` records give them: names and hashes.
  const Classifiers& classifiers() const { return classifiers_; }
  const std::optional<Settings>& settings() const { return settings_; }
  bool is_empty() const { return whole_size_ == 0; }
  bool starts_with_run() const { return starts_with_run_; }

  // Removes the other sources, and a part of a line at the end. A kill leaves the file as it was
  // before or as it is after. Throws Error.
  void keep_only(const std::set<std::string>& names) const;

  [[noreturn]] void refuse(std::string_view cause) const;

 private:
  std::string visit_lines(const LineVisitor& visit) const;
  std::string_view spelling_in(std::string_view line, std::uint64_t offset) const;
  void note_line(std::string_view line, std::uint64_t offset);
  void note_record(std::string_view line, Group* group);
  void note_end(std::string_view line, Group& group);
  void note_run(std::string_view line);
  void check_start(std::string_view start) const;
  void rewrite(const std::set<std::string, std::less<>>& spellings) const;
  [[noreturn]] void refuse_line() const;

  std::filesystem::path path_;
  Format format_;
  std::string model_sha256_;
  Descriptor file_;
  Groups groups_;
  Classifiers classifiers_;
  std::optional<Settings> settings_;
  std::shared_ptr<const Settings> last_settings_;  // Most sources share theirs with the one before.
  std::int64_t line_number_ = 0;
  std::uint64_t whole_size_ = 0;
  std::uint64_t end_of_shared_ = 0;  // Of the last line that is no source's.
  bool starts_with_run_ = false;
};

}  // namespace saccade::sink
