#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "gpu/cuda_owners.h"
#include "gpu/cuda_versions.h"
#include "gpu/driver.h"
#include "gpu/slow_call.h"

namespace saccade::gpu {
namespace {

constexpr int oldest_compute_capability = 75;

int count_devices(int driver_version) {
  if (driver_version == 0) {
    throw Error("no NVIDIA driver is installed");
  }
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver) {
    throw Error(fmt::format("the NVIDIA driver runs CUDA {}, and this build needs {}; update it",
                            driver_version / 1000, CUDART_VERSION / 1000));
  }
  check(status, "find a card");
  return count;
}

// The card really lacks the rest, also for decoders and cuDNN, until the process ends.
void withhold_memory(Device& device, std::size_t kept) {
  static std::mutex mutex;
  static std::map<int, void*> withheld;
  const std::scoped_lock lock(mutex);
  if (void*& memory = withheld[device.index]; memory == nullptr) {
    check(cudaMalloc(&memory, device.total_memory - kept),
          "take the memory that is beyond SACCADE_GPU_MEMORY_MIB");
    log::warning("the {} is limited to {}", device.name, format_bytes(kept));
  }
  device.total_memory = kept;
}

void apply(const Limits& limits, Device& device) {
  if (limits.memory > 0 && limits.memory < device.total_memory) {
    withhold_memory(device, limits.memory);
  }
  if (const int most = limits.compute_capability; most > 0) {
    device.compute_capability = std::min(device.compute_capability, most);
    device.block_shared_bytes = std::min(device.block_shared_bytes, limits.block_shared_bytes);
    device.name += fmt::format(" limited to {}.{}", most / 10, most % 10);
  }
}

struct DeviceBlock {
  std::shared_ptr<DeviceBuffer> memory;
  Event written;
  Buffer buffer;
};

template <typename Allocation>
struct HostBlock {
  Allocation memory;
  Memory kind;
  Buffer buffer{memory.template data<std::uint8_t>(), memory.size(), kind};
};

template <typename Block>
std::shared_ptr<Buffer> share(Block block) {
  const auto owner = std::make_shared<Block>(std::move(block));
  return {owner, &owner->buffer};
}

}  // namespace

Device driver::open_device(int index) {
  int driver_version = 0;
  check(cudaDriverGetVersion(&driver_version), "read the driver's version");
  if (const int count = count_devices(driver_version); index >= count) {
    throw Error(fmt::format("this machine has {} card(s), numbered from 0", count));
  }
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index), "describe the card");
  Device device{
      .index = index,
      .name = properties.name,
      .compute_capability = properties.major * 10 + properties.minor,
      .multiprocessors = properties.multiProcessorCount,
      .block_shared_bytes = static_cast<int>(properties.sharedMemPerBlockOptin),
      .driver_version = driver_version,
      .total_memory = properties.totalGlobalMem,
      .copy_engines = properties.asyncEngineCount,
      .concurrent_managed_access = properties.concurrentManagedAccess != 0,
      .maps_host_memory = properties.canMapHostMemory != 0 && properties.unifiedAddressing != 0,
      .pci_address = fmt::format("{:04x}:{:02x}:{:02x}.0", properties.pciDomainID,
                                 properties.pciBusID, properties.pciDeviceID)};
  if (device.compute_capability < oldest_compute_capability) {
    throw Error(fmt::format("the {} is older than Turing", device.name));
  }
  // Waiting threads must sleep, and libav refuses a context that is active with other flags.
  check(cudaInitDevice(index, cudaDeviceScheduleBlockingSync, cudaInitDeviceFlagsAreValid),
        "open the card");
  use_device(index);
  const int compiled = compiled_capability();
  if (compiled == 0) {
    throw Error(fmt::format(
        "this build has no code that the driver can run on the {}, of compute capability {}.{}; "
        "build it on this machine, or with -DSACCADE_RELEASE=ON",
        device.name, properties.major, properties.minor));
  }
  device.compute_capability = std::min(device.compute_capability, compiled);
  apply(limits(), device);
  return device;
}

std::shared_ptr<Buffer> driver::allocate(Memory memory, std::size_t bytes, int device_index) {
  use_device(device_index);
  if (memory == Memory::device) {
    return allocate_together(bytes, 1, device_index).front();
  }
  if (memory == Memory::managed) {
    return share(HostBlock<ManagedBuffer>{ManagedBuffer(bytes), memory});
  }
  return share(HostBlock<PinnedBuffer>{PinnedBuffer(bytes), memory});
}

std::vector<std::shared_ptr<Buffer>> driver::allocate_together(std::size_t bytes, std::size_t count,
                                                               int device_index) {
  use_device(device_index);
  const auto memory = std::make_shared<DeviceBuffer>(bytes * count);
  std::vector<std::shared_ptr<Buffer>> buffers;
  for (std::size_t index = 0; index < count; ++index) {
    DeviceBlock block{memory, Event()};
    block.buffer = {memory->data<std::uint8_t>() + index * bytes, bytes, Memory::device,
                    block.written.get()};
    buffers.push_back(share(std::move(block)));
  }
  return buffers;
}

void driver::return_to_host(const Buffer& buffer, int device_index) {
  use_device(device_index);
  constexpr const char* action = "return managed memory to the host";
  check(prefetch(buffer.data, buffer.size, cudaCpuDeviceId, cudaStreamPerThread), action);
  check(cudaStreamSynchronize(cudaStreamPerThread), action);
}

std::size_t free_memory(const Device& device) {
  use_device(device.index);
  std::size_t free = 0;
  std::size_t total = 0;
  const SlowCall call("reading the free memory");
  check(cudaMemGetInfo(&free, &total), "read the card's free memory");
  return free;
}

}  // namespace saccade::gpu
