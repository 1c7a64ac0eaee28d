#include <fmt/core.h>

#include <memory>

#include "engine/cuda/conv/convolution.h"
#include "kernels/layers/chain.h"
#include "kernels/layers/fence.h"

namespace saccade::engine::cuda {
namespace {

using kernels::ConvShape;
using kernels::ImageShape;

// What one of cuDNN's providers leaves to our own kernels.
struct Method {
  std::string_view name;
  bool on_copies;
  CudnnPlan::Scope scope;
};

constexpr Method fused{"fused", false, CudnnPlan::Scope::with_epilogue};
constexpr Method staged{"staged", true, CudnnPlan::Scope::with_epilogue};
constexpr Method separate{"separate", true, CudnnPlan::Scope::convolution};

bool has_residual(const ConvShape& shape) {
  return shape.epilogue.residual != Residual::none;
}

ConvShape dense(ConvShape shape) {
  shape.input = shape.input.dense();
  shape.output = shape.output.dense();
  shape.residual_pitch = has_residual(shape) ? shape.output.channels : 0;
  return shape;
}

// Where the dense copies lie in the workspace. A tensor that is dense already needs none.
struct Copies {
  explicit Copies(const ConvShape& shape)
      : output(room(shape.input, shape.input.pitch)),
        residual(output + room(shape.output, shape.output.pitch)),
        end(residual + room(shape.output, shape.residual_pitch)) {}

  static std::size_t room(const ImageShape& image, int pitch) {
    return pitch > image.channels ? (image.dense().bytes() + 255) / 256 * 256 : 0;
  }

  std::size_t output;
  std::size_t residual;
  std::size_t end;
};

kernels::ChainOperand pixels_at(const void* data, int pitch, Element element) {
  return {const_cast<void*>(data), element, {pitch, 1}};
}

kernels::Chain copy_of(const ImageShape& image, const kernels::ChainOperand& from,
                       const kernels::ChainOperand& to) {
  return {.rank = 2,
          .shape = {image.pixels(), image.channels},
          .input_count = 1,
          .inputs = {from},
          .output = to};
}

void add_epilogue(kernels::Chain& chain, const ConvShape& shape, const kernels::ConvData& data) {
  const auto add = [&](const kernels::ChainOperand& operand) {
    chain.links.at(chain.link_count++) = {Function::add, chain.input_count};
    chain.inputs.at(chain.input_count++) = operand;
  };
  add({const_cast<float*>(data.bias), Element::f32, {0, 1}});
  if (shape.epilogue.residual == Residual::before_activation) {
    add(pixels_at(data.residual, shape.residual_pitch, shape.output.element));
  }
  chain.links.at(chain.link_count++) = {shape.epilogue.activation, -1, shape.epilogue.slope};
  if (shape.epilogue.residual == Residual::after_activation) {
    add(pixels_at(data.residual, shape.residual_pitch, shape.output.element));
  }
}

void launch_plan(const CudnnPlan& plan, const kernels::ConvData& data, std::byte* workspace,
                 const Queue& queue) {
  // cuDNN's kernels start early too, and wait before they read the input, but not the residual.
  if (data.residual != nullptr) {
    kernels::launch_fence(queue.stream.view());
  }
  plan.launch(queue.cudnn, data, workspace, queue.stream.view());
}

void launch_on_copies(const CudnnPlan& plan, CudnnPlan::Scope scope, const ConvShape& shape,
                      const kernels::ConvData& data, const Queue& queue) {
  const Copies copies(shape);
  std::byte* const workspace = queue.workspace.data();
  const auto densely = [&](const ImageShape& image, const void* from, int pitch, std::size_t at) {
    if (from == nullptr || pitch == image.channels) {
      return from;
    }
    kernels::launch_chain(copy_of(image, pixels_at(from, pitch, image.element),
                                  pixels_at(workspace + at, image.channels, image.element)),
                          queue.stream.view());
    return static_cast<const void*>(workspace + at);
  };
  const ImageShape& output = shape.output;
  kernels::ConvData inner{
      .input = densely(shape.input, data.input, shape.input.pitch, 0),
      .weights = data.weights,
      .output = output.pitch == output.channels ? data.output : workspace + copies.output};
  kernels::Chain finish = copy_of(output, pixels_at(inner.output, output.channels, output.element),
                                  pixels_at(data.output, output.pitch, output.element));
  if (scope == CudnnPlan::Scope::with_epilogue) {
    inner.bias = data.bias;
    inner.residual = densely(output, data.residual, shape.residual_pitch, copies.residual);
  } else {
    add_epilogue(finish, shape, data);
  }
  launch_plan(plan, inner, workspace + copies.end, queue);
  if (finish.link_count > 0 || inner.output != data.output) {
    kernels::launch_chain(finish, queue.stream.view());
  }
}

Convolution make(const Method& method, const ConvShape& shape,
                 const std::shared_ptr<const CudnnPlan>& plan) {
  const auto launch = [method, shape, plan](const kernels::ConvData& data, const Queue& queue) {
    if (method.on_copies) {
      launch_on_copies(*plan, method.scope, shape, data, queue);
    } else {
      launch_plan(*plan, data, queue.workspace.data(), queue);
    }
  };
  return {.name = fmt::format("{} {}", method.name, plan->name()),
          .save = [method, plan] { return std::string(method.name) + plan->save(); },
          .launch = launch,
          .workspace_bytes = plan->workspace_bytes() + (method.on_copies ? Copies(shape).end : 0)};
}

// Each candidate takes half a second to compile. cuDNN's first choice is close to the best but for
// large, thin layers, and only in large layers does a better one save time that matters.
int candidates_for(const ConvShape& shape) {
  constexpr std::size_t large_output = std::size_t{16} << 20;
  return shape.output.dense().bytes() >= large_output ? 2 : 1;
}

template <const Method& How>
std::vector<Convolution> build(const gpu::Device& /*device*/, const CudnnHandle& handle,
                               const ConvShape& shape) {
  if (shape.is_depthwise() || shape.groups * shape.group_channels != shape.input.channels ||
      shape.groups * shape.group_filters != shape.output.channels) {
    return {};
  }
  std::vector<Convolution> candidates;
  for (const auto& plan : CudnnPlan::build(handle, How.on_copies ? dense(shape) : shape, How.scope,
                                           candidates_for(shape))) {
    candidates.push_back(make(How, shape, plan));
  }
  return candidates;
}

// Where fused kernels refuse strides, those on copies compete in their place.
std::vector<Convolution> build_fused(const gpu::Device& device, const CudnnHandle& handle,
                                     const ConvShape& shape) {
  std::vector<Convolution> candidates = build<fused>(device, handle, shape);
  return candidates.empty() && Copies(shape).end > 0 ? build<staged>(device, handle, shape)
                                                     : candidates;
}

template <const Method& How>
Convolution restore(const CudnnHandle& handle, const ConvShape& shape, std::string_view saved) {
  return make(How, shape, CudnnPlan::restore(handle, saved));
}

}  // namespace

const Provider fused_provider{fused.name, build_fused, restore<fused>};
const Provider staged_provider{staged.name, build<staged>, restore<staged>};
const Provider separate_provider{separate.name, build<separate>, restore<separate>};

}  // namespace saccade::engine::cuda
