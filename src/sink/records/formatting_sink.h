#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "sink/options.h"
#include "sink/records/frame_records.h"
#include "sink/records/records.h"
#include "sink/resume/origins.h"
#include "sink/sink.h"

namespace saccade::sink {

enum class RecordType { run, frame, event, source, model };

std::string_view to_string(RecordType type);

struct Record {
  RecordType type = RecordType::frame;
  const Source* source = nullptr;  // Null for `run` and `model`.
  std::string_view text;           // With its line end.
  std::int64_t count = 1;          // In CSV, a frame is a row for each detection.
};

// Adds members, each after a comma, to the record that the text ends in.
void add_members(std::string& text, std::string_view members);

// Picks the records that a sink takes, in its format, and has no others formatted.
class FormattingSink : public Sink {
 public:
  void write(const FrameResult& result) final;
  void write_records(const FrameResult& result, FrameRecords& records) override;
  void change(const SourceChange& change) override;
  void end(const SourceEnd& end) override;
  void change_model(const ModelInfo& model) override;

 protected:
  // The `run` record says whether it is a daemon's. With origins, it has the run's settings, and
  // each source's last record has that source's origin.
  FormattingSink(const SinkOptions& options, const RunInfo& run, bool daemon,
                 std::shared_ptr<const Origins> origins);

  // The token is null unless the record is of a source that can wait.
  virtual void take(const Record& record, const InFlightToken& token) = 0;

  // What an output starts with: the `run` record with today's model, the CSV header, or nothing.
  const std::string& opening() const { return opening_; }

 private:
  void describe_run();
  void pass_on(const Record& record, const InFlightToken& token);
  void pass_events_on(const Source& source, const std::vector<std::string>& events,
                      const InFlightToken& token);

  bool csv_;
  RecordTypes types_;
  RecordFormat format_;
  RunInfo run_;
  std::string run_members_;
  std::shared_ptr<const Origins> origins_;
  std::string opening_;
  bool warned_ = false;  // Of attributes or speeds that its columns leave out.
};

}  // namespace saccade::sink
