#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "pipeline/options.h"
#include "sink/records/stamped_files.h"

namespace saccade::pipeline {

using sink::annotated_suffix;

// What `--annotate` names: one source's MP4 file, or a folder with NAME.annotated.mp4 for each.
class AnnotationTarget {
 public:
  // An empty path is no annotation. Throws UsageError for a URL, or another format than MP4.
  explicit AnnotationTarget(std::filesystem::path path);

  // A different file for each source, or none without annotation. Throws UsageError when one file
  // would have to hold several sources, or is a pipe. To resume, a source keeps the file that
  // remember() gave it, and takes no other source's.
  std::vector<std::string> files_for(std::span<const SourceOptions> sources,
                                     bool resume = false) const;

  // Notes in the folder which file is whose, given by the source's name. A fault is only logged.
  void remember(const std::map<std::string, std::string>& files) const;

 private:
  std::filesystem::path path_;
  bool is_file_ = false;
};

}  // namespace saccade::pipeline
