#pragma once

#include <functional>
#include <list>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "sink/resume/archive.h"
#include "sink/resume/origins.h"

namespace saccade::sink {

// For --resume: matches this run's sources with those in its sinks' files.
class Resumption {
 public:
  using Names = std::set<std::string>;

  // What a source would be analysed with now, or null when that is not known.
  using ModelLookup = std::function<const ModelInfo*(const std::string& source)>;

  // Changes no file. Throws UsageError when these sinks cannot be resumed, or when their results
  // would not match this run's. An empty hash in `run` is not known, and matches any.
  Resumption(std::span<const SinkOptions> sinks, const RunInfo& run, const Origins& origins,
             const ModelLookup& model_of = {});

  // The sources that need not run, by this run's names for them.
  const Names& finished() const { return finished_; }

  // Removes the records of the sources that will run again, and unlocks the files. Returns the
  // sources whose records stay because `can_run` says that they would give no new ones.
  Names remove_unfinished(const std::function<bool(const std::string& source)>& can_run);

 private:
  // A source of an earlier run, over all the files.
  struct Earlier {
    std::vector<const OutputScan::Group*> ends;
    std::size_t finished_in = 0;
    bool has_results = false;
    std::string name_now;  // Empty when this run does not have it.
  };

  void open_archives(std::span<const SinkOptions> sinks, const RunInfo& run,
                     const Settings& settings);
  void match(const Origins& origins);
  void check_unchanged(const Earlier& earlier, const Origin& now, const ModelInfo* model) const;
  bool may_run_under_another_name(const std::string& name, const Earlier& earlier) const;

  std::list<Archive> archives_;
  std::vector<std::filesystem::path> missing_;
  std::map<std::string, Earlier> earlier_;  // By its name in the files.
  Names new_paths_;                         // Of the sources that match no earlier one.
  Names finished_;
};

}  // namespace saccade::sink
