#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace saccade::graph {

using Shape = std::vector<std::int64_t>;

std::int64_t element_count(const Shape& shape);

// Row-major, in elements.
Shape dense_strides(const Shape& shape);

// Such as "1x3x640x640", with "?" for a dimension that is not fixed.
std::string to_string(const Shape& shape);

// Row-major numbers in host memory. Every real type is held as float, and every integer or boolean
// type as int64.
struct Tensor {
  Shape shape;
  std::vector<float> reals;
  std::vector<std::int64_t> integers;
  bool is_integer = false;
};

using TensorPtr = std::shared_ptr<const Tensor>;

}  // namespace saccade::graph
