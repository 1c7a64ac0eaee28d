#include "engine/cuda/conv/cudnn_plan.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <utility>

#include "base/log.h"
#include "engine/cuda/blas_library.h"
#include "engine/cuda/conv/cudnn_descriptor.h"

namespace saccade::engine::cuda {
namespace {

using Ptr = CudnnDescriptor::Ptr;
using Integers = std::vector<std::int64_t>;

constexpr std::size_t max_workspace_bytes = std::size_t{64} << 20;

// Saved plans hold these numbers.
enum TensorId : std::int64_t {
  input_id = 1,
  weights_id,
  bias_id,
  residual_id,
  output_id,
  virtual_id
};

cudnnDataType_t cudnn_type(Element element) {
#define SACCADE_ROW(name, Number, blas, cudnn, ...) cudnn,
  return std::array{SACCADE_ELEMENTS(SACCADE_ROW)}[static_cast<int>(element)];
#undef SACCADE_ROW
}

Ptr describe_tensor(std::int64_t id, const kernels::ImageShape& shape) {
  const bool is_virtual = id >= virtual_id;
  const std::int64_t row = std::int64_t{shape.width} * shape.pitch;
  return describe(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      ->set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE,
            cudnn_type(is_virtual ? Element::f32 : shape.element))
      .set_integers(CUDNN_ATTR_TENSOR_DIMENSIONS,
                    {shape.batch, shape.channels, shape.height, shape.width})
      .set_integers(CUDNN_ATTR_TENSOR_STRIDES, {shape.height * row, 1, row, shape.pitch})
      .set_integers(CUDNN_ATTR_TENSOR_UNIQUE_ID, {id})
      .set_integers(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {16})
      .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, is_virtual)
      .finalize();
}

Integers integers(const std::array<int, 2>& pair) {
  return {pair[0], pair[1]};
}

Ptr describe_convolution(const kernels::ConvShape& shape, const Ptr& result) {
  const Window& window = shape.window;
  const Ptr convolution =
      describe(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
          ->set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
          .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE,
               CUDNN_CROSS_CORRELATION)
          .set_integers(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, {2})
          .set_integers(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, integers(window.pad_before))
          .set_integers(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, integers(window.pad_after))
          .set_integers(CUDNN_ATTR_CONVOLUTION_DILATIONS, integers(window.dilation))
          .set_integers(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, integers(window.stride))
          .finalize();
  const kernels::ImageShape weights{shape.output.channels, window.size[0],
                                    window.size[1],        shape.group_channels,
                                    shape.group_channels,  shape.input.element};
  return describe(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR)
      ->refer(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, {describe_tensor(input_id, shape.input)})
      .refer(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, {describe_tensor(weights_id, weights)})
      .refer(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, {result})
      .refer(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, {convolution})
      .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_TYPE_FLOAT, 1.0F)
      .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, CUDNN_TYPE_FLOAT, 0.0F)
      .finalize();
}

struct Pointwise {
  cudnnPointwiseMode_t mode;
  Ptr operand;
  double slope = 0;
  double ceiling = 0;
};

Ptr describe_pointwise(const Pointwise& step, const Ptr& from, const Ptr& result) {
  const Ptr function = describe(CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
  function->set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, step.mode)
      .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT);
  if (step.slope != 0) {
    function->set(CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE, CUDNN_TYPE_DOUBLE, step.slope);
  }
  if (step.ceiling != 0) {
    function->set(CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, CUDNN_TYPE_DOUBLE, step.ceiling);
  }
  const Ptr operation = describe(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
  operation->refer(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, {function->finalize()})
      .refer(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, {from})
      .refer(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, {result});
  if (step.operand) {
    operation->refer(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, {step.operand});
  }
  return operation->finalize();
}

