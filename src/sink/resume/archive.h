#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "sink/options.h"
#include "sink/records/records.h"
#include "sink/resume/output_scan.h"

namespace saccade::sink {

// One sink's file as --resume finds it, with its progress file if it has one. It keeps both locked.
class Archive {
 public:
  struct Entry {
    const OutputScan::Group* end =
        nullptr;  // What its last record says. Null when it was cut short.
    bool finished = false;
    bool has_results = false;  // Frames, rows or events.
  };

  // Throws UsageError when the file cannot be resumed, or was written with another model, other
  // classifiers or other settings.
  Archive(const SinkOptions& options, const RunInfo& run, const Settings& settings);

  const std::filesystem::path& path() const { return path_; }
  const std::map<std::string, Entry>& sources() const { return sources_; }

  void keep_only(const std::set<std::string>& sources) const;

  [[noreturn]] void refuse(std::string_view cause) const { records_.refuse(cause); }

 private:
  const OutputScan& ends() const { return progress_ ? *progress_ : records_; }
  void list_sources();
  void check_classifiers(const Tags& now) const;

  std::filesystem::path path_;
  OutputScan records_;
  std::optional<OutputScan> progress_;
  std::map<std::string, Entry> sources_;
};

}  // namespace saccade::sink
