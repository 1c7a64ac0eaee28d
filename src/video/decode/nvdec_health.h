#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace saccade::video {

// The part of nvdec_problem() that needs no call into the driver, and so takes no time.
std::optional<std::string> nvdec_missing();

// NVDEC itself has failed, whatever the video. Warns, at most once an hour, and counts it.
void report_nvdec_failure(const std::string& cause);

std::int64_t nvdec_failures();

}  // namespace saccade::video
