#include "sink/progress_file.h"

#include "base/json.h"

namespace saccade::sink {

namespace fs = std::filesystem;

bool tells_progress(const SinkOptions& options) {
  const RecordTypes types = options.record_types();
  return !options.is_csv() && types.run && types.frame && types.source;
}

fs::path progress_path(const fs::path& output) {
  const fs::path file = resolved_path(output);
  return file.parent_path() / ("." + file.filename().string() + ".progress");
}

void remove_progress_file(const fs::path& output) {
  std::error_code absent;
  if (!output.empty()) {
    fs::remove(progress_path(output), absent);
  }
}

ProgressFile::ProgressFile(const fs::path& output, const RunInfo& run, const Origins* origins)
    : path_(progress_path(output)), origins_(origins) {
  RecordFormat(run).append_run(opening_);
  add_members(opening_, run_members(origins));
}

void ProgressFile::open(bool resume) {
  file_.emplace(path_, OutputMode{.append = resume});
  if (file_->size() == 0) {
    file_->write(opening_);
  }
}

void ProgressFile::count(const Record& record) {
  if (record.source != nullptr) {
    counts_[record.source->id] += record.count;
  }
}

void ProgressFile::end(const SourceEnd& end) {
  pending_ += R"({"type":"source","source":)";
  append_string(pending_, end.source->name);
  pending_ += R"(,"state":)";
  append_string(pending_, to_string(end.state));
  pending_ += R"(,"records":)";
  append_integer(pending_, counts_[end.source->id]);
  append_extra_model(pending_, end.source->model.get());
  pending_ += source_members(origins_, end.source->name) + "}\n";
  counts_.erase(end.source->id);
}

void ProgressFile::flush() {
  file_->write(pending_);
  pending_.clear();
}

}  // namespace saccade::sink
