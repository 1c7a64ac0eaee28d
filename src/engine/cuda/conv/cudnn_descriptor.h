#pragma once

#include <cudnn_graph.h>

#include <cstdint>
#include <memory>
#include <vector>

namespace saccade::engine::cuda {

// Throws CudnnError.
void check(cudnnStatus_t status, const char* action);

// Owns one of cuDNN's backend descriptors, and keeps alive those that it refers to.
class CudnnDescriptor : public std::enable_shared_from_this<CudnnDescriptor> {
 public:
  using Name = cudnnBackendAttributeName_t;
  using Type = cudnnBackendAttributeType_t;
  using Ptr = std::shared_ptr<CudnnDescriptor>;

  explicit CudnnDescriptor(cudnnBackendDescriptorType_t type);

  cudnnBackendDescriptor_t get() const { return descriptor_.get(); }

  CudnnDescriptor& set(Name name, Type type, std::size_t count, const void* values);
  template <typename Value>
  CudnnDescriptor& set(Name name, Type type, const Value& value) {
    return set(name, type, 1, static_cast<const void*>(&value));
  }
  CudnnDescriptor& set_integers(Name name, const std::vector<std::int64_t>& values);
  CudnnDescriptor& refer(Name name, const std::vector<Ptr>& others);
  Ptr finalize();

  // Returns how many values the attribute has.
  std::int64_t read(Name name, Type type, std::size_t room, void* values) const;
  std::int64_t read_integer(Name name) const;
  // At most `room` descriptors of the type.
  std::vector<Ptr> read_descriptors(Name name, cudnnBackendDescriptorType_t type, std::size_t room);

 private:
  std::vector<Ptr> needed_;
  std::unique_ptr<void, cudnnStatus_t (*)(cudnnBackendDescriptor_t)> descriptor_;
};

inline CudnnDescriptor::Ptr describe(cudnnBackendDescriptorType_t type) {
  return std::make_shared<CudnnDescriptor>(type);
}

}  // namespace saccade::engine::cuda
