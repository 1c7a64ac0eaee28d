#pragma once

#include <optional>
#include <vector>

#include "graph/formula.h"
#include "model/options.h"

// For heads that give the raw values of their grids: which output belongs to which grid, and the
// nodes that decode them.
namespace saccade::model {

// Some of the values that a head has for the cells of one grid.
struct GridOutput {
  enum class Form {
    planes,         // channels x height x width
    channels_last,  // height x width x channels
    by_anchor,      // anchors x height x width x values
    rows,           // (cells * anchors) x values
  };

  graph::ValueId value = graph::no_value;
  Form form = Form::rows;
  int channels = 0;  // For each cell, over all of its anchors.
  int anchors = 0;   // For each cell, or 0 where the shape does not show it.
};

struct Grid {
  int stride = 0;
  int columns = 0;
  int rows = 0;
  std::vector<GridOutput> outputs;  // In the file's order.

  int cells() const { return columns * rows; }
};

Grid make_grid(InputSize size, int stride);

// From the finest to the coarsest. Empty unless every output is of a grid, and there are several
// grids, whose outputs are alike.
std::vector<Grid> find_grids(const graph::Graph& graph, InputSize size);

// Adds nodes on tables of 1 x rows x columns, which have a row for each anchor of all the grids.
class GridDecoder {
 public:
  // With `by_anchor`, a grid's rows list all its cells for one anchor, and then for the next.
  GridDecoder(graph::Graph& graph, std::vector<Grid> grids, int anchors, bool by_anchor);

  int rows() const { return rows_; }
  int columns(graph::ValueId table) const;

  // The output at that place of each grid, as one table.
  graph::ValueId table(std::size_t output);

  graph::ValueId slice(graph::ValueId table, int first, int count);
  graph::ValueId join(std::vector<graph::ValueId> tables);
  graph::ValueId compute(std::vector<graph::ValueId> inputs, std::vector<Link> links);

  // Multiplies by each row's stride.
  graph::ValueId lengths(graph::ValueId table);

  // Pairs of x and y, in cells from each row's own, become pixels.
  graph::ValueId places(graph::ValueId table);

  // Distances in cells, to the left, top, right and bottom, become a centre and a size. They start
  // from `origin`, which is 0 for the cell's corner and 0.5 for its middle.
  graph::ValueId boxes_from_distances(graph::ValueId distances, float origin);

  // The means of four distributions over 0, 1, 2..., from their logits.
  graph::ValueId distances_from_distributions(graph::ValueId logits);

  // Points of an x and a y in half cells and a logit become pixels and a probability.
  graph::ValueId scored_points(graph::ValueId table);

  // `sizes` has a width and a height for each anchor of each grid.
  graph::ValueId anchor_sizes(const std::vector<float>& sizes);

 private:
  struct Row {
    std::size_t grid = 0;
    int anchor = 0;
    int x = 0;
    int y = 0;
  };

  template <typename Number>
  graph::ValueId constant(int columns, const Number& number);
  graph::ValueId reshape(graph::ValueId value, graph::Shape shape);

  graph::Graph& graph_;
  std::vector<Grid> grids_;
  int anchors_;
  bool by_anchor_;
  int rows_ = 0;
};

}  // namespace saccade::model
