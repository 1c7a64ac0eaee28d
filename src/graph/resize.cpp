#include "graph/resize.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "graph/extent.h"
#include "graph/import/call.h"
#include "graph/passes/passes.h"

namespace saccade::graph {
namespace {

using Axes = std::vector<Extent>;
using Kind = Factor::Kind;

constexpr std::string_view tied_to_positions =
    "works on positions that hold only at the file's size";
constexpr std::string_view mismatched = "combines tensors whose sizes would no longer match";

void require(bool holds, std::string_view otherwise) {
  if (!holds) {
    throw UsageError(std::string(otherwise));
  }
}

Axes fixed_axes(const Shape& shape) {
  Axes axes(shape.size());
  std::ranges::transform(shape, axes.begin(), fixed_extent);
  return axes;
}

Shape shape_after(const Axes& axes, std::int64_t limit) {
  Shape shape(axes.size());
  std::ranges::transform(axes, shape.begin(), length_after);
  require(element_count(shape) <= limit, "would make a tensor that is too large");
  return shape;
}

// Of one input of a node: for each of its axes, the output's axis that it runs along, or -1.
using Alignment = std::vector<int>;

Alignment from_the_end(std::size_t rank, std::size_t output_rank) {
  Alignment alignment(rank);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    alignment[axis] = static_cast<int>(axis + output_rank - rank);
  }
  return alignment;
}

class Resizer {
 public:
  Resizer(Graph& graph, std::int64_t height, std::int64_t width)
      : graph_(graph), axes_(graph.values.size()) {
    for (std::size_t value = 0; value < axes_.size(); ++value) {
      axes_[value] = fixed_axes(graph.values[value].shape);
    }
    Shape& shape = graph.input_shapes.front();
    picture_ = {shape[2], shape[3]};
    Axes& input = axes_[graph.inputs.front()];
    input[2] = {{Kind::rows, shape[2], height}};
    input[3] = {{Kind::columns, shape[3], width}};
    shape = shape_after(input, max_elements);
    graph.values[graph.inputs.front()].shape = shape;
  }

  void resize(Node& node) {
    node_ = &node;
    shape_ = graph_.shape(node.output);
    Axes axes =
        std::visit([&](const auto& operation) { return follow(operation); }, node.operation);
    graph_.values[node.output].shape = shape_after(axes, max_elements);
    axes_[node.output] = std::move(axes);
  }

 private:
  const Axes& input(std::size_t index) const { return axes_[node_->inputs[index]]; }
  bool is_constant(std::size_t index) const {
    return graph_.values[node_->inputs[index]].constant != nullptr;
  }

  Axes follow(const Conv& conv) const { return slide(conv.window, true); }
  Axes follow(const MaxPool& pool) const { return slide(pool.window, false); }
  Axes follow(const Softmax& /*softmax*/) const { return input(0); }
  Axes follow(const Linear& /*linear*/) const { return weigh_last_axis(); }
  Axes follow(const LayerNorm& /*norm*/) const { return weigh_last_axis(); }
  Axes follow(const Reshape& /*reshape*/) const { return regrouped(input(0), shape_); }

  Axes follow(const Transpose& transpose) const {
    Axes axes;
    for (const int from : transpose.permutation) {
      axes.push_back(input(0)[from]);
    }
    return axes;
  }

  Axes follow(const Repeat& /*repeat*/) const {
    Axes axes = input(0);
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      const std::int64_t times = shape_[axis] / length_before(axes[axis]);
      if (times > 1) {
        axes[axis] = with_length(axes[axis], shape_[axis], length_after(axes[axis]) * times);
      }
    }
    return axes;
  }

