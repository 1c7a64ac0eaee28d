#include "sink/progress_file.h"

#include "sink/json.h"

namespace saccade::sink {

namespace fs = std::filesystem;

bool tells_progress(const SinkOptions& options) {
  const RecordTypes types = options.record_types();
  return !options.is_csv() && types.run && types.frame && types.source;
}

fs::path progress_path(const fs::path& output) {
  std::error_code fault;
  const fs::path resolved = fs::weakly_canonical(output, fault);
  const fs::path& file = fault ? output : resolved;
  return file.parent_path() / ("." + file.filename().string() + ".progress");
}

void remove_progress_file(const fs::path& output) {
  std::error_code absent;
  if (!output.empty()) {
    fs::remove(progress_path(output), absent);
  }
}

ProgressFile::ProgressFile(const fs::path& output, const RunInfo& run, bool resume)
    : file_(progress_path(output), {.append = resume}) {
  if (file_.size() == 0) {
    RecordFormat(run).append_run(pending_);
    flush();
  }
}

void ProgressFile::count(const Record& record) {
  if (record.source != nullptr) {
    counts_[record.source->id] += record.count;
  }
}

void ProgressFile::end(const SourceEnd& end) {
  if (end.state == SourceState::done) {
    pending_ += R"({"type":"source","source":)";
    append_string(pending_, end.source->name);
    append_exact_name(pending_, end.source->name);
    pending_ += R"(,"state":"done","records":)";
    append_integer(pending_, counts_[end.source->id]);
    append_extra_model(pending_, end.source->model.get());
    pending_ += "}\n";
  }
  counts_.erase(end.source->id);
}

void ProgressFile::flush() {
  file_.write(pending_);
  pending_.clear();
}

}  // namespace saccade::sink
