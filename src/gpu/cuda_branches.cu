#include <algorithm>
#include <span>

#include "base/error.h"
#include "gpu/capture_gate.h"
#include "gpu/cuda_branches.h"
#include "gpu/cuda_versions.h"

namespace saccade::gpu {

Branching available_branching() {
  int driver = 0;
  check(cudaDriverGetVersion(&driver), "read the driver's version");
  const int version = std::min(driver, CUDART_VERSION);
  return version >= 12080   ? Branching::one_switch
         : version >= 12040 ? Branching::ifs
                            : Branching::none;
}

#if CUDART_VERSION >= 12040
namespace {

constexpr int every_branch = -1;

__global__ void set_condition(cudaGraphConditionalHandle handle, const int* choice, int branch) {
  cudaGraphSetConditional(handle, branch == every_branch ? *choice : *choice == branch ? 1 : 0);
}

// Adds a kernel that sets a condition, and a node that depends on it. Returns that node's bodies.
std::span<cudaGraph_t> add_conditional(cudaGraph_t graph, const int* choice, int branch,
                                       int bodies) {
  cudaGraphConditionalHandle handle{};
  check(cudaGraphConditionalHandleCreate(&handle, graph), "create a graph's condition");
  void* arguments[]{&handle, static_cast<void*>(&choice), &branch};
  cudaKernelNodeParams kernel{};
  kernel.func = reinterpret_cast<void*>(set_condition);
  kernel.gridDim = dim3(1);
  kernel.blockDim = dim3(1);
  kernel.kernelParams = arguments;
  cudaGraphNode_t setter = nullptr;
  check(cudaGraphAddKernelNode(&setter, graph, nullptr, 0, &kernel), "add a kernel to a graph");

  cudaGraphNodeParams node{};
  node.type = cudaGraphNodeTypeConditional;
  node.conditional.handle = handle;
  node.conditional.type = branch == every_branch ? switch_node : cudaGraphCondTypeIf;
  node.conditional.size = bodies;
  check(add_node(graph, setter, node), "add a conditional node to a graph");
  return {node.conditional.phGraph_out, static_cast<std::size_t>(bodies)};
}

void capture_into(cudaGraph_t body, StreamView stream, const std::function<void()>& enqueue) {
  // In global mode, an allocation on a decoder's thread would break the capture.
  check(cudaStreamBeginCaptureToGraph(stream, body, nullptr, nullptr, 0,
                                      cudaStreamCaptureModeThreadLocal),
        "begin a capture");
  try {
    enqueue();
  } catch (...) {
    cudaStreamEndCapture(stream, &body);
    cudaGetLastError();
    throw;
  }
  check(cudaStreamEndCapture(stream, &body), "capture a branch");
}

}  // namespace

GraphExec capture_branches(Branching branching, const int* choice, int branches, StreamView stream,
                           const std::function<void(int branch)>& enqueue) {
  if (branching == Branching::none) {
    throw Error("conditional graphs need a driver for CUDA 12.4 or later");
  }
  const auto capturing = begin_capture();
  cudaGraph_t created = nullptr;
  check(cudaGraphCreate(&created, 0), "create a graph");
  const Owner<CUgraph_st, cudaGraphDestroy> graph(created);
  std::span<cudaGraph_t> cases;
  if (branching == Branching::one_switch) {
    cases = add_conditional(created, choice, every_branch, branches);
  }
  for (int branch = 0; branch < branches; ++branch) {
    capture_into(cases.empty() ? add_conditional(created, choice, branch, 1)[0] : cases[branch],
                 stream, [&] { enqueue(branch); });
  }
  return {created, stream};
}
#else
GraphExec capture_branches(Branching, const int*, int, StreamView,
                           const std::function<void(int)>&) {
  throw Error("conditional graphs need a build with CUDA 12.4 or later");
}
#endif

}  // namespace saccade::gpu
