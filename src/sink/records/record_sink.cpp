#include "sink/records/record_sink.h"

#include <utility>

#include "base/log.h"

namespace saccade::sink {
namespace {

constexpr std::size_t pending_limit = std::size_t{1} << 16;

SinkOptions every_record_to(const std::filesystem::path& path) {
  return {.type = path.empty() ? "stdout" : "file",
          .path = path,
          .format = SinkOptions::Format::json_lines};
}

// One that rotates cannot be resumed, but without a `run` record only its progress file tells it
// from a daemon's.
bool needs_progress_file(const SinkOptions& options) {
  std::error_code absent;
  if (tells_progress(options) || !std::filesystem::is_regular_file(options.path, absent)) {
    return false;
  }
  return !options.rotation.enabled() || options.is_csv() || !options.record_types().run;
}

}  // namespace

RecordSink::RecordSink(const std::filesystem::path& path, const RunInfo& run)
    : RecordSink(every_record_to(path), run, false) {}

RecordSink::RecordSink(const SinkOptions& options, const RunInfo& run, bool resume,
                       const std::shared_ptr<const Origins>& origins)
    : FormattingSink(options, run, false, origins),
      name_(sink_name(options)),
      path_(options.path),
      resumes_(resume),
      origins_(origins),
      file_(options, resume ? RecordFile::Start::resume : RecordFile::Start::replace, opening()) {
  file_.open();
  if (needs_progress_file(options)) {
    progress_.emplace(options, run, origins.get());
  }
  if (resume || !file_.has_earlier_results()) {
    begin();
    RecordSink::flush();
  }
}

void RecordSink::write_records(const FrameResult& result, FrameRecords& records) {
  if (!takes(*result.source)) {
    return;
  }
  begin();
  FormattingSink::write_records(result, records);
  if (pending_.size() >= pending_limit) {
    flush();
  }
}

// Writes nothing yet: once a source is `done` on the disk, --resume will not run it again, so the
// other sinks must first have had its end.
void RecordSink::end(const SourceEnd& end) {
  if (!takes(*end.source)) {
    return;
  }
  if (end.state == SourceState::done) {
    begin();
  }
  FormattingSink::end(end);
  if (progress_) {
    progress_->end(end);
  }
}

void RecordSink::flush() {
  if (!has_begun_) {
    return;
  }
  std::string_view lines = pending_;
  file_.write_from(lines);
  pending_.clear();
  delivered_ += std::exchange(pending_count_, 0);
  if (progress_) {
    progress_->flush();
  }
}

void RecordSink::close() {
  if (!has_begun_) {
    log::warning("{} is left as it was, since no source has opened", path_.string());
  }
  flush();
  file_.close();
  std::error_code absent;
  const std::uintmax_t size = std::filesystem::file_size(path_, absent);
  if (has_begun_ && progress_ && !absent) {
    progress_->close(size);
  }
}

std::optional<SinkStatus> RecordSink::status() const {
  return SinkStatus{.name = name_, .delivered = delivered_};
}

void RecordSink::take(const Record& record, const InFlightToken& /*hold*/) {
  pending_ += record.text;
  pending_count_ += record.count;
  if (progress_) {
    progress_->count(record);
  }
}

bool RecordSink::takes(const Source& source) const {
  return !origins_ || !origins_->kept.contains(source.name);
}

// In this order, a kill cannot leave an earlier run's progress beside this run's records.
void RecordSink::begin() {
  if (std::exchange(has_begun_, true)) {
    return;
  }
  if (!resumes_) {
    file_.clear();
  }
  if (!progress_) {
    remove_progress_file(path_);
    return;
  }
  try {
    progress_->open(resumes_);
  } catch (const Error& error) {
    if (resumes_) {
      throw;
    }
    progress_.reset();
    log::warning("{}; --resume will not work for {}", error.what(), path_.string());
  }
}

}  // namespace saccade::sink
