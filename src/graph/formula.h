#pragma once

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "graph/graph.h"
#include "graph/plan/range.h"

// Follows single elements back through a graph that is not yet optimised, to the layers or pixels
// that they are made of. Recognition uses it to see what a network's inputs and outputs mean.
namespace saccade::graph {

// One filter of a convolution or linear layer.
struct Filter {
  ValueId layer = no_value;  // The layer's output.
  std::int64_t index = 0;

  friend bool operator==(const Filter&, const Filter&) = default;
};

// A number that is only known at run time.
struct Term {
  enum class Kind {
    pixel,     // An element of the graph's input.
    logit,     // What a layer gives, with no activation. Other layers come before that one.
    share,     // A sigmoid, or a share of a softmax.
    function,  // Another function of one logit or share, or the mean of a distribution.
    product,   // Of two shares, or a function of that.
    index,     // A place in a ranking.
    unknown,
  };

  Kind kind = Kind::unknown;
  ValueId value = no_value;  // These two tell one term from another.
  std::int64_t element = 0;
  float weight = 1;
  Filter filter;        // That it is a function of, where there is just one.
  Filter other_filter;  // That of a product's second factor.

  bool is_same_number(const Term& other) const {
    return value == other.value && element == other.element;
  }
};

// A constant plus weighted terms. Clipping and rounding show only in the range.
struct Formula {
  float constant = 0;
  std::vector<Term> terms;
  Range range;

  // Null unless it has exactly one term, and of that kind.
  const Term* only(Term::Kind kind) const;

  // 0 for a term that it lacks.
  float weight_of(const Term& term) const;
};

// Whether the node is a convolution or linear layer, other than a small and sparse square matrix,
// which only reorders, scales or adds a few values.
bool is_real_layer(const Node& node);

class Tracer {
 public:
  // Nodes that the graph gets later cannot be traced.
  explicit Tracer(const Graph& graph);

  // `element` counts in row-major order. Where the network picks one of many at run time, the
  // trace takes the one that lies the share `place` of the way along them.
  Formula trace(ValueId value, std::int64_t element, double place = 0);

 private:
  struct Facts {
    int writer = -1;
    bool follows_layer = false;  // At any distance.
    bool holds_shares = false;   // Those of a softmax, perhaps weighted.
    ValueId logits_of = no_value;
  };

  Facts facts_after(const Node& node) const;
  Formula follow(ValueId value, std::int64_t element, int depth);
  Formula follow_node(const Node& node, std::int64_t element, int depth);
  Formula follow_chain(const Node& node, const Shape& at, Term made, int depth);
  Formula follow_matrix(const Node& node, Shape at, int depth);
  Formula follow_routine(const Node& node, const Shape& at, Term made, int depth);

  const Graph& graph_;
  std::vector<Facts> facts_;
  std::int64_t steps_left_;
  double place_ = 0;
  std::map<std::pair<ValueId, std::int64_t>, Formula> followed_;  // In this trace.
};

}  // namespace saccade::graph
