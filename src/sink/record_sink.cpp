#include "sink/record_sink.h"

#include <utility>

#include "base/log.h"

namespace saccade::sink {
namespace {

constexpr std::size_t pending_limit = std::size_t{1} << 16;

SinkOptions every_record_to(const std::filesystem::path& path) {
  using Type = SinkOptions::Type;
  return {.type = path.empty() ? Type::standard_output : Type::file,
          .path = path,
          .format = SinkOptions::Format::json_lines};
}

bool can_be_resumed(const SinkOptions& options) {
  std::error_code absent;
  const std::filesystem::file_status status = std::filesystem::status(options.path, absent);
  return !options.path.empty() && !options.rotation.enabled() &&
         (is_regular_file(status) || status.type() == std::filesystem::file_type::not_found);
}

}  // namespace

RecordSink::RecordSink(const std::filesystem::path& path, const RunInfo& run)
    : RecordSink(every_record_to(path), run, false) {}

RecordSink::RecordSink(const SinkOptions& options, const RunInfo& run, bool resume)
    : FormattingSink(options, run),
      name_(sink_name(options)),
      file_(options, resume ? RecordFile::Start::resume : RecordFile::Start::replace, opening()) {
  // First, so that a kill cannot leave an earlier run's progress beside this run's output.
  open_progress_file(options, run, resume);
  RecordSink::flush();
}

void RecordSink::write(const FrameResult& result) {
  FormattingSink::write(result);
  if (pending_.size() >= pending_limit) {
    flush();
  }
}

// Writes nothing yet: once a source is `done` on the disk, --resume will not run it again, so the
// other sinks must first have had its end.
void RecordSink::end(const SourceEnd& end) {
  FormattingSink::end(end);
  if (progress_) {
    progress_->end(end);
  }
}

void RecordSink::flush() {
  std::string_view lines = pending_;
  file_.write_from(lines);
  pending_.clear();
  delivered_ += std::exchange(pending_count_, 0);
  if (progress_) {
    progress_->flush();
  }
}

void RecordSink::close() {
  flush();
  file_.close();
}

std::optional<SinkStatus> RecordSink::status() const {
  return SinkStatus{.name = name_, .delivered = delivered_};
}

void RecordSink::take(const Record& record, const Hold& /*hold*/) {
  pending_ += record.text;
  pending_count_ += record.count;
  if (progress_) {
    progress_->count(record);
  }
}

void RecordSink::open_progress_file(const SinkOptions& options, const RunInfo& run, bool resume) {
  if (tells_progress(options) || !can_be_resumed(options)) {
    remove_progress_file(options.path);
    return;
  }
  try {
    progress_.emplace(options.path, run, resume);
  } catch (const Error& error) {
    if (resume) {
      throw;
    }
    file_.open();
    log::warning("{}; --resume will not work for {}", error.what(), options.path.string());
  }
}

}  // namespace saccade::sink
