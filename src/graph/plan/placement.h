#pragma once

#include <optional>
#include <vector>

#include "graph/plan/plan.h"

namespace saccade::graph {

// The axis that holds an image's channels, once the batch has been put in front.
constexpr int image_channel_axis = 2;

// The axes of a tensor with the batch in front, in the order that puts `axis` last.
std::vector<int> moving_to_end(int axis, std::size_t rank);

// Decides where values should be written, before any step is laid out: into their part of a
// concatenation or an output, so that no copy is needed later. Adds storages to the plan.
class Placement {
 public:
  Placement(const Graph& graph, const Layout& layout, Plan& plan);

  // The value's shape with the batch in front.
  Shape shape(ValueId value) const;

  // As choose_elements says, or f32 in a layout without FP16.
  Element element(ValueId value) const { return elements_[value]; }

  // Where the value is wanted, if anywhere. Its writer is free to put it elsewhere.
  const std::optional<View>& wish(ValueId value) const { return wishes_[value]; }

  // For a writer that can write any view: the wish when its element suits, or a new storage.
  View anywhere(ValueId value);

  // A new storage with `inner_axis` innermost, and that axis padded to `multiple`.
  View allocate(const Shape& shape, Element element, int inner_axis, int multiple = 1);

 private:
  void classify_values();
  // Whether the value is a chain's result, transposed, which the chain could write in that order.
  bool is_turned_chain(ValueId value) const;
  void pass_wishes_up(const Node& node);
  void offer(ValueId value, const std::optional<View>& view);

  const Graph& graph_;
  Plan& plan_;
  std::vector<Element> elements_;
  std::vector<bool> channels_last_;
  std::vector<std::optional<View>> wishes_;
  std::vector<const Node*> writers_;
  std::vector<int> readers_;
};

// A permutation of a graph's axes, for views that have the batch in front.
std::vector<int> behind_batch(const std::vector<int>& permutation);

}  // namespace saccade::graph
