#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "sink/records/formatting_sink.h"
#include "sink/records/record_file.h"
#include "sink/resume/progress_file.h"

namespace saccade::sink {

// A file or standard output, for a run of files: it waits for a slow reader, and a fault ends it.
// An earlier run's results stay until a source has opened, and records wait in memory until then.
class RecordSink : public FormattingSink {
 public:
  // Every record as JSON Lines. An empty path is standard output.
  RecordSink(const std::filesystem::path& path, const RunInfo& run);

  RecordSink(const SinkOptions& options, const RunInfo& run, bool resume,
             const std::shared_ptr<const Origins>& origins = nullptr);

  void write_records(const FrameResult& result, FrameRecords& records) override;
  void end(const SourceEnd& end) override;
  void flush() override;
  void close() override;
  std::optional<SinkStatus> status() const override;

 private:
  void take(const Record& record, const InFlightToken& token) override;
  bool takes(const Source& source) const;
  void begin();

  std::string name_;
  std::filesystem::path path_;
  bool resumes_;
  std::shared_ptr<const Origins> origins_;
  bool has_begun_ = false;
  RecordFile file_;
  std::optional<ProgressFile> progress_;
  std::string pending_;
  std::int64_t pending_count_ = 0;
  std::atomic<std::int64_t> delivered_ = 0;
};

}  // namespace saccade::sink