std::vector<Pointwise> list_epilogue(const kernels::ConvShape& shape) {
  const Epilogue& epilogue = shape.epilogue;
  const int channels = shape.output.channels;
  std::vector<Pointwise> steps{
      {CUDNN_POINTWISE_ADD, describe_tensor(bias_id, {1, 1, 1, channels, channels, Element::f32})}};
  if (epilogue.activation == Function::silu) {
    steps.push_back({CUDNN_POINTWISE_SWISH_FWD});
  } else if (epilogue.activation == Function::sigmoid) {
    steps.push_back({CUDNN_POINTWISE_SIGMOID_FWD});
  } else if (epilogue.activation == Function::gelu) {
    steps.push_back({CUDNN_POINTWISE_GELU_FWD});
  } else if (epilogue.activation == Function::clipped_relu) {
    steps.push_back({CUDNN_POINTWISE_RELU_FWD, nullptr, 0, epilogue.slope});
  } else if (epilogue.activation == Function::hard_swish) {
    throw CudnnError("cuDNN has no hard-swish");
  } else if (epilogue.activation != Function::identity) {
    steps.push_back({CUDNN_POINTWISE_RELU_FWD, nullptr, epilogue.slope});
  }
  if (epilogue.residual != Residual::none) {
    kernels::ImageShape residual = shape.output;
    residual.pitch = shape.residual_pitch;
    // cuDNN's ready-made kernels add a residual before the bias.
    steps.insert(epilogue.residual == Residual::before_activation ? steps.begin() : steps.end(),
                 {CUDNN_POINTWISE_ADD, describe_tensor(residual_id, residual)});
  }
  return steps;
}

Ptr describe_graph(const CudnnHandle& handle, const kernels::ConvShape& shape,
                   CudnnPlan::Scope scope) {
  const std::vector<Pointwise> steps =
      scope == CudnnPlan::Scope::with_epilogue ? list_epilogue(shape) : std::vector<Pointwise>();
  std::vector<Ptr> results;
  results.reserve(steps.size() + 1);
  for (std::int64_t index = 0; index < std::ssize(steps); ++index) {
    results.push_back(describe_tensor(virtual_id + index, shape.output.dense()));
  }
  results.push_back(describe_tensor(output_id, shape.output));
  std::vector<Ptr> operations{describe_convolution(shape, results[0])};
  for (std::size_t index = 0; index < steps.size(); ++index) {
    operations.push_back(describe_pointwise(steps[index], results[index], results[index + 1]));
  }
  return describe(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
      ->refer(CUDNN_ATTR_OPERATIONGRAPH_OPS, operations)
      .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle.get())
      .finalize();
}

std::vector<Ptr> rank_configurations(const Ptr& graph, cudnnBackendHeurMode_t mode) {
  const Ptr heuristics = describe(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
                             ->refer(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, {graph})
                             .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode)
                             .finalize();
  const std::int64_t count =
      heuristics->read(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, nullptr);
  if (count == 0) {
    return {};
  }
  return heuristics->read_descriptors(CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                      CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, count);
}

// Tensor cores round FP32 operands to TF32, which has no more digits than FP16.
bool rounds_floats(cudnnBackendNumericalNote_t note) {
  return note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE ||
         note == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS;
}

bool is_exact(const CudnnDescriptor& engine, Element element) {
  std::array<cudnnBackendNumericalNote_t, 32> notes{};
  const std::int64_t count =
      engine.read(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                  CUDNN_NUMERICAL_NOTE_TYPE_COUNT, notes.data());
  return std::none_of(notes.begin(), notes.begin() + count, [&](cudnnBackendNumericalNote_t note) {
    return note == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC ||
           note == CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION ||
           note == CUDNN_NUMERICAL_NOTE_FFT || note == CUDNN_NUMERICAL_NOTE_WINOGRAD ||
           (element == Element::f32 && rounds_floats(note));
  });
}

Ptr begin_plan(const CudnnHandle& handle) {
  Ptr plan = describe(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  // Newer versions deprecate the name, but versions before 9.8 have no other way.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  plan->set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle.get());
#pragma GCC diagnostic pop
  return plan;
}

// Null when the configuration does not suit us.
std::shared_ptr<const CudnnPlan> build_one(const CudnnHandle& handle, const Ptr& configuration,
                                           std::size_t rank, Element element) {
  const Ptr engine =
      configuration
          ->read_descriptors(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1)
          .at(0);
  if (!is_exact(*engine, element)) {
    return nullptr;
  }
  auto plan = std::make_shared<const CudnnPlan>(
      handle,
      begin_plan(handle)
          ->refer(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, {configuration})
          .finalize(),
      fmt::format("engine {} ranked {}", engine->read_integer(CUDNN_ATTR_ENGINE_GLOBAL_INDEX),
                  rank));
  return plan->workspace_bytes() <= max_workspace_bytes ? plan : nullptr;
}

}  // namespace

