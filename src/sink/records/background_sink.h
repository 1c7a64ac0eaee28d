#pragma once

#include <memory>

#include "base/threads/task_thread.h"
#include "sink/records/backlog.h"
#include "sink/records/formatting_sink.h"

namespace saccade::sink {

// A file or standard output, for a daemon. It writes on a thread of its own, adds to an existing
// file, and outlasts every fault but the closing of standard output.
class BackgroundSink : public FormattingSink {
 public:
  // A file that cannot be opened is tried again while its records wait. With `must_open` that is an
  // Error instead.
  BackgroundSink(const SinkOptions& options, const RunInfo& run,
                 std::size_t backlog_bytes = Backlog::default_bytes, bool must_open = false);
  ~BackgroundSink() override;

  void change_model(const ModelInfo& model) override;
  void flush() override;

  // Throws if results of files were left unwritten, or a fault kept every record out.
  void close() override;

  std::optional<SinkStatus> status() const override;

 private:
  class Writer;

  void take(const Record& record, const InFlightToken& token) override;
  void wait_while_it_writes();

  std::shared_ptr<Writer> writer_;
  TaskThread thread_{std::chrono::milliseconds(50)};
};

}  // namespace saccade::sink
