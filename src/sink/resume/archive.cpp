#include "sink/resume/archive.h"

#include <fmt/core.h>

#include <algorithm>

#include "sink/resume/progress_file.h"

namespace saccade::sink {

using Format = OutputScan::Format;

Archive::Archive(const SinkOptions& options, const RunInfo& run, const Settings& settings)
    : path_(options.path),
      records_(path_, options.is_csv() ? Format::csv : Format::json_lines, run.model_sha256) {
  const std::filesystem::path progress = progress_path(path_);
  std::error_code absent;
  const bool has_progress = std::filesystem::exists(progress, absent);
  if (tells_progress(options)) {
    if (has_progress || (!records_.is_empty() && !records_.starts_with_run())) {
      refuse("it was not written with the types of record that this sink takes");
    }
  } else if (has_progress) {
    progress_.emplace(progress, Format::json_lines, run.model_sha256);
  } else if (!records_.groups().empty()) {
    refuse(fmt::format("{}, which says what is finished, is missing", progress.string()));
  }
  check_classifiers(run.classifiers);
  const Settings now = with_record_types(settings, options);
  if (const auto change = describe_change(ends().settings().value_or(now), now)) {
    refuse(*change +
           ", which changes results; set it back, or start again with --overwrite in place of "
           "--resume");
  }
  list_sources();
}

void Archive::keep_only(const std::set<std::string>& sources) const {
  if (progress_) {
    progress_->keep_only(sources);
  }
  records_.keep_only(sources);
}

// Counting finds what a loss of power or an editor took from the middle.
void Archive::list_sources() {
  std::map<std::string_view, std::int64_t> counts;
  for (const auto& [spelling, group] : records_.groups()) {
    sources_[group.name].has_results = group.lines > group.ends;
    counts[group.name] = progress_ ? group.lines : group.frames;
  }
  for (const auto& [spelling, group] : ends().groups()) {
    if (group.ends > 0) {
      Entry& entry = sources_[group.name];
      entry.end = &group;
      entry.finished = !group.failed && group.claimed == counts[group.name];
    }
  }
}

void Archive::check_classifiers(const Tags& now) const {
  for (const auto& earlier : ends().classifiers()) {
    const auto is_same = [&](const auto& classifier) {
      return classifier.first == earlier.first &&
             (classifier.second.empty() || classifier.second == earlier.second);
    };
    if (std::ranges::none_of(now, is_same)) {
      refuse(fmt::format(
          "it was written with the classifier {}, which is gone or has another file now; use that "
          "one, or another output",
          earlier.first));
    }
  }
}

}  // namespace saccade::sink
