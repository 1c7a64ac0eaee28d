#pragma once

#include <filesystem>
#include <string>

#include "sink/output_file.h"
#include "sink/records.h"
#include "sink/sink.h"

namespace saccade::sink {

// JSON Lines, to a file or standard output.
class RecordSink : public Sink {
 public:
  // Writes the `run` record. An empty path is standard output.
  RecordSink(const std::filesystem::path& path, RunInfo run);

  void write(const FrameResult& result) override;
  void change(const SourceChange& change) override;
  void change_model(const Model& model) override;
  void end(const SourceEnd& end) override;
  void flush() override;
  void close() override;

 private:
  OutputFile file_;
  RecordFormat format_;
  std::string pending_;
};

}  // namespace saccade::sink
