#pragma once

#include <csignal>

#include "config/config.h"

// What the library does to be a good guest in another program's process.
namespace saccade::embed {

void set_up_log(const config::Config& config);

// Leaves out, with a warning, what only the program does.
config::Config for_embedding(config::Config config);

// Threads inherit this mask. So when a peer hangs up on one of ours, the write fails and the host
// lives, with no change to how the process handles the signal.
class PipeSignalBlock {
 public:
  PipeSignalBlock();
  ~PipeSignalBlock();
  PipeSignalBlock(const PipeSignalBlock&) = delete;
  PipeSignalBlock& operator=(const PipeSignalBlock&) = delete;

 private:
  sigset_t before_{};
};

// Gives the calling thread back the GPU that it had chosen. The host's CUDA runtime, such as
// PyTorch's, shares that choice with ours.
class CurrentGpuGuard {
 public:
  CurrentGpuGuard();
  ~CurrentGpuGuard();
  CurrentGpuGuard(const CurrentGpuGuard&) = delete;
  CurrentGpuGuard& operator=(const CurrentGpuGuard&) = delete;

 private:
  void* before_;
};

}  // namespace saccade::embed
