#include "model/families/grids.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "graph/onnx/editing.h"
#include "tasks/detect/decoding.h"

namespace saccade::model {
namespace {

using graph::Shape;
using graph::ValueId;
using Form = GridOutput::Form;

constexpr int finest_stride = 4;
constexpr int coarsest_stride = 128;
constexpr int most_anchors = 3;  // Four of them would look like the next grid.

std::optional<GridOutput> fit_grid(const graph::Graph& graph, ValueId value, const Grid& grid,
                                   Form form) {
  Shape shape = graph.shape(value);
  if (shape.size() > 2 && shape[0] == 1) {
    shape.erase(shape.begin());
  }
  const auto fits = [&](std::size_t rank, std::size_t down) {
    return shape.size() == rank && shape[down] == grid.rows && shape[down + 1] == grid.columns;
  };
  const auto channels = static_cast<int>(graph::element_count(shape) / grid.cells());
  if ((form == Form::planes && fits(3, 1)) || (form == Form::channels_last && fits(3, 0))) {
    return GridOutput{value, form, channels};
  }
  if (form == Form::by_anchor && fits(4, 1)) {
    return GridOutput{value, form, channels, static_cast<int>(shape[0])};
  }
  if (form == Form::rows && shape.size() == 2 && shape[0] % grid.cells() == 0 &&
      shape[0] / grid.cells() <= most_anchors) {
    return GridOutput{value, form, channels, static_cast<int>(shape[0] / grid.cells())};
  }
  return std::nullopt;
}

std::vector<Grid> find_grids_of_form(const graph::Graph& graph, InputSize size, Form form) {
  std::vector<Grid> grids;
  std::vector<ValueId> left = graph.outputs;
  for (int stride = finest_stride; stride <= coarsest_stride; stride *= 2) {
    Grid grid = make_grid(size, stride);
    std::erase_if(left, [&](ValueId value) {
      const std::optional<GridOutput> output = fit_grid(graph, value, grid, form);
      if (output) {
        grid.outputs.push_back(*output);
      }
      return output.has_value();
    });
    if (!grid.outputs.empty()) {
      grids.push_back(std::move(grid));
    }
  }
  return left.empty() ? grids : std::vector<Grid>{};
}

}  // namespace

Grid make_grid(InputSize size, int stride) {
  return {stride, tasks::grid_cells(size.width, stride), tasks::grid_cells(size.height, stride)};
}

std::vector<Grid> find_grids(const graph::Graph& graph, InputSize size) {
  const auto is_alike = [](const GridOutput& left, const GridOutput& right) {
    return left.channels == right.channels && left.anchors == right.anchors;
  };
  for (const Form form : {Form::planes, Form::channels_last, Form::by_anchor, Form::rows}) {
    std::vector<Grid> grids = find_grids_of_form(graph, size, form);
    if (grids.size() > 1 && std::ranges::all_of(grids, [&](const Grid& grid) {
          return std::ranges::equal(grid.outputs, grids.front().outputs, is_alike);
        })) {
      return grids;
    }
  }
  return {};
}

GridDecoder::GridDecoder(graph::Graph& graph, std::vector<Grid> grids, int anchors, bool by_anchor)
    : graph_(graph), grids_(std::move(grids)), anchors_(anchors), by_anchor_(by_anchor) {
  for (const Grid& grid : grids_) {
    rows_ += grid.cells() * anchors;
  }
}

int GridDecoder::columns(ValueId table) const {
  return static_cast<int>(graph_.shape(table).back());
}

template <typename Number>
ValueId GridDecoder::constant(int columns, const Number& number) {
  std::vector<float> numbers;
  for (std::size_t index = 0; index < grids_.size(); ++index) {
    const Grid& grid = grids_[index];
    for (int row = 0; row < grid.cells() * anchors_; ++row) {
      const int cell = by_anchor_ ? row % grid.cells() : row / anchors_;
      const int anchor = by_anchor_ ? row / grid.cells() : row % anchors_;
      for (int column = 0; column < columns; ++column) {
        numbers.push_back(static_cast<float>(
            number(Row{index, anchor, cell % grid.columns, cell / grid.columns}, column)));
      }
    }
  }
  const Shape shape{1, rows_, columns};
  return graph_.add_value("grid", shape, graph::real_tensor(shape, std::move(numbers)));
}

ValueId GridDecoder::reshape(ValueId value, Shape shape) {
  return graph_.add_node("rows", graph::Reshape{}, {value}, std::move(shape));
}

ValueId GridDecoder::table(std::size_t output) {
  const std::int64_t values = grids_.front().outputs.at(output).channels / anchors_;
  std::vector<ValueId> parts;
  for (const Grid& grid : grids_) {
    const GridOutput& own = grid.outputs.at(output);
    ValueId value = own.value;
    if (own.form == Form::planes) {
      value = graph_.add_node("cells", graph::Transpose{{0, 2, 1}},
                              {reshape(value, {1, own.channels, grid.cells()})},
                              {1, grid.cells(), own.channels});
    }
    parts.push_back(reshape(value, {1, std::int64_t{grid.cells()} * anchors_, values}));
  }
  return graph_.add_node("grids", graph::Concat{1}, std::move(parts), {1, rows_, values});
}

ValueId GridDecoder::slice(ValueId table, int first, int count) {
  Shape shape = graph_.shape(table);
  graph::Slice part{Shape(shape.size(), 0), Shape(shape.size(), 1)};
  part.starts.back() = first;
  shape.back() = count;
  return graph_.add_node("columns", std::move(part), {table}, shape);
}

ValueId GridDecoder::join(std::vector<ValueId> tables) {
  Shape shape = graph_.shape(tables.front());
  shape.back() = 0;
  for (const ValueId table : tables) {
    shape.back() += columns(table);
  }
  return graph_.add_node("detections", graph::Concat{static_cast<int>(shape.size()) - 1},
                         std::move(tables), shape);
}

ValueId GridDecoder::compute(std::vector<ValueId> inputs, std::vector<Link> links) {
  Shape shape = graph_.shape(inputs.front());
  return graph_.add_node("decoding", graph::Elementwise{std::move(links)}, std::move(inputs),
                         std::move(shape));
}

ValueId GridDecoder::lengths(ValueId table) {
  const ValueId strides =
      constant(1, [&](const Row& row, int /*column*/) { return grids_[row.grid].stride; });
  return compute({table, strides}, {{Function::multiply, 1}});
}

ValueId GridDecoder::places(ValueId table) {
  const ValueId cells = constant(
      columns(table), [](const Row& row, int column) { return column % 2 == 0 ? row.x : row.y; });
  return lengths(compute({table, cells}, {{Function::add, 1}}));
}

ValueId GridDecoder::boxes_from_distances(ValueId distances, float origin) {
  using enum Function;
  const std::vector sides{slice(distances, 2, 2), slice(distances, 0, 2)};
  return join({places(compute(sides, {{subtract, 1}, {multiply, -1, 0.5F}, {add, -1, origin}})),
               lengths(compute(sides, {{add, 1}}))});
}

ValueId GridDecoder::distances_from_distributions(ValueId logits) {
  const Shape shape{1, rows_, 4, columns(logits) / 4};
  std::vector<float> bins(shape.back());
  std::iota(bins.begin(), bins.end(), 0.0F);
  const ValueId shares =
      graph_.add_node("distributions", graph::Softmax{}, {reshape(logits, shape)}, shape);
  graph::Linear mean{graph::real_tensor({1, shape.back(), 1, 1}, std::move(bins)),
                     graph::real_tensor({1}, {0})};
  return reshape(graph_.add_node("distances", std::move(mean), {shares}, {1, rows_, 4, 1}),
                 {1, rows_, 4});
}

ValueId GridDecoder::scored_points(ValueId table) {
  const int count = columns(table) / 3;
  const ValueId points = reshape(table, {1, rows_, count, 3});
  const ValueId offsets = compute({slice(points, 0, 2)}, {{Function::multiply, -1, 2}});
  const ValueId pixels = places(reshape(offsets, {1, rows_, std::int64_t{2} * count}));
  return reshape(join({reshape(pixels, {1, rows_, count, 2}),
                       compute({slice(points, 2, 1)}, {{Function::sigmoid}})}),
                 graph_.shape(table));
}

ValueId GridDecoder::anchor_sizes(const std::vector<float>& sizes) {
  return constant(2, [&](const Row& row, int column) {
    return sizes.at((row.grid * anchors_ + row.anchor) * 2 + column);
  });
}

}  // namespace saccade::model
