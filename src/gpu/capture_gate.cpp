#include "gpu/capture_gate.h"

namespace saccade::gpu {
namespace {

// Held while waiting, since a stream of changes could otherwise keep a capture out for good.
std::mutex doorway;
std::shared_mutex gate;

}  // namespace

DecoderChange begin_decoder_change() {
  const std::lock_guard next(doorway);
  return DecoderChange(gate);
}

std::unique_lock<std::shared_mutex> begin_capture() {
  const std::lock_guard next(doorway);
  return std::unique_lock(gate);
}

}  // namespace saccade::gpu
