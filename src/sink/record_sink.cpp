#include "sink/record_sink.h"

#include <utility>

namespace saccade::sink {
namespace {

constexpr std::size_t pending_limit = std::size_t{1} << 16;

}  // namespace

RecordSink::RecordSink(const std::filesystem::path& path, RunInfo run)
    : file_(path), format_(std::move(run)) {
  std::string first;
  format_.append_run(first);
  file_.write(first);
}

void RecordSink::write(const FrameResult& result) {
  format_.append_frame(pending_, result);
  for (const track::Event& event : result.events) {
    RecordFormat::append_event(pending_, *result.source, event);
  }
  if (pending_.size() >= pending_limit) {
    flush();
  }
}

void RecordSink::change(const SourceChange& change) {
  for (const track::Event& event : change.events) {
    RecordFormat::append_event(pending_, *change.source, event);
  }
  RecordFormat::append_change(pending_, change);
}

void RecordSink::change_model(const Model& model) {
  RecordFormat::append_model(pending_, model);
}

void RecordSink::end(const SourceEnd& end) {
  for (const track::Event& event : end.events) {
    RecordFormat::append_event(pending_, *end.source, event);
  }
  RecordFormat::append_end(pending_, end);
  if (pending_.size() >= pending_limit) {
    flush();
  }
}

void RecordSink::flush() {
  file_.write(pending_);
  pending_.clear();
}

void RecordSink::close() {
  flush();
  file_.close();
}

}  // namespace saccade::sink
