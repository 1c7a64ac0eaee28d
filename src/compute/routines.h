#pragma once

#include <variant>

// Routines are the operations that are neither layers nor chains. One is run at each position of
// the axes that its operands share. An operand may also have axes of its own, which the routine
// indexes as it likes; they are given in brackets below. The code is in routine_code.h.
namespace saccade {

constexpr int max_routine_inputs = 3;
constexpr int max_routine_rank = 7;  // Of the shared axes, with the batch.
constexpr int max_own_axes = 3;

// FP32 holds every integer up to this, and no axis that indices point into is longer.
constexpr int max_exact_integer = 1 << 24;

// output = data[index]. A negative index counts from the end, and one out of range is clamped.
struct Gather {
  static constexpr const char* name = "gather";
};

// output = condition ? first : second, with the condition last.
struct Where {
  static constexpr const char* name = "where";
};

// output = data[i], combined over i.
struct Reduce {
  static constexpr const char* name = "reduce";
  enum class Kind { sum, mean, product, maximum, minimum };
  Kind kind = Kind::sum;
};

// output[k] = the i of the k-th largest or smallest data[i]. Of equals the earlier comes first, and
// a NaN counts as the largest.
struct TopK {
  static constexpr const char* name = "top-k";
  bool largest = true;
};

// Rows up to this length are ranked by counting. Of a longer one, k is limited.
constexpr int max_short_row = 128;
constexpr int max_top_k = 4096;

// output[i] = the sum of data[j] for j up to i.
struct CumSum {
  static constexpr const char* name = "cumulative sum";
  bool exclusive = false;
  bool reverse = false;
};

// output = a weighted sum of data[y, x]. The two other inputs list the taps for y and for x, as
// taps[index, weight, index, weight...]. Their indices are in range.
struct Blend {
  static constexpr const char* name = "blend";
};

// output[c] = data[c, y, x] at the point grid[x or y], which runs from -1 to 1. When weighted, the
// sum over the points grid[x or y, p], times weights[p].
struct GridSample {
  static constexpr const char* name = "grid sample";
  enum class Padding { zeros, border, reflection };
  Padding padding = Padding::zeros;
  bool nearest = false;
  bool align_corners = false;
  bool weighted = false;
};

// output = the sum of softmax(data)[i] * weights[i], over i.
struct Expect {
  static constexpr const char* name = "expectation";
};

// output[0] = the largest data[i], and output[1] = the first such i. A NaN never wins, and where
// nothing does, the i is -1.
struct Best {
  static constexpr const char* name = "best";
};

using Routine = std::variant<Gather, Where, Reduce, TopK, CumSum, Blend, GridSample, Expect, Best>;

inline const char* routine_name(const Routine& routine) {
  return std::visit([](const auto& kind) { return kind.name; }, routine);
}

}  // namespace saccade
