#include "base/timing/phase.h"

#include <chrono>
#include <ctime>

#include "base/log.h"

namespace saccade {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// The loader has run before this, on one thread, so the processor's time so far is about its time.
const auto started_at = Clock::now() - Seconds(static_cast<double>(std::clock()) / CLOCKS_PER_SEC);

}  // namespace

void log_phase(std::string_view what) {
  log::debug("{:.0f} ms: {}", 1000 * Seconds(Clock::now() - started_at).count(), what);
}

}  // namespace saccade
