#pragma once

#include "graph/plan/range.h"
#include "graph/tensor.h"

// The arithmetic on a quantised file's constants. Throws UsageError.
namespace saccade::graph {

// Of one of ONNX's data types.
Range range_of_type(std::int64_t type);

// Combines each number with the operand's only one, its one for that place along the axis, or its
// own one if their shapes are equal.
TensorPtr combined(const TensorPtr& tensor, Function function, const TensorPtr& operand,
                   std::int64_t axis);

// Repeats the number of each block of `size` along the axis, to fill the shape.
TensorPtr spread_over_blocks(const TensorPtr& blocks, const Shape& shape, std::int64_t axis,
                             std::int64_t size);

// Quantisers also round a head's grids and strides, which moves boxes by pixels. Numbers that all
// lie within half a step of whole ones, or of the halves between them, are taken to have been
// those.
TensorPtr with_grid_restored(const TensorPtr& tensor, float step);

}  // namespace saccade::graph
