#include "graph/passes/passes.h"

#include <algorithm>

namespace saccade::graph {

std::vector<int> count_readers(const Graph& graph) {
  std::vector<int> readers(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (const ValueId input : node.inputs) {
      ++readers[input];
    }
  }
  for (const ValueId output : graph.outputs) {
    ++readers[output];
  }
  return readers;
}

void prune(Graph& graph) {
  std::vector<bool> needed(graph.values.size());
  for (const ValueId output : graph.outputs) {
    needed[output] = true;
  }
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    for (const ValueId input : node->inputs) {
      needed[input] = needed[input] || needed[node->output];
    }
  }
  std::erase_if(graph.nodes, [&](const Node& node) { return !needed[node.output]; });
  for (std::size_t value = 0; value < needed.size(); ++value) {
    if (!needed[value]) {
      graph.values[value].constant.reset();
    }
  }
}

void optimise(Graph& graph) {
  prune(graph);
  for (const auto pass : {recognise_silu,
                          recognise_activations,
                          recognise_layer_norms,
                          fuse_norm_parameters,
                          fuse_padding,
                          fuse_deformable_attention,
                          skip_expanded_indices,
                          fuse_expectations,
                          scale_before_products,
                          reshape_before_linears,
                          slice_before_concats,
                          fuse_epilogues,
                          transpose_after_epilogues,
                          fuse_epilogues,
                          merge_branches,
                          fuse_average_pools,
                          gather_before_layers,
                          slice_before_layers,
                          sink_functions_below_slices,
                          merge_chains,
                          rejoin_splits,
                          compute_before_concats,
                          cascade_pools,
                          block_stem}) {
    pass(graph);
    prune(graph);
  }
}

}  // namespace saccade::graph
