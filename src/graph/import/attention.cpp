// Operators that are several matrix products, or one in disguise.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>

#include "graph/import/builders.h"

namespace saccade::graph {
namespace {

// An operand of Einsum, with a letter for each axis. An ellipsis's axes get digits, from the right.
struct Term {
  ValueId value = no_value;
  std::string labels;
};

bool has(std::string_view labels, char label) {
  return labels.find(label) != labels.npos;
}

std::string spell_out(const Call& call, std::string labels, std::size_t rank) {
  if (const std::size_t dots = labels.find("..."); dots != labels.npos) {
    const std::string_view digits = "543210";
    const std::size_t named = labels.size() - 3;
    call.require(named <= rank && rank - named <= digits.size(), "its equation does not fit");
    labels.replace(dots, 3, digits.substr(digits.size() - (rank - named)));
  }
  call.require(labels.size() == rank && !has(labels, '.'), "its equation does not fit");
  for (const char label : labels) {
    call.require(std::ranges::count(labels, label) == 1, "diagonals are not supported");
  }
  return labels;
}

// Sums over the axes that are not wanted, and puts the others in the wanted order.
ValueId arrange(Call& call, const Term& term, std::string_view wanted) {
  std::vector<int> order;
  Shape shape;
  for (const char label : wanted) {
    call.require(has(term.labels, label), "its equation does not fit");
    order.push_back(static_cast<int>(term.labels.find(label)));
    shape.push_back(call.shape_of(term.value)[order.back()]);
  }
  std::vector<int> summed;
  for (int axis = 0; axis < std::ssize(term.labels); ++axis) {
    if (!has(wanted, term.labels[axis])) {
      summed.push_back(axis);
      order.push_back(axis);
    }
  }
  const ValueId sums = reduce(call, Reduce::Kind::sum, term.value, summed);
  return call.reshape(call.transpose(sums, order), shape);
}

Term contract(Call& call, const Term& left, const Term& right, std::string_view needed) {
  std::string batch;
  std::string rows;
  std::string depth;
  std::string columns;
  for (const char label : left.labels) {
    if (has(right.labels, label)) {
      (has(needed, label) ? batch : depth) += label;
    } else if (has(needed, label)) {
      rows += label;
    }
  }
  std::ranges::copy_if(right.labels, std::back_inserter(columns),
                       [&](char label) { return has(needed, label) && !has(left.labels, label); });
  const auto sizes = [&](const Term& term, std::string_view labels) {
    Shape shape;
    for (const char label : labels) {
      shape.push_back(call.shape_of(term.value)[term.labels.find(label)]);
    }
    return shape;
  };
  const auto matrices = [&](const Term& term, const std::string& down, const std::string& across) {
    Shape shape = sizes(term, batch);
    shape.insert(shape.end(),
                 {element_count(sizes(term, down)), element_count(sizes(term, across))});
    return call.reshape(arrange(call, term, batch + down + across), shape);
  };
  call.require(sizes(left, depth) == sizes(right, depth), "its operands' sizes do not match");
  const ValueId first = matrices(left, rows, depth);
  const ValueId product = multiply_matrices(call, first, matrices(right, depth, columns));
  Shape shape = call.shape_of(product);
  shape.resize(batch.size());
  for (const Shape& part : {sizes(left, rows), sizes(right, columns)}) {
    shape.insert(shape.end(), part.begin(), part.end());
  }
  return {call.reshape(product, shape), batch + rows + columns};
}

Results einsum(Call& call) {
  constexpr std::size_t most_operands = 8;
  std::string equation = call.text("equation", "");
  std::erase(equation, ' ');
  const std::size_t arrow = equation.find("->");
  const std::string operands = equation.substr(0, arrow) + ",";
  call.require(std::ranges::none_of(equation, [](char c) { return c >= '0' && c <= '9'; }) &&
                   std::cmp_equal(std::ranges::count(operands, ','), call.input_count()),
               "its equation does not fit");
  call.require(call.input_count() <= most_operands, "it has too many operands");
  std::vector<Term> terms;
  std::map<char, int> uses;
  for (std::size_t start = 0; start < operands.size(); start = operands.find(',', start) + 1) {
    const std::string labels = operands.substr(start, operands.find(',', start) - start);
    terms.push_back(
        {call.input(terms.size()), spell_out(call, labels, call.shape(terms.size()).size())});
    for (const char label : terms.back().labels) {
      ++uses[label];
    }
  }
  std::string hidden;
  std::string once;
  for (const auto& [label, count] : uses) {
    if (label >= '0' && label <= '9') {
      hidden.insert(hidden.begin(), label);
    } else if (count == 1) {
      once += label;
    }
  }
  std::string result = arrow == equation.npos ? "..." + once : equation.substr(arrow + 2);
  const bool dotted = result.find("...") != result.npos;
  result = spell_out(call, result, dotted ? result.size() - 3 + hidden.size() : result.size());
  Term product = terms[0];
  for (std::size_t index = 1; index < terms.size(); ++index) {
    std::string needed = result;
    for (const Term& later : std::span(terms).subspan(index + 1)) {
      needed += later.labels;
    }
    product = contract(call, product, terms[index], needed);
  }
  return {arrange(call, product, result)};
}

// As [batch, heads, length, width].
ValueId read_heads(Call& call, std::size_t index, std::string_view count) {
  const Shape shape = call.shape(index);
  call.require(element_count(shape) > 0, "one of its inputs is empty");
  if (shape.size() == 4) {
    return call.input(index);
  }
  const std::int64_t heads = call.integer(count, 0);
  call.require(shape.size() == 3 && heads > 0 && shape[2] % heads == 0,
               fmt::format("{} cannot be split into {} heads", to_string(shape), heads));
  const Shape split{shape[0], shape[1], heads, shape[2] / heads};
  return call.transpose(call.reshape(call.input(index), split), {0, 2, 1, 3});
}

// Keys or values, with each head repeated for its group of queries.
ValueId read_shared_heads(Call& call, std::size_t index, std::int64_t heads) {
  const ValueId value = read_heads(call, index, "kv_num_heads");
  Shape shape = call.shape_of(value);
  call.require(heads % shape[1] == 0, "its numbers of heads do not match");
  return std::exchange(shape[1], heads) == heads ? value : call.emit(Repeat{}, {value}, shape);
}

// What is added to the scores, if anything.
std::optional<ValueId> read_bias(Call& call, const Shape& scores) {
  std::optional<ValueId> bias;
  if (call.has_input(3)) {
    const Shape shape = call.shape(3);
    call.require(
        !shape.empty() && shape.back() == scores[3] &&
            call.broadcast_shape(shape, scores) == scores,
        fmt::format("a mask of {} does not fit scores of {}", to_string(shape), to_string(scores)));
    bias = call.is_integer(call.input(3))
               ? call.unary(Function::log, call.retype(call.input(3), false))
               : call.input(3);
  }
  if (call.integer("is_causal", 0) != 0) {
    Tensor causal{{scores[2], scores[3]}};
    call.check_size(causal.shape);
    for (std::int64_t index = 0; index < element_count(causal.shape); ++index) {
      causal.reals.push_back(index % scores[3] <= index / scores[3] ? 0 : -INFINITY);
    }
    const ValueId added = call.emit(std::move(causal));
    bias = bias ? call.binary(Function::add, *bias, added) : added;
  }
  return bias;
}

Results attention(Call& call) {
  call.require(!call.has_input(4) && !call.has_input(5) && !call.has_input(6),
               "caches of keys and values are not supported");
  call.require(
      call.integer("left_window_size", -1) < 0 && call.integer("right_window_size", -1) < 0,
      "windows are not supported");
  ValueId queries = read_heads(call, 0, "q_num_heads");
  const Shape shape = call.shape_of(queries);
  queries = call.unary(Function::multiply, queries,
                       call.real("scale", 1 / std::sqrt(static_cast<float>(shape[3]))));
  const ValueId keys = call.transpose(read_shared_heads(call, 1, shape[1]), {0, 1, 3, 2});
  ValueId scores = multiply_matrices(call, queries, keys);
  if (const float cap = call.real("softcap", 0); cap > 0) {
    scores = call.unary(Function::tanh, call.unary(Function::divide, scores, cap));
    scores = call.unary(Function::multiply, scores, cap);
  }
  const std::optional<ValueId> bias = read_bias(call, call.shape_of(scores));
  scores = bias ? call.binary(Function::add, scores, *bias) : scores;
  const ValueId shares = call.emit(Softmax{}, {scores}, call.shape_of(scores));
  ValueId mixed = multiply_matrices(call, shares, read_shared_heads(call, 2, shape[1]));
  if (bias) {
    // A query that may see no key gives zeros.
    const int last = static_cast<int>(call.shape_of(*bias).size()) - 1;
    const ValueId sees = call.unary(Function::greater,
                                    reduce(call, Reduce::Kind::maximum, *bias, {last}), -INFINITY);
    mixed = select(call, sees, mixed, call.emit(Tensor{{}, {0}}));
  }
  if (call.shape(0).size() == 4) {
    return {mixed};
  }
  const Shape result = call.shape_of(mixed);
  return {call.reshape(call.transpose(mixed, {0, 2, 1, 3}),
                       {result[0], result[2], result[1] * result[3]})};
}

constexpr auto operators = std::to_array<Operator>({
    {"Attention", attention},
    {"Einsum", einsum},
});

}  // namespace

std::span<const Operator> attention_operators() {
  return operators;
}

}  // namespace saccade::graph
