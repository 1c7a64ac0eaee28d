#include "gpu/cuda_owners.h"

#include <fmt/core.h>

#include <atomic>

#include "base/error.h"
#include "base/text.h"
#include "gpu/capture_gate.h"
#include "gpu/slow_call.h"

namespace saccade::gpu {

void check(cudaError_t status, const char* action) {
  if (status != cudaSuccess) {
    // Otherwise the next kernel launch on this thread would report it again as its own.
    cudaGetLastError();
    throw Error(fmt::format("CUDA failed to {}: {}", action, cudaGetErrorString(status)));
  }
}

bool has_finished(cudaError_t query) {
  if (query == cudaErrorNotReady) {
    cudaGetLastError();
    return false;
  }
  check(query, "finish its work");
  return true;
}

void use_device(int index) {
  check(cudaSetDevice(index), "select the card");
}

Stream::Stream(Priority priority) {
  int lowest = 0;
  int highest = 0;
  check(cudaDeviceGetStreamPriorityRange(&lowest, &highest), "read stream priorities");
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking,
                                     priority == Priority::high ? highest : lowest),
        "create a stream");
  stream_.reset(stream);
}

void Stream::wait(cudaEvent_t event) const {
  check(cudaStreamWaitEvent(view(), event), "order two streams");
}

void Stream::synchronize() const {
  check(cudaStreamSynchronize(view()), "finish a stream's work");
}

Event::Event(Use use) : use_(use) {
  const unsigned flags = (use == Use::quiet ? 0 : cudaEventBlockingSync) |
                         (use == Use::timing ? 0 : cudaEventDisableTiming);
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags), "create an event");
  event_.reset(event);
}

void Event::record(StreamView stream) const {
  // Inside a graph, an ordinary record only orders work and cannot be timed.
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  if (use_ == Use::timing) {
    check(cudaStreamIsCapturing(stream, &capture), "query a stream");
  }
  const unsigned flags =
      capture == cudaStreamCaptureStatusActive ? cudaEventRecordExternal : cudaEventRecordDefault;
  check(cudaEventRecordWithFlags(get(), stream, flags), "record an event");
}

bool Event::is_done() const {
  return has_finished(cudaEventQuery(get()));
}

void Event::synchronize() const {
  check(cudaEventSynchronize(get()), "finish the work before an event");
}

float Event::milliseconds_since(const Event& start) const {
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start.get(), get()), "read an event's time");
  return milliseconds;
}

DeviceBuffer::DeviceBuffer(std::size_t bytes) {
  void* memory = nullptr;
  const SlowCall call("allocating on the card");
  check(cudaMalloc(&memory, bytes), ("allocate " + format_bytes(bytes) + " on the card").c_str());
  memory_.reset(memory);
  size_ = bytes;
}

PinnedBuffer::PinnedBuffer(std::size_t bytes, Caching caching) {
  const unsigned flags = cudaHostAllocPortable | cudaHostAllocMapped |
                         (caching == Caching::write_combined ? cudaHostAllocWriteCombined : 0);
  void* memory = nullptr;
  const SlowCall call("pinning host memory");
  check(cudaHostAlloc(&memory, bytes, flags),
        ("pin " + format_bytes(bytes) + " of host memory").c_str());
  memory_.reset(memory);
  size_ = bytes;
}

ManagedBuffer::ManagedBuffer(std::size_t bytes) {
  // Managed memory does not count against the card until it is touched there, so we count it.
  static std::atomic<std::size_t> claimed = 0;
  const std::size_t total = claimed += bytes;
  claim_ = std::shared_ptr<void>(nullptr, [bytes](void* /*nothing*/) { claimed -= bytes; });
  std::size_t free = 0;
  std::size_t installed = 0;
  check(cudaMemGetInfo(&free, &installed), "read the card's free memory");
  if (total > free) {
    throw Error(fmt::format("{} of managed memory would be more than the {} that the card has free",
                            format_bytes(total), format_bytes(free)));
  }
  void* memory = nullptr;
  const SlowCall call("allocating managed memory");
  check(cudaMallocManaged(&memory, bytes),
        ("allocate " + format_bytes(bytes) + " of managed memory").c_str());
  memory_.reset(memory);
  size_ = bytes;
}

void copy_async(void* to, const void* from, std::size_t bytes, StreamView stream) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream), "copy memory");
}

GraphExec::GraphExec(StreamView stream, const std::function<void()>& enqueue) {
  const auto capturing = begin_capture();
  // In global mode, an allocation on a decoder's thread would break the capture.
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "begin a capture");
  cudaGraph_t captured = nullptr;
  try {
    enqueue();
  } catch (...) {
    cudaStreamEndCapture(stream, &captured);
    const Owner<CUgraph_st, cudaGraphDestroy> abandoned(captured);
    throw;
  }
  check(cudaStreamEndCapture(stream, &captured), "capture a graph");
  const Owner<CUgraph_st, cudaGraphDestroy> graph(captured);
  *this = GraphExec(captured, stream);
}

GraphExec::GraphExec(cudaGraph_t graph, StreamView stream) {
  cudaGraphExec_t executable = nullptr;
  const SlowCall call("making a graph");
  check(cudaGraphInstantiate(&executable, graph), "instantiate a graph");
  graph_.reset(executable);
  check(cudaGraphUpload(executable, stream), "upload a graph");
}

void GraphExec::launch(StreamView stream) const {
  const SlowCall call("launching a graph", 10);
  check(cudaGraphLaunch(graph_.get(), stream), "launch a graph");
}

}  // namespace saccade::gpu
