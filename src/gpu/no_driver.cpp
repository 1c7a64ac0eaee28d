#include "base/error.h"
#include "gpu/driver.h"

#if !SACCADE_WITH_CUDA
namespace saccade::gpu {

constexpr const char* cause = "this build has no CUDA support";

Device driver::open_device(int /*index*/) {
  throw Error(cause);
}

std::shared_ptr<Buffer> driver::allocate(Memory /*memory*/, std::size_t /*bytes*/,
                                         int /*device_index*/) {
  throw Error(cause);
}

std::vector<std::shared_ptr<Buffer>> driver::allocate_together(std::size_t /*bytes*/,
                                                               std::size_t /*count*/,
                                                               int /*device_index*/) {
  throw Error(cause);
}

void driver::return_to_host(const Buffer& /*buffer*/, int /*device_index*/) {
  throw Error(cause);
}

std::size_t free_memory(const Device& /*device*/) {
  throw Error(cause);
}

}  // namespace saccade::gpu
#endif