  // Rows and columns are taken whole, or every so many of them.
  Axes follow(const Slice& slice) const {
    Axes axes = input(0);
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      const std::int64_t step = slice.steps[axis];
      const std::int64_t after = length_after(axes[axis]);
      if (varies(axes[axis])) {
        require(step > 0 && shape_[axis] * step == length_before(axes[axis]), tied_to_positions);
        require(after % step == 0, not_a_multiple);
      }
      if (step != 1 || shape_[axis] != length_before(axes[axis])) {
        axes[axis] = with_length(axes[axis], shape_[axis], after / step);
      }
    }
    return axes;
  }

  Axes follow(const Concat& concat) {
    Alignment alignment = from_the_end(shape_.size(), shape_.size());
    alignment[concat.axis] = -1;
    std::vector<Extent> parts;
    for (std::size_t index = 0; index < node_->inputs.size(); ++index) {
      parts.push_back(input(index)[concat.axis]);
      const Extent& part = parts.back();
      if (part.size() == 1 && part.front().kind == Kind::joined) {
        const std::vector<Extent> inner = part.front().parts;
        parts.insert(parts.erase(parts.end() - 1), inner.begin(), inner.end());
      } else {
        require(std::ranges::count(part, Kind::joined, &Factor::kind) == 0, tied_to_positions);
      }
    }
    require(parts.size() <= max_parts, tied_to_positions);
    Axes axes = share(std::vector(node_->inputs.size(), alignment));
    axes[concat.axis] = joined_extent(std::move(parts));
    return axes;
  }

  Axes follow(const Elementwise& chain) {
    for (const Link& link : chain.links) {
      // Indices count classes, of which there can be as many as the picture has pixels.
      if (link.input < 0 && !graph_.values[node_->inputs[0]].integer) {
        refuse_picture_size(link.scalar);
      }
    }
    std::vector<Alignment> alignments;
    alignments.reserve(node_->inputs.size());
    for (std::size_t index = 0; index < node_->inputs.size(); ++index) {
      alignments.push_back(from_the_end(input(index).size(), shape_.size()));
    }
    return share(alignments);
  }

  Axes follow(const MatMul& /*product*/) {
    require(input(0).back() == input(1)[input(1).size() - 2], has_weights_for_positions);
    Alignment left = from_the_end(input(0).size(), shape_.size());
    Alignment right = from_the_end(input(1).size(), shape_.size());
    left.back() = -1;
    right[right.size() - 2] = -1;
    return share({left, right});
  }

  Axes follow(const Apply& apply) {
    if (const std::optional<Window> window = find_average_pool(apply)) {
      return renew_average_pool(*window);
    }
    std::vector<Alignment> alignments;
    for (std::size_t index = 0; index < node_->inputs.size(); ++index) {
      Alignment& alignment =
          alignments.emplace_back(from_the_end(input(index).size(), input(index).size()));
      for (const int axis : apply.input_axes[index]) {
        alignment[axis] = -1;
        check_own_axis(apply, index, input(index)[axis]);
      }
    }
    return share(alignments);
  }

  // Only a small one with no padding. A large one is more likely an adaptive pool, whose window
  // follows the picture's size.
  std::optional<Window> find_average_pool(const Apply& apply) const {
    constexpr int largest = 3;
    if (!std::holds_alternative<Blend>(apply.routine) || shape_.size() != 4 ||
        apply.input_axes[0] != std::vector{2, 3}) {
      return std::nullopt;
    }
    Window window;
    for (const int side : {0, 1}) {
      const Tensor& table = *graph_.values[node_->inputs[1 + side]].constant;
      const std::int64_t count = shape_[2 + side];
      const int size = window.size[side] = static_cast<int>(table.shape.back() / 2);
      const int stride = window.stride[side] =
          count > 1 ? static_cast<int>(table.reals[table.shape.back()]) : 0;
      if (size > largest || stride < 1 || stride > size ||
          count != (length_before(input(0)[2 + side]) - size) / stride + 1 ||
          table.reals != averaging_taps(size, stride, count)) {
        return std::nullopt;
      }
    }
    return window;
  }

  Axes renew_average_pool(const Window& window) {
    Axes axes = slide(window, false);
    for (const int side : {0, 1}) {
      Shape shape = graph_.shape(node_->inputs[1 + side]);
      shape[2 + side] = length_after(axes[2 + side]);
      const Tensor table{shape,
                         averaging_taps(window.size[side], window.stride[side], shape[2 + side])};
      node_->inputs[1 + side] =
          graph_.add_value("taps", shape, std::make_shared<const Tensor>(table));
      axes_.push_back(fixed_axes(shape));
    }
    return axes;
  }

  void check_own_axis(const Apply& apply, std::size_t index, const Extent& extent) const {
    if (std::holds_alternative<Gather>(apply.routine)) {
      // Either the table or the indices would be those of the old size.
      require(!is_constant(index) && (!varies(extent) || !is_constant(1)), tied_to_positions);
    } else if (!varies(extent)) {
      return;
    } else if (const auto* reduce = std::get_if<Reduce>(&apply.routine)) {
      require(reduce->kind != Reduce::Kind::sum && reduce->kind != Reduce::Kind::product,
              "adds up all of the picture's cells");
    } else if (std::holds_alternative<TopK>(apply.routine)) {
      // An index into one grid is there to be divided by its width.
      require(extent.size() == 1 && extent.front().kind == Kind::joined, tied_to_positions);
      require(
          apply.output_axes.empty() || shape_[apply.output_axes.front()] <= length_after(extent),
          "keeps more anchors than the picture would have");
    } else {
      require(false, tied_to_positions);
    }
  }

  Axes weigh_last_axis() const {
    Axes axes = input(0);
    require(!varies(axes.back()), has_weights_for_positions);
    axes.back() = fixed_extent(shape_.back());
    return axes;
  }

  Axes slide(const Window& window, bool has_weights) const {
    Axes axes = input(0);
    if (has_weights) {
      require(!varies(axes[1]), has_weights_for_positions);
      axes[1] = fixed_extent(shape_[1]);
    }
    for (const int side : {0, 1}) {
      Extent& extent = axes[2 + side];
      const std::int64_t length = shape_[2 + side];
      const int stride = window.stride[side];
      if (window.size[side] == 1 && stride == 1 && length == length_before(extent)) {
        continue;
      }
      const std::int64_t growth = length_after(extent) - length_before(extent);
      require(!varies(extent) || length > 1, "has a window as large as the picture");
      require(growth % stride == 0 && length + growth / stride > 0, not_a_multiple);
      extent = with_length(extent, length, length + growth / stride);
    }
    return axes;
  }

  static Extent with_length(const Extent& extent, std::int64_t before, std::int64_t after) {
    if (!varies(extent)) {
      return fixed_extent(before);
    }
    const std::optional<Kind> side = side_of(extent);
    if (!side || before == 1) {
      throw UsageError(std::string(tied_to_positions));
    }
    return {{*side, before, after}};
  }

  // The output's axes, where the inputs agree on them. Constants along them are made anew.
  Axes share(const std::vector<Alignment>& alignments) {
    Axes axes = fixed_axes(shape_);
    std::vector<bool> settled(axes.size());
    for (std::size_t index = 0; index < alignments.size(); ++index) {
      for (std::size_t own = 0; own < alignments[index].size() && !is_constant(index); ++own) {
        const int axis = alignments[index][own];
        const Extent& extent = input(index)[own];
        if (axis >= 0 && !extent.empty()) {
          require(!settled[axis] || axes[axis] == extent, mismatched);
          axes[axis] = extent;
          settled[axis] = true;
        }
      }
    }
    for (std::size_t index = 0; index < alignments.size(); ++index) {
      if (is_constant(index)) {
        renew_constant(index, alignments[index], axes);
      }
    }
    return axes;
  }

  void renew_constant(std::size_t index, const Alignment& alignment, const Axes& output) {
    constexpr std::size_t few = 16;
    const Value old = graph_.values[node_->inputs[index]];
    Axes axes = input(index);
    for (std::size_t own = 0; own < axes.size(); ++own) {
      if (alignment[own] >= 0 && !axes[own].empty()) {
        axes[own] = output[alignment[own]];
      }
    }
    if (std::ranges::none_of(axes, varies)) {
      for (std::size_t at = 0; at < old.constant->reals.size() && old.constant->reals.size() <= few;
           ++at) {
        refuse_picture_size(old.constant->reals[at]);
      }
      return;
    }
    const Shape shape = shape_after(axes, max_generated_elements);
    std::optional<Tensor> made = regridded(*old.constant, axes, picture_);
    if (!made) {
      throw UsageError(
          "has a constant for each position that is no grid of anchors, such as a position "
          "embedding");
    }
    const ValueId value =
        graph_.add_value(old.name, shape, std::make_shared<const Tensor>(std::move(*made)));
    graph_.values[value].integer = old.integer;
    node_->inputs[index] = value;
    axes_.push_back(std::move(axes));
  }

  // Such a number turns pixels into fractions or back, or clips to the picture.
  void refuse_picture_size(float number) const {
    for (const std::int64_t side : picture_) {
      const auto length = static_cast<float>(side);
      require(number != length && number != length - 1 && std::abs(number * length - 1) > 1e-3F,
              "has the picture's size among its constants");
    }
  }

  static constexpr std::size_t max_parts = 64;
  static constexpr std::string_view has_weights_for_positions = "has weights for each position";
  static constexpr std::string_view not_a_multiple =
      "cannot divide the new size by its stride; both sides are usually multiples of 32, or of 64 "
      "for a P6 model";

  Graph& graph_;
  std::vector<Axes> axes_;  // For each value.
  Shape picture_;           // The file's own height and width.
  Node* node_ = nullptr;
  Shape shape_;  // The node's output at the file's size.
};

}  // namespace

void resize_picture(Graph& graph, std::int64_t height, std::int64_t width) {
  const Shape& input = graph.input_shapes.front();
  // An axis of 1 cannot be followed through a reshape.
  require(input[2] > 1 && input[3] > 1, "its input has a side of one pixel");
  prune(graph);
  Resizer resizer(graph, height, width);
  for (Node& node : graph.nodes) {
    try {
      resizer.resize(node);
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("the node '{}' {}", node.name, error.what()));
    }
  }
}

}  // namespace saccade::graph
