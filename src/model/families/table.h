#pragma once

#include <span>
#include <string>
#include <vector>

#include "graph/formula.h"
#include "model/families/assembly.h"

// Holds a detector's outputs to what its family expects of them, by how the graph computes each
// column. What differs in a known way is converted by added nodes, and what is shown to be
// something else is refused. A column that shows nothing is taken at the family's word.
namespace saccade::model {

// An output of 1 x rows x columns, or the other way round, in a graph that is not yet optimised.
class Table {
 public:
  Table(graph::Graph& graph, graph::Tracer& tracer, graph::ValueId value, bool transposed);

  const graph::Graph& graph() const { return graph_; }
  int columns() const;

  // In the row that lies the share `place` of the way down.
  graph::Formula trace(int column, double place = 0) const;

  // In a few dozen rows from all over the table, from the first to the last.
  std::vector<graph::Formula> sample(int column) const;

  // These add nodes. The links' first input is `part`, and their second `operand`.
  graph::ValueId slice(int first, int count);
  graph::ValueId compute(graph::ValueId part, std::vector<Link> links,
                         graph::ValueId operand = graph::no_value);
  graph::ValueId pair(float first, float second);
  graph::ValueId join(std::vector<graph::ValueId> parts);

 private:
  graph::Graph& graph_;
  graph::Tracer& tracer_;
  graph::ValueId value_;
  int axis_;  // Of the columns.
};

// Of the formulas' constants, which hold a YOLO's anchors.
graph::Range range_of_constants(std::span<const graph::Formula> formulas);

// Some of a table's columns as they are to be read. There are no parts if they stay as they are.
struct Columns {
  std::vector<graph::ValueId> parts;
  std::vector<std::string> remarks;  // What was found, such as "its boxes are corners".
};

struct Boxes : Columns {
  bool from_distances = false;  // To an anchor's four sides, as in YOLOs without an objectness.
  bool is_traced = false;       // The graph showed what they are.
};

struct Scores : Columns {
  tasks::ExtraOutput points;  // The corners or landmarks among them.
};

// The first four columns. Settles whether a YOLOX decodes its own. Throws UsageError.
Boxes confirm_boxes(Table& table, Head& head, const Family& family, int width, int height);

// The others. Settles the number of classes. `labels` is how many are named. Throws UsageError.
Scores confirm_scores(Table& table, Head& head, const Boxes& boxes, std::optional<int> labels);

// Both, for a graph whose first output has the scores and whose last has the boxes. Adds its
// remarks, and any points. Throws UsageError.
void confirm_head(graph::Graph& graph, Assembly& assembly, const Signature& signature,
                  std::optional<int> labels);

}  // namespace saccade::model
