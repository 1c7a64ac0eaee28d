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
  if (pending_.size() >= pending_limit) {
    flush();
  }
}

void RecordSink::end(const SourceEnd& end) {
  format_.append_end(pending_, end);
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
