#pragma once

#include <span>
#include <string>
#include <vector>

#include "sink/sink.h"

namespace saccade::sink {

// Rises only when a reader of the earlier format would misread a record.
constexpr int format_version = 1;

constexpr int pts_decimals = 6;

struct RunInfo {
  std::string id;
  std::string model_name;
  std::string model_sha256;
  std::vector<std::string> labels;
  Tags classifiers;         // The name of each, and the sha256 of its file.
  bool has_speeds = false;  // Whether a source of the config has a `ground`.
};

// A random UUID.
std::string make_run_id();

// Adds the member `source_hex` for a name that is not UTF-8, which `source` cannot give exactly.
void append_exact_name(std::string& out, std::string_view name);

// Adds the member `model` for another network than the run's. The model may be null.
void append_extra_model(std::string& out, const ModelInfo* model);

// Appends the records of docs/reference/output.md, each as one line. Safe on any thread.
class RecordFormat {
 public:
  explicit RecordFormat(RunInfo run);

  void append_run(std::string& out) const;

  // Each of these three is one record: the events that come with it are left to append_event().
  void append_frame(std::string& out, const FrameResult& result) const;
  static void append_change(std::string& out, const SourceChange& change);
  static void append_end(std::string& out, const SourceEnd& end);

  static void append_event(std::string& out, const Source& source, const result::Event& event);
  static void append_model(std::string& out, const ModelInfo& model);

  // The labels that the result's classes refer to.
  const std::vector<std::string>& labels_of(const FrameResult& result) const {
    return result.model ? result.model->labels : run_.labels;
  }

 private:
  RunInfo run_;
};

}  // namespace saccade::sink
