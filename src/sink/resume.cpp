#include "sink/resume.h"

#include "base/error.h"

namespace saccade::sink {

// PLACEHOLDER
std::set<std::string> prepare_resume(std::span<const SinkOptions>, const std::string&) {
  throw UsageError("this version cannot resume a run");
}

}  // namespace saccade::sink
