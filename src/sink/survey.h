#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "sink/descriptor.h"

namespace saccade::sink {

// What an earlier run left in one file, read as a stream. Lines are grouped by their source's name
// as the file spells it, which two sources can share when their names are not UTF-8.
class Survey {
 public:
  enum class Format { json_lines, csv };

  struct Group {
    std::int64_t lines = 0;
    std::int64_t frames = 0;  // `frame` records.
    std::uint64_t start = 0;  // Of its first line.
    std::uint64_t end = 0;    // Of its last.
    // The rest is what its `source` records say.
    std::set<std::string> done;
    std::int64_t claimed = 0;  // Their `frames`, or in a progress file their `records`.
    bool failed = false;
    std::string model_name;  // These two are empty for the run's model.
    std::string model_sha256;
  };

  using Groups = std::map<std::string, Group, std::less<>>;
  using Classifiers = std::set<std::pair<std::string, std::string>>;

  // Throws UsageError when the file is in use, is not ours, is damaged, is of another model or has
  // cameras' records.
  Survey(const std::filesystem::path& path, Format format, std::string model_sha256);

  static std::string spelling(Format format, std::string_view name);

  const Groups& groups() const { return groups_; }
  // As its `run` records give them: names and hashes.
  const Classifiers& classifiers() const { return classifiers_; }
  bool is_empty() const { return whole_size_ == 0; }
  bool starts_with_run() const { return starts_with_run_; }

  // Removes the other groups, and a part of a line at the end. A kill leaves the file as it was
  // before or as it is after. Throws Error.
  void keep_only(const std::set<std::string, std::less<>>& spellings) const;

  [[noreturn]] void refuse(std::string_view cause) const;

 private:
  using Visit = std::function<void(std::string_view line, std::uint64_t offset)>;

  std::string read_lines(const Visit& visit) const;
  std::string_view spelling_in(std::string_view line, std::uint64_t offset) const;
  void note_line(std::string_view line, std::uint64_t offset);
  void note_record(std::string_view line, Group* group);
  void check_start(std::string_view start) const;
  void rewrite(const std::set<std::string, std::less<>>& spellings) const;
  [[noreturn]] void refuse_line() const;

  std::filesystem::path path_;
  Format format_;
  std::string model_sha256_;
  Descriptor file_;
  Groups groups_;
  Classifiers classifiers_;
  std::int64_t line_number_ = 0;
  std::uint64_t whole_size_ = 0;
  std::uint64_t end_of_shared_ = 0;  // Of the last line that is no source's.
  bool starts_with_run_ = false;
};

}  // namespace saccade::sink
