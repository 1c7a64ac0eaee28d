#include "graph/tensor.h"

#include <limits>

namespace saccade::graph {

std::int64_t element_count(const Shape& shape) {
  std::int64_t count = 1;
  for (const std::int64_t size : shape) {
    // Saturating lets one comparison with a limit refuse any shape that a damaged file gives.
    if (__builtin_mul_overflow(count, size, &count)) {
      return std::numeric_limits<std::int64_t>::max();
    }
  }
  return count;
}

Shape dense_strides(const Shape& shape) {
  Shape strides(shape.size());
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

std::string to_string(const Shape& shape) {
  std::string text;
  for (const std::int64_t size : shape) {
    text += text.empty() ? "" : "x";
    text += size < 0 ? "?" : std::to_string(size);
  }
  return shape.empty() ? "scalar" : text;
}

}  // namespace saccade::graph