cudnnContext* CudnnHandle::get() const {
  if (!*handle_) {
    // cuDNN ends the program if it needs cuBLASLt and cannot find it, and does not search our
    // RUNPATH.
    require_blas();
    cudnnHandle_t handle = nullptr;
    check(cudnnCreate(&handle), "start");
    handle_->reset(handle, cudnnDestroy);
  }
  return handle_->get();
}

CudnnHandle make_cudnn_handle() {
  CudnnHandle handle;
  handle.get();
  return handle;
}

// By their paths, since a search could find those of another version.
void preload_cudnn_parts() {
  Dl_info cudnn{};
  if (dladdr(reinterpret_cast<void*>(&cudnnGetVersion), &cudnn) == 0) {
    return;
  }
  const std::filesystem::path folder = std::filesystem::path(cudnn.dli_fname).parent_path();
  for (const char* part :
       {"graph", "engines_runtime_compiled", "engines_precompiled", "heuristic"}) {
    const auto path = folder / fmt::format("libcudnn_{}.so.{}", part, CUDNN_MAJOR);
    const SharedLibrary loaded(path.c_str());
  }
}

std::size_t cudnn_version() {
  return cudnnGetVersion();
}

std::vector<std::shared_ptr<const CudnnPlan>> CudnnPlan::build(const CudnnHandle& handle,
                                                               const kernels::ConvShape& shape,
                                                               Scope scope, int wanted) {
  handle.get();  // A cuDNN that cannot start must not pass for one that declines this layer.
  std::vector<std::shared_ptr<const CudnnPlan>> plans;
  std::string refusal = "its heuristics offer nothing";
  const auto tolerating_refusal = [&](const auto& attempt) {
    try {
      attempt();
    } catch (const CudnnError& error) {
      refusal = error.what();
    }
  };
  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    std::vector<Ptr> ranked;
    tolerating_refusal(
        [&] { ranked = rank_configurations(describe_graph(handle, shape, scope), mode); });
    for (std::size_t rank = 0; rank < ranked.size() && std::ssize(plans) < wanted; ++rank) {
      tolerating_refusal([&] {
        if (auto plan = build_one(handle, ranked[rank], rank, shape.input.element)) {
          plans.push_back(std::move(plan));
        }
      });
    }
    if (!plans.empty()) {
      return plans;
    }
  }
  log::debug("no cuDNN plan: {}", refusal);
  return plans;
}

std::shared_ptr<const CudnnPlan> CudnnPlan::restore(const CudnnHandle& handle,
                                                    std::string_view saved) {
  const Ptr plan = begin_plan(handle);
  plan->set(CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, saved.size(),
            saved.data());
  return std::make_shared<const CudnnPlan>(handle, plan->finalize(), "cached");
}

CudnnPlan::CudnnPlan(CudnnHandle handle, Ptr plan, std::string name)
    : handle_(std::move(handle)),
      plan_(std::move(plan)),
      name_(std::move(name)),
      workspace_bytes_(plan_->read_integer(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE)) {}

std::string CudnnPlan::save() const {
  constexpr auto name = CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION;
  std::string saved(plan_->read(name, CUDNN_TYPE_CHAR, 0, nullptr), '\0');
  plan_->read(name, CUDNN_TYPE_CHAR, saved.size(), saved.data());
  return saved;
}

void CudnnPlan::launch(const CudnnHandle& handle, const kernels::ConvData& data, void* workspace,
                       gpu::StreamView stream) const {
  Integers ids{input_id, weights_id, output_id};
  std::vector<const void*> pointers{data.input, data.weights, data.output};
  for (const auto& [id, pointer] :
       {std::pair<TensorId, const void*>{bias_id, data.bias}, {residual_id, data.residual}}) {
    if (pointer != nullptr) {
      ids.push_back(id);
      pointers.push_back(pointer);
    }
  }
  const Ptr arguments = describe(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
                            ->set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR,
                                  pointers.size(), static_cast<const void*>(pointers.data()))
                            .set_integers(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
                            .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace)
                            .finalize();
  cudaStream_t current = nullptr;
  check(cudnnGetStream(handle.get(), &current), "read its stream");
  if (current != stream) {
    check(cudnnSetStream(handle.get(), stream), "use a stream");
  }
  // Lanes share a plan, and cuDNN does not promise that threads may launch one at once.
  const std::lock_guard lock(launching_);
  check(cudnnBackendExecute(handle.get(), plan_->get(), arguments->get()), "launch a convolution");
}

}  // namespace saccade::engine::cuda
