#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "pipeline/options.h"

namespace saccade::pipeline {

// What `--annotate` names: one source's MP4 file, or a folder with NAME.annotated.mp4 for each.
class AnnotationTarget {
 public:
  // An empty path is no annotation. Throws UsageError for another container than MP4.
  explicit AnnotationTarget(std::filesystem::path path);

  // Whether a file found in a source folder is a video that an earlier run wrote here. Only the
  // name can tell that, so any other file counts as the user's own, and is guarded.
  bool wrote(const std::filesystem::path& file) const;

  // A different file for each source, or none without annotation. Throws UsageError when one file
  // would have to hold several sources.
  std::vector<std::string> files_for(std::span<const SourceOptions> sources) const;

 private:
  std::filesystem::path path_;
  bool is_file_ = false;
};

}  // namespace saccade::pipeline
