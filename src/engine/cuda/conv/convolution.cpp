#include "engine/cuda/conv/convolution.h"

#include <fmt/core.h>

#include <array>

#include "base/text.h"

namespace saccade::engine::cuda {

std::span<const Round> provider_rounds() {
  static const std::vector<Round> rounds{
      {&fused_provider, &tiled_provider, &wide_provider, &strips_provider, &mma_provider,
       &separate_provider},
      {&staged_provider},
      {&own_provider},
  };
  return rounds;
}

std::string to_string(const kernels::ConvShape& shape) {
  const auto image = [](const kernels::ImageShape& of) {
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

Convolution restore_convolution(const CudnnHandle& handle, const kernels::ConvShape& shape,
                                std::string_view saved) {
  for (const Round& round : provider_rounds()) {
    for (const Provider* provider : round) {
      if (saved.starts_with(provider->name)) {
        return provider->restore(handle, shape, saved.substr(provider->name.size()));
      }
    }
  }
  throw CudnnError("the saved plan names no provider");
}

}  // namespace saccade::engine::cuda
