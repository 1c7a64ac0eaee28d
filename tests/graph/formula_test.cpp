#include "graph/formula.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "graph/import/fold.h"

namespace saccade::graph {
namespace {

// Random moves and sums of a picture. Constant folding computes each value beside the graph.
class LinearGraph {
 public:
  explicit LinearGraph(unsigned seed) : random_(seed) {
    graph.inputs = {add_noise({2, 3, 4}, false)};
    last = graph.inputs[0];
    for (int step = 0; step < 8; ++step) {
      grow();
    }
  }

  Graph graph;
  std::vector<TensorPtr> numbers;  // For each value.
  ValueId last = no_value;

 private:
  int below(std::int64_t limit) { return static_cast<int>(random_() % limit); }

  ValueId add_noise(const Shape& shape, bool constant) {
    Tensor tensor{shape, std::vector<float>(element_count(shape))};
    std::ranges::generate(tensor.reals, [&] { return static_cast<float>(below(9) - 4); });
    numbers.push_back(std::make_shared<const Tensor>(tensor));
    return graph.add_value("noise", shape, constant ? numbers.back() : nullptr);
  }

  ValueId add(const Operation& operation, const std::vector<ValueId>& inputs, const Shape& shape) {
    std::vector<TensorPtr> read(inputs.size());
    std::ranges::transform(inputs, read.begin(), [&](ValueId input) { return numbers[input]; });
    numbers.push_back(std::make_shared<const Tensor>(fold(operation, read, shape, false).value()));
    return graph.add_node("node", operation, inputs, shape);
  }

  void grow() {
    Shape shape = graph.shape(last);
    const int axis = below(3);
    const int choice = below(6);
    if (choice == 0) {
      std::vector<int> order{0, 1, 2};
      std::ranges::shuffle(order, random_);
      last = add(Transpose{order}, {last}, {shape[order[0]], shape[order[1]], shape[order[2]]});
    } else if (choice == 1) {
      std::ranges::shuffle(shape, random_);
      last = add(Reshape{}, {last}, shape);
    } else if (choice == 2) {
      shape[axis] *= 2;
      last = below(2) == 0 ? add(Repeat{}, {last}, shape)
                           : add(Concat{axis}, {add_noise(graph.shape(last), true), last}, shape);
    } else if (choice == 3) {
      Slice reversed{{0, 0, 0}, {1, 1, 1}};
      reversed.starts[axis] = shape[axis] - 1;
      reversed.steps[axis] = -1;
      last = add(Elementwise{{{Function::subtract_from, 1}}}, {last, add(reversed, {last}, shape)},
                 shape);
    } else {
      const Function function = choice == 4 ? Function::multiply : Function::subtract;
      last = add(Elementwise{{{function, 1}, {Function::divide, -1, 2}}},
                 {last, add_noise({shape[1], 1}, true)}, shape);
    }
  }

  std::mt19937 random_;
};

TEST(Formula, GivesWhatTheGraphComputes) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    const LinearGraph made(seed);
    Tracer tracer(made.graph);
    const std::vector<float>& expected = made.numbers[made.last]->reals;
    for (std::int64_t element = 0; element < std::ssize(expected); element += 5) {
      const Formula formula = tracer.trace(made.last, element);
      float total = formula.constant;
      for (const Term& term : formula.terms) {
        ASSERT_EQ(term.kind, Term::Kind::pixel) << "seed " << seed;
        total += term.weight * made.numbers[term.value]->reals[term.element];
      }
      ASSERT_EQ(total, expected[element]) << "seed " << seed;
    }
  }
}

TEST(Formula, OfAVeryLongChainIsUnknown) {
  Graph graph;
  ValueId value = graph.add_value("picture", {1});
  for (int step = 0; step < 100'000; ++step) {
    value = graph.add_node("twice", Elementwise{{{Function::maximum, 1}}}, {value, value}, {1});
  }
  EXPECT_NE(Tracer(graph).trace(value, 0).only(Term::Kind::unknown), nullptr);
}

}  // namespace
}  // namespace saccade::graph
