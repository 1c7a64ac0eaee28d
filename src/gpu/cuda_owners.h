#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <functional>
#include <memory>

// Owners of CUDA's handles. Kernels include this, so it must stay free of fmt.
namespace saccade::gpu {

using StreamView = cudaStream_t;

// Throws Error, naming the action and CUDA's cause.
void check(cudaError_t status, const char* action);

// Reads the result of querying a stream or an event. Throws Error when the card has failed.
bool has_finished(cudaError_t query);

// Every thread that calls CUDA says first which card it means.
void use_device(int index);

template <auto Destroy>
struct Destroyer {
  template <typename Handle>
  void operator()(Handle* handle) const {
    Destroy(handle);
  }
};

template <typename Handle, auto Destroy>
using Owner = std::unique_ptr<Handle, Destroyer<Destroy>>;

// A stream that never waits for the null stream.
class Stream {
 public:
  enum class Priority { normal, high };

  explicit Stream(Priority priority = Priority::normal);

  StreamView view() const { return stream_.get(); }
  void wait(cudaEvent_t event) const;
  void synchronize() const;

 private:
  Owner<CUstream_st, cudaStreamDestroy> stream_;
};

// A thread that waits for one sleeps rather than spins, and the card interrupts the host to wake
// it.
class Event {
 public:
  // A quiet one raises no interrupt, and waiting for it spins. It is for streams to wait for.
  enum class Use { ordering, timing, quiet };

  explicit Event(Use use = Use::ordering);

  cudaEvent_t get() const { return event_.get(); }
  void record(StreamView stream) const;
  bool is_done() const;
  void synchronize() const;
  float milliseconds_since(const Event& start) const;

 private:
  Use use_;
  Owner<CUevent_st, cudaEventDestroy> event_;
};

template <auto Free>
class Allocation {
 public:
  template <typename T = std::byte>
  T* data() const {
    return static_cast<T*>(memory_.get());
  }
  std::size_t size() const { return size_; }

 protected:
  Owner<void, Free> memory_;
  std::size_t size_ = 0;
};

class DeviceBuffer : public Allocation<cudaFree> {
 public:
  DeviceBuffer() = default;
  explicit DeviceBuffer(std::size_t bytes);
};

class PinnedBuffer : public Allocation<cudaFreeHost> {
 public:
  enum class Caching { normal, write_combined };

  PinnedBuffer() = default;
  explicit PinnedBuffer(std::size_t bytes, Caching caching = Caching::normal);
};

class ManagedBuffer : public Allocation<cudaFree> {
 public:
  // Refuses to take all the managed memory of this process past what the card has free, which can
  // hang the card.
  explicit ManagedBuffer(std::size_t bytes);

 private:
  std::shared_ptr<void> claim_;
};

// In any direction.
void copy_async(void* to, const void* from, std::size_t bytes, StreamView stream);

// The work that `enqueue` puts on a stream, captured once and launched as a whole.
class GraphExec {
 public:
  GraphExec(StreamView stream, const std::function<void()>& enqueue);

  // Of a graph that was built by other means, while begin_capture() is still held.
  GraphExec(cudaGraph_t graph, StreamView stream);

  void launch(StreamView stream) const;

 private:
  Owner<CUgraphExec_st, cudaGraphExecDestroy> graph_;
};

}  // namespace saccade::gpu
