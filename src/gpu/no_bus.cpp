#include "base/error.h"
#include "gpu/bus.h"

#if !SACCADE_WITH_CUDA
namespace saccade::gpu {

std::unique_ptr<Bus> open_bus(const Device& /*device*/) {
  throw Error("this build has no CUDA support");
}

}  // namespace saccade::gpu
#endif
