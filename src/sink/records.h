#pragma once

#include <string>
#include <vector>

#include "sink/sink.h"

namespace saccade::sink {

// Rises only when a reader of the earlier format would misread a record.
constexpr int format_version = 1;

struct RunInfo {
  std::string id;
  std::string model_name;
  std::string model_sha256;
  std::vector<std::string> labels;
};

// A random UUID.
std::string make_run_id();

// Appends the records of docs/output.md, each as one line.
class RecordFormat {
 public:
  explicit RecordFormat(RunInfo run);

  void append_run(std::string& out) const;
  void append_frame(std::string& out, const FrameResult& result) const;
  void append_end(std::string& out, const SourceEnd& end) const;

 private:
  void append_detection(std::string& out, const Detection& detection) const;

  RunInfo run_;
  std::vector<std::string> openings_;  // For each class, a detection up to its score.
};

}  // namespace saccade::sink
