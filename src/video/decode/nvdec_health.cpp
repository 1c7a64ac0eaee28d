#include "video/decode/nvdec_health.h"

#include <mutex>

#include "base/log.h"
#include "video/camera/camera_timing.h"

namespace saccade::video {
namespace {

std::mutex mutex;
Hourly warning;
std::int64_t failures = 0;

}  // namespace

void report_nvdec_failure(const std::string& cause) {
  const std::lock_guard lock(mutex);
  ++failures;
  if (warning.is_due()) {
    log::warning("{}", cause);
  }
}

std::int64_t nvdec_failures() {
  const std::lock_guard lock(mutex);
  return failures;
}

}  // namespace saccade::video
