#include "engine/cuda/convolution.h"

#include <fmt/core.h>

#include <array>
#include <sstream>
#include <utility>

#include "base/text.h"
#include "kernels/chain.h"
#include "kernels/fence.h"
#include "kernels/tiled_conv.h"

namespace saccade::engine::cuda {
namespace {

using kernels::ConvShape;
using kernels::ImageShape;

constexpr std::array<std::string_view, 5> method_names{"tiled", "fused", "staged", "separate",
                                                       "own"};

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

}  // namespace

std::string to_string(const ConvShape& shape) {
  const auto image = [](const ImageShape& of) {
    return fmt::format("{}x{}x{}x{}/{}", of.batch, of.height, of.width, of.channels, of.pitch);
  };
  const auto pair = [](const std::array<int, 2>& of) { return fmt::format("{},{}", of[0], of[1]); };
  const Window& window = shape.window;
  // Keys in the plan cache have always left FP16 unsaid.
  const Element element = shape.output.element;
  const std::string suffix =
      element == Element::f16 ? "" : " " + lower_case(traits_of(element).name);
  return fmt::format("{} to {} k{} s{} d{} p{},{} g{}x{}x{} f{},{} r{}/{}{}", image(shape.input),
                     image(shape.output), pair(window.size), pair(window.stride),
                     pair(window.dilation), pair(window.pad_before), pair(window.pad_after),
                     shape.groups, shape.group_channels, shape.group_filters,
                     static_cast<int>(shape.epilogue.activation), shape.epilogue.slope,
                     static_cast<int>(shape.epilogue.residual), shape.residual_pitch, suffix);
}

Convolution::Convolution(const ConvShape& shape, Method method,
                         std::shared_ptr<const CudnnPlan> plan)
    : shape_(shape), method_(method), plan_(std::move(plan)) {}

Convolution::Convolution(const ConvShape& shape, const kernels::Tiling& tiling, int multiprocessors)
    : shape_(shape), method_(Method::tiled) {
  const auto layout = kernels::lay_out_tiles(shape, tiling, multiprocessors);
  if (!layout || !kernels::has_tiled_conv()) {
    throw CudnnError("the tiled kernel cannot run this plan");
  }
  tiles_ = {multiprocessors, tiling, *layout};
}

std::vector<Convolution> Convolution::build_tiled(const gpu::Device& device, const ConvShape& shape,
                                                  int wanted) {
  std::vector<Convolution> candidates;
  if (device.compute_capability == 90 && kernels::has_tiled_conv()) {
    for (const auto& tiling : kernels::propose_tilings(shape, device.multiprocessors, wanted)) {
      candidates.push_back({shape, tiling, device.multiprocessors});
    }
  }
  return candidates;
}

std::vector<Convolution> Convolution::build(const CudnnHandle& handle, const ConvShape& shape,
                                            Method method, int wanted) {
  if (method == Method::own) {
    return {Convolution(shape, method, nullptr)};
  }
  if (shape.is_depthwise() || shape.groups * shape.group_channels != shape.input.channels ||
      shape.groups * shape.group_filters != shape.output.channels) {
    return {};
  }
  const auto scope =
      method == Method::separate ? CudnnPlan::Scope::convolution : CudnnPlan::Scope::with_epilogue;
  std::vector<Convolution> candidates;
  for (auto& plan :
       CudnnPlan::build(handle, method == Method::fused ? shape : dense(shape), scope, wanted)) {
    candidates.push_back({shape, method, std::move(plan)});
  }
  return candidates;
}

Convolution Convolution::restore(const CudnnHandle& handle, const ConvShape& shape,
                                 std::string_view saved) {
  for (std::size_t index = 0; index < method_names.size(); ++index) {
    if (saved.starts_with(method_names[index])) {
      const auto method = static_cast<Method>(index);
      saved.remove_prefix(method_names[index].size());
      if (method == Method::tiled) {
        kernels::Tiling tiling;
        int multiprocessors = 0;
        std::istringstream(std::string(saved)) >> tiling.form.filters >> tiling.form.slabs >>
            tiling.warpgroups >> tiling.chunk >> tiling.width >> tiling.height >>
            tiling.residents >> multiprocessors;
        return {shape, tiling, multiprocessors};
      }
      return {shape, method, method == Method::own ? nullptr : CudnnPlan::restore(handle, saved)};
    }
  }
  throw CudnnError("the saved plan names no method");
}

std::string Convolution::save() const {
  if (tiles_) {
    const kernels::Tiling& tiling = tiles_->tiling;
    return fmt::format("tiled {} {} {} {} {} {} {} {}", tiling.form.filters, tiling.form.slabs,
                       tiling.warpgroups, tiling.chunk, tiling.width, tiling.height,
                       tiling.residents, tiles_->multiprocessors);
  }
  return std::string(method_names[static_cast<int>(method_)]) + (plan_ ? plan_->save() : "");
}

std::string Convolution::name() const {
  return plan_ ? fmt::format("{} {}", method_names[static_cast<int>(method_)], plan_->name())
               : save();
}

std::size_t Convolution::workspace_bytes() const {
  if (!plan_) {
    return 0;
  }
  return plan_->workspace_bytes() + (method_ == Method::fused ? 0 : Copies(shape_).end);
}

void Convolution::launch(const kernels::ConvData& data, const Queue& queue) const {
  if (tiles_) {
    kernels::launch_tiled_conv(shape_, tiles_->tiling, tiles_->layout, data, queue.stream.view());
  } else if (method_ == Method::fused) {
    launch_plan(data, queue.workspace.data(), queue);
  } else if (method_ != Method::own) {
    launch_on_copies(data, queue);
  } else if (shape_.is_depthwise()) {
    kernels::launch_depthwise_conv(shape_, data, queue.stream.view());
  } else {
    kernels::launch_direct_conv(shape_, data, queue.stream.view());
  }
}

void Convolution::launch_plan(const kernels::ConvData& data, std::byte* workspace,
                              const Queue& queue) const {
  // cuDNN's kernels start early too, and wait before they read the input, but not the residual.
  if (data.residual != nullptr) {
    kernels::launch_fence(queue.stream.view());
  }
  plan_->launch(queue.cudnn, data, workspace, queue.stream.view());
}

void Convolution::launch_on_copies(const kernels::ConvData& data, const Queue& queue) const {
  const Copies copies(shape_);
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
  const ImageShape& output = shape_.output;
  kernels::ConvData inner{
      .input = densely(shape_.input, data.input, shape_.input.pitch, 0),
      .weights = data.weights,
      .output = output.pitch == output.channels ? data.output : workspace + copies.output};
  kernels::Chain finish = copy_of(output, pixels_at(inner.output, output.channels, output.element),
                                  pixels_at(data.output, output.pitch, output.element));
  if (method_ == Method::staged) {
    inner.bias = data.bias;
    inner.residual = densely(output, data.residual, shape_.residual_pitch, copies.residual);
  } else {
    add_epilogue(finish, shape_, data);
  }
  launch_plan(inner, workspace + copies.end, queue);
  if (finish.link_count > 0 || inner.output != data.output) {
    kernels::launch_chain(finish, queue.stream.view());
  }
}

}  // namespace saccade::engine::cuda
