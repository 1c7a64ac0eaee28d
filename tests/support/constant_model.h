#pragma once

#include <array>
#include <string>
#include <vector>

#include "model/store/onnx_builder.h"

namespace saccade {

// Whatever the picture, it finds class 1 in the middle 16x16 pixels of its 32x32 input.
inline std::string constant_model() {
  constexpr std::int64_t values = std::int64_t{3} * 32 * 32;
  const std::array<float, 7> row{16, 16, 16, 16, 0.9F, 0, 1};
  model::OnnxBuilder net("constant");
  std::string value = net.input("images", {1, 3, 32, 32});
  value = net.node("Reshape", {value, net.constant({1, 1, values})});
  value = net.node("MatMul", {value, net.constant({values, 7}, std::vector<float>(values * 7))});
  net.node("Add", {value, net.constant({1, 1, 7}, row)});
  net.output_latest("output0", {1, 1, 7});
  return net.serialize();
}

}  // namespace saccade
