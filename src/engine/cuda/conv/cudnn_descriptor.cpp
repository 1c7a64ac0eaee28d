#include "engine/cuda/conv/cudnn_descriptor.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "engine/cuda/conv/cudnn_plan.h"

namespace saccade::engine::cuda {
namespace {

std::vector<cudnnBackendDescriptor_t> handles_of(const std::vector<CudnnDescriptor::Ptr>& owners) {
  std::vector<cudnnBackendDescriptor_t> handles(owners.size());
  std::transform(owners.begin(), owners.end(), handles.begin(),
                 [](const CudnnDescriptor::Ptr& owner) { return owner->get(); });
  return handles;
}

}  // namespace

void check(cudnnStatus_t status, const char* action) {
  if (status != CUDNN_STATUS_SUCCESS) {
    std::array<char, 400> detail{};
    cudnnGetLastErrorString(detail.data(), detail.size());
    throw CudnnError(fmt::format("cuDNN failed to {}: {} {}", action, cudnnGetErrorString(status),
                                 detail.data()));
  }
}

CudnnDescriptor::CudnnDescriptor(cudnnBackendDescriptorType_t type)
    : descriptor_(nullptr, cudnnBackendDestroyDescriptor) {
  cudnnBackendDescriptor_t descriptor = nullptr;
  check(cudnnBackendCreateDescriptor(type, &descriptor), "create a descriptor");
  descriptor_.reset(descriptor);
}

CudnnDescriptor& CudnnDescriptor::set(Name name, Type type, std::size_t count, const void* values) {
  check(cudnnBackendSetAttribute(get(), name, type, static_cast<std::int64_t>(count), values),
        "set an attribute");
  return *this;
}

CudnnDescriptor& CudnnDescriptor::set_integers(Name name, const std::vector<std::int64_t>& values) {
  return set(name, CUDNN_TYPE_INT64, values.size(), values.data());
}

CudnnDescriptor& CudnnDescriptor::refer(Name name, const std::vector<Ptr>& others) {
  needed_.insert(needed_.end(), others.begin(), others.end());
  return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, others.size(),
             static_cast<const void*>(handles_of(others).data()));
}

CudnnDescriptor::Ptr CudnnDescriptor::finalize() {
  check(cudnnBackendFinalize(get()), "finalize a descriptor");
  return shared_from_this();
}

std::int64_t CudnnDescriptor::read(Name name, Type type, std::size_t room, void* values) const {
  std::int64_t count = 0;
  check(
      cudnnBackendGetAttribute(get(), name, type, static_cast<std::int64_t>(room), &count, values),
      "read an attribute");
  return count;
}

std::int64_t CudnnDescriptor::read_integer(Name name) const {
  std::int64_t value = 0;
  read(name, CUDNN_TYPE_INT64, 1, &value);
  return value;
}

std::vector<CudnnDescriptor::Ptr> CudnnDescriptor::read_descriptors(
    Name name, cudnnBackendDescriptorType_t type, std::size_t room) {
  std::vector<Ptr> results(room);
  for (Ptr& result : results) {
    result = describe(type);
    result->needed_.push_back(shared_from_this());
  }
  const std::int64_t count = read(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, room,
                                  static_cast<void*>(handles_of(results).data()));
  results.resize(std::min<std::size_t>(room, count));
  return results;
}

}  // namespace saccade::engine::cuda
