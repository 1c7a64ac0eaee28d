#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sink/records/frame_records.h"
#include "sink/sink.h"

namespace saccade::sink {

// A run's sinks. One that fails is logged and dropped, and the others carry on; nothing here
// throws. One thread at a time may use it, but format() is safe on any.
class Outputs {
 public:
  // A sink that cannot be made counts as one that failed.
  void add(const std::function<std::unique_ptr<Sink>()>& make);

  void add(std::shared_ptr<Sink> sink);

  // For a sink that could not be made.
  void count_failure(const std::exception& error);

  // From now on files end as `failed`, because an output that --resume cannot check is missing.
  void fail_files(std::string cause);

  // Closes it, unless it has failed.
  void remove(const Sink& sink);
  bool has(const Sink& sink) const;

  void name_evidence(const Source& source, result::Event& event, const Frame* frame);

  // Formats the frame in the forms that the sinks took last time. Call it before taking the lock
  // under which write() is called, so that threads format side by side.
  FrameRecords format(const FrameResult& result) const { return FrameRecords(result, forms_); }
  void write(FrameRecords records);

  void change(const SourceChange& change);
  void change_model(const ModelInfo& model);

  // Both of the next two, with no wait between.
  void end(SourceEnd end);
  void end_media(const SourceEnd& end);
  // Turns a file's `done` into `failed` when a sink has lost some of it.
  void end_records(SourceEnd& end);

  void flush();
  void close();

  bool needs_pictures() const;
  bool needs_packets() const;
  // False once sinks have failed, and none is left that keeps results.
  bool any_alive() const;
  int failures() const { return failures_; }

 private:
  template <typename Call>
  void for_each(const Call& call);

  void take_losses(Sink::Turn turn, SourceEnd& end);

  std::vector<std::shared_ptr<Sink>> sinks_;
  std::optional<std::string> files_fault_;
  int failures_ = 0;
  bool lost_a_keeper_ = false;
  std::atomic<FrameRecords::Forms> forms_;
};

}  // namespace saccade::sink
