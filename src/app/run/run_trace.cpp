#include "app/run/run_trace.h"

#include "base/error.h"
#include "base/log.h"
#include "sink/records/output_file.h"
#include "sink/trace.h"

namespace saccade::app {

bool write_trace_file(const std::filesystem::path& path, const Timeline& timeline) {
  try {
    sink::OutputFile file(path);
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
  log::info("trace: {}; open it at ui.perfetto.dev", path.string());
  return true;
}

}  // namespace saccade::app
