#pragma once

#include <vector>

#include "graph/graph.h"

// Rewrites that keep a graph's results. Each may leave nodes that nothing reads.
namespace saccade::graph {

// Runs them all.
void optimise(Graph& graph);

// Drops the nodes and constants that no output needs.
void prune(Graph& graph);

// x * sigmoid(x) becomes one function.
void recognise_silu(Graph& graph);

// GELU and hard-swish, spelled out, become one function each.
void recognise_activations(Graph& graph);

// (x - mean) / sqrt(variance + epsilon) becomes a layer, whose squares cannot overflow FP16.
void recognise_layer_norms(Graph& graph);

// Moves a scale and a bias into the normalisation before them.
void fuse_norm_parameters(Graph& graph);

// Moves borders of zeros into the padding of the convolution after them.
void fuse_padding(Graph& graph);

// Sums a grid's weighted samples as they are taken, so that they are never stored.
void fuse_deformable_attention(Graph& graph);

// Gathers by indices as they were before they were repeated along other axes.
void skip_expanded_indices(Graph& graph);

// Moves scales, biases, activations and residuals into the convolution or linear layer before them.
void fuse_epilogues(Graph& graph);

// A linear layer's transpose moves past a scale and a residual, which the layer can then take.
void transpose_after_epilogues(Graph& graph);

// Applies a function after a split rather than before it, where it can join each part's chain.
void sink_functions_below_slices(Graph& graph);

// Joins consecutive elementwise nodes, so that their intermediate results are never stored.
void merge_chains(Graph& graph);

// Two convolutions of one input that are added, one of them 1x1, become one, as RepVGG's do.
void merge_branches(Graph& graph);

// A reshape that keeps a linear layer's rows moves before it, out of the way of its epilogue.
void reshape_before_linears(Graph& graph);

// A slice that is exactly one part of a concatenation takes that part, so others may not be needed.
void slice_before_concats(Graph& graph);

// A factor below 1 moves from a matrix product to its smaller first operand. That saves a pass over
// attention's scores, which unscaled could also overflow FP16.
void scale_before_products(Graph& graph);

// A gather of rows moves above the linear layers before it, which then work on those rows alone.
void gather_before_layers(Graph& graph);

// So does a slice of rows, past norms and residuals too. A vision transformer's last block then
// finishes only its class token.
void slice_before_layers(Graph& graph);

// The mean of each 2x2 block and a 1x1 convolution of that become one convolution.
void fuse_average_pools(Graph& graph);

// A softmax and a weighted sum of its shares, which is how a box's sides are read from
// distributions, become one routine.
void fuse_expectations(Graph& graph);

// Where a concatenation puts the parts of a split side by side again, it takes the whole, which its
// layer can then write in place.
void rejoin_splits(Graph& graph);

// Where a concatenation of views only feeds functions and expectations, these read its parts where
// they lie and write the concatenation themselves, which saves copying the parts.
void compute_before_concats(Graph& graph);

// Computes a large pooling window from a smaller one of the same input.
void cascade_pools(Graph& graph);

// Turns a first layer that halves the picture into a convolution over 2x2 blocks of pixels, which
// has enough channels to fill tensor cores, and a patch embedding into a 1x1 one over its patches.
// Sets Graph::input_block.
void block_stem(Graph& graph);

// For each value. Being an output of the graph counts as one.
std::vector<int> count_readers(const Graph& graph);

// Whether it multiplies or divides by a constant number.
inline bool is_factor(const Link& link) {
  return link.input < 0 &&
         (link.function == Function::multiply || link.function == Function::divide);
}

// Who writes and reads each value, as the graph stood when this was made.
template <typename NodeType>
class BasicWiring {
 public:
  explicit BasicWiring(auto& graph)
      : writers_(graph.values.size()), readers_(count_readers(graph)) {
    for (NodeType& node : graph.nodes) {
      writers_[node.output] = &node;
    }
  }

  // Null for inputs and constants.
  NodeType* writer(ValueId value) const { return writers_[value]; }
  int readers(ValueId value) const { return readers_[value]; }

  // The value's writer, when it does this operation and nothing else reads the value.
  template <typename Wanted>
  NodeType* private_writer(ValueId value) const {
    NodeType* node = writer(value);
    const bool fits = node != nullptr && std::holds_alternative<Wanted>(node->operation);
    return fits && readers(value) == 1 ? node : nullptr;
  }

 private:
  std::vector<NodeType*> writers_;
  std::vector<int> readers_;
};

using Wiring = BasicWiring<Node>;
using ConstWiring = BasicWiring<const Node>;

// A Blend's table that averages `size` neighbours at every `stride`, for `count` places.
std::vector<float> averaging_taps(int size, int stride, std::int64_t count);

}  // namespace saccade::graph
