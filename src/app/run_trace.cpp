#include "app/run_trace.h"

#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "sink/trace.h"

namespace saccade::app {

TraceFile::TraceFile(std::filesystem::path path) : path_(std::move(path)) {
  try {
    file_.emplace(path_);
  } catch (const Error& error) {
    log::error("{}", error.what());
  }
}

bool TraceFile::write(const Timeline& timeline) {
  if (!file_) {
    return false;
  }
  sink::OutputFile& file = *file_;
  try {
    sink::write_trace(timeline, [&](std::string_view piece) { file.write(piece); });
    file.close();
  } catch (const Error& error) {
    log::error("{}", error.what());
    return false;
  }
  if (timeline.dropped > 0) {
    log::warning("the trace holds the first {} spans, and leaves out {} later ones",
                 sink::trace_span_limit, timeline.dropped);
  }
  log::info("trace: {}; open it at ui.perfetto.dev", path_.string());
  return true;
}

}  // namespace saccade::app
