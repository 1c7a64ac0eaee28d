// What the first four columns of a detector's table are.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "model/families/table.h"

namespace saccade::model {
namespace {

using graph::Formula;
using graph::Term;
using graph::ValueId;
using Kind = Term::Kind;
using Samples = std::array<std::vector<Formula>, 4>;  // For each column, those of some rows.
using Pair = std::array<float, 2>;                    // Across, then down.

enum class Layout { centre_and_size, corners, corner_and_size };

constexpr std::string_view export_again =
    "export it with its makers' own package, with the box decoding left in";

constexpr std::string_view wrong_order =
    "its rows do not start with a box's x, y, width and height, nor with its left, top, right "
    "and bottom; export it with its makers' own package";

template <typename Test>
bool all_formulas(const Samples& samples, const Test& test) {
  return std::ranges::all_of(samples,
                             [&](const auto& column) { return std::ranges::all_of(column, test); });
}

bool all_terms(const Samples& samples, std::initializer_list<Kind> kinds) {
  return all_formulas(samples, [&](const Formula& formula) {
    return std::ranges::all_of(
        formula.terms, [&](const Term& term) { return std::ranges::count(kinds, term.kind) > 0; });
  });
}

// Then no anchors can be hidden in a term.
bool are_understood(const Samples& samples) {
  return all_terms(samples, {Kind::logit, Kind::share, Kind::function});
}

// A network that picks single elements at run time makes all four columns look like one.
bool shows_anything(const Samples& samples) {
  return all_formulas(samples, [](const Formula& formula) { return !formula.terms.empty(); }) &&
         !std::ranges::all_of(samples, [&](const std::vector<Formula>& column) {
           return column[0].weight_of(samples[0][0].terms[0]) == samples[0][0].terms[0].weight;
         });
}

float spread(const graph::Range& range) {
  return range.most - range.least;
}

bool is_near(float number, float wanted) {
  return std::abs(number - wanted) <= 0.01F * std::abs(wanted);
}

// A left edge moves by half of any change in the width, and a centre does not move.
Layout layout_with_size(const Formula& position, const Formula& size) {
  float together = 0;
  float alone = 0;
  for (const Term& term : size.terms) {
    together += term.weight * position.weight_of(term);
    alone += term.weight * term.weight;
  }
  return is_near(together, -alone / 2) ? Layout::corner_and_size : Layout::centre_and_size;
}

// `factors` bring them to the encoding's units.
void convert(Table& table, Layout from, BoxEncoding encoding, Pair factors, Boxes& boxes) {
  using enum Function;
  const Layout to =
      encoding == BoxEncoding::chosen_corners ? Layout::corners : Layout::centre_and_size;
  const bool scales = factors != Pair{1, 1};
  if (from == to && !scales) {
    return;
  }
  const ValueId first = table.slice(0, 2);
  const ValueId second = table.slice(2, 2);
  const auto moved_by_size = [&](float share) {
    return table.compute(second, {{multiply, -1, share}, {add, 1}}, first);
  };
  if (from == to) {
    boxes.parts = {first, second};
  } else if (from == Layout::corners) {
    boxes.parts = {table.compute(second, {{add, 1}, {multiply, -1, 0.5F}}, first),
                   table.compute(second, {{subtract, 1}}, first)};
  } else if (from == Layout::centre_and_size) {
    boxes.parts = {moved_by_size(-0.5F), moved_by_size(0.5F)};
  } else {
    boxes.parts = to == Layout::corners ? std::vector{first, moved_by_size(1)}
                                        : std::vector{moved_by_size(0.5F), second};
  }
  if (scales) {
    for (ValueId& part : boxes.parts) {
      part = table.compute(part, {{multiply, 1}}, table.pair(factors[0], factors[1]));
    }
  }
  constexpr std::array names{"centres and sizes", "corners", "corners and sizes"};
  const char* units = factors[0] < 1 ? " in pixels" : " in fractions";
  boxes.remarks.push_back(
      fmt::format("its boxes are {}{}", names.at(static_cast<int>(from)), scales ? units : ""));
}

// Nothing unless the second pair of columns either follows the anchors or ignores them.
std::optional<Layout> layout_on_anchors(const Samples& samples, int side) {
  const std::vector<Formula>& near = samples.at(side);
  const std::vector<Formula>& far = samples.at(side + 2);
  graph::Range gaps;
  for (std::size_t row = 0; row < near.size(); ++row) {
    gaps.include(far[row].constant - near[row].constant);
  }
  const float little = spread(range_of_constants(near)) / 4;
  if (spread(gaps) < little) {
    return Layout::corners;
  }
  return spread(range_of_constants(far)) < little ? std::optional(layout_with_size(near[0], far[0]))
                                                  : std::nullopt;
}

// A grid's cells are listed row by row, so x is the first to move.
bool has_y_first(const Table& table, const Samples& samples) {
  for (int power = -20; power < 0; ++power) {
    const double place = std::ldexp(1, power);
    if (table.trace(0, place).constant != samples[0][0].constant) {
      return false;
    }
    if (table.trace(1, place).constant != samples[1][0].constant) {
      return true;
    }
  }
  return false;
}

// A logarithm, or a multiple of a stride or an anchor that it was never multiplied by.
bool is_undecoded_size(const Formula& size) {
  constexpr float largest_multiple = 4;
  return size.range.most <= largest_multiple ||
         (size.only(Kind::logit) != nullptr && size.range.least < 0) ||
         (size.only(Kind::function) != nullptr && size.terms[0].weight == 1 &&
          std::isinf(size.range.most));
}

// Anchors in pixels reach across the input, to within a cell or so.
void check_reach(const Samples& samples, Pair sides) {
  constexpr float cell = 16;
  for (const int side : {0, 1}) {
    const float reach = range_of_constants(samples.at(side)).most;
    const bool are_fractions = reach < 2;
    const bool is_off =
        reach < 0.6F * sides.at(side) - cell || reach > 1.1F * sides.at(side) + cell;
    if (are_fractions || (is_off && are_understood(samples))) {
      throw UsageError(fmt::format(
          "its boxes are not in pixels of its {}x{} input: their anchors reach {:.4g} {}; {}",
          sides[0], sides[1], reach, side == 0 ? "across" : "down",
          are_fractions
              ? "an export to TFLite leaves such a file behind, so export it with format=onnx"
              : export_again));
    }
  }
}

void confirm_anchored(Table& table, const Samples& samples, Head& head, Pair sides, Boxes& boxes) {
  const std::optional<Layout> layout = layout_on_anchors(samples, 0);
  const bool is_box = layout && layout == layout_on_anchors(samples, 1);
  if (!is_box && !are_understood(samples)) {
    return;
  }
  if (!is_box || has_y_first(table, samples)) {
    throw UsageError(std::string(wrong_order));
  }
  check_reach(samples, sides);
  if (layout != Layout::corners && std::ranges::all_of(samples[2], is_undecoded_size)) {
    throw UsageError(fmt::format("its boxes' sizes are not decoded into pixels; {}", export_again));
  }
  const std::vector<Term>& far = samples[2][0].terms;
  // Each of two corners has one distance, and a width has both.
  boxes.from_distances = far.size() == (layout == Layout::corners ? 1 : 2);
  if (head.encoding == BoxEncoding::grid) {
    if (boxes.from_distances) {
      throw UsageError(
          "its boxes are decoded from distances to their sides, which a YOLOX's are not; set "
          "model.family to yolov8, or to yolov5 if it has an objectness");
    }
    head.encoding = BoxEncoding::pixels;
  }
  boxes.is_traced = true;
  convert(table, *layout, head.encoding, {1, 1}, boxes);
}

// As YOLOX leaves them: straight from a layer, with the finest grid first.
bool are_cell_offsets(const Table& table, const Samples& samples) {
  const auto is_plain = [](const Formula& formula) {
    return formula.only(Kind::logit) != nullptr && formula.terms[0].weight == 1 &&
           formula.range.least < 0;
  };
  const auto layer_size = [&](const Formula& formula) {
    return graph::element_count(table.graph().shape(formula.terms[0].filter.layer));
  };
  return all_formulas(samples, is_plain) &&
         layer_size(samples[0].front()) >= layer_size(samples[0].back());
}

// A YOLOX's layer gives x, y, width and height in that order, whatever grid is added to them.
bool has_filters_out_of_order(const Samples& samples) {
  return std::ranges::adjacent_find(samples, [](const auto& left, const auto& right) {
           if (left[0].terms.size() != 1 || right[0].terms.size() != 1) {
             return false;
           }
           const graph::Filter& first = left[0].terms[0].filter;
           const graph::Filter& second = right[0].terms[0].filter;
           return first.layer == second.layer && first.index > second.index;
         }) != samples.end();
}

void confirm_yolo(Table& table, const Samples& samples, Head& head, const Family& family,
                  Pair sides, Boxes& boxes) {
  const bool is_yolox = family.encodings == std::vector{BoxEncoding::grid};
  if (is_yolox && has_filters_out_of_order(samples)) {
    throw UsageError(std::string(wrong_order));
  }
  if (std::ranges::any_of(
          samples, [](const auto& column) { return spread(range_of_constants(column)) > 0; })) {
    confirm_anchored(table, samples, head, sides, boxes);
    return;
  }
  if (!are_understood(samples)) {
    return;
  }
  const bool has_offsets = are_cell_offsets(table, samples);
  if (!has_offsets || !is_yolox) {
    throw UsageError(fmt::format(
        "its boxes are not decoded as a {} model's are: no grid of anchors is added to them; {}{}",
        family.name, export_again, has_offsets ? ", or set model.family if it is a YOLOX" : ""));
  }
  head.encoding = BoxEncoding::grid;
  boxes.is_traced = true;
}

// A transformer's boxes are sigmoids for a centre and a size, which an export may go on to convert.
void confirm_transformer(Table& table, const Samples& samples, const Head& head, Pair sides,
                         Boxes& boxes) {
  const bool wants_pixels = head.encoding == BoxEncoding::chosen_corners;
  if (!wants_pixels && range_of_constants(samples[0]).most > sides[0] / 2) {
    throw UsageError(
        "its boxes lie on a grid of anchors in pixels, as a YOLO's do; set model.family to a "
        "YOLO's");
  }
  if (all_formulas(samples, [](const Formula& each) {
        return each.only(Kind::logit) != nullptr && each.constant == 0;
      })) {
    throw UsageError(
        fmt::format("its boxes are not decoded: they lack a sigmoid; {}", export_again));
  }
  if (!all_terms(samples, {Kind::share})) {
    return;
  }
  Pair factors{};
  for (const int side : {0, 1}) {
    const std::vector<Term>& terms = samples.at(side)[0].terms;
    const float unit = std::ranges::max(terms, {}, &Term::weight).weight;
    const float length = sides.at(side);
    if (!is_near(unit, 1) && !is_near(unit, length)) {
      throw UsageError(fmt::format(
          "its boxes are neither fractions nor pixels of its {}x{} input: they are multiplied by "
          "{:.4g}; export it without that",
          sides[0], sides[1], unit));
    }
    factors.at(side) = (wants_pixels ? length : 1) / (is_near(unit, 1) ? 1 : length);
  }
  const Formula& far = samples[2][0];
  const Layout layout =
      far.terms.size() == 2 ? Layout::corners : layout_with_size(samples[0][0], far);
  convert(table, layout, head.encoding, factors, boxes);
}

}  // namespace

Boxes confirm_boxes(Table& table, Head& head, const Family& family, int width, int height) {
  const Samples samples{table.sample(0), table.sample(1), table.sample(2), table.sample(3)};
  const Pair sides{static_cast<float>(width), static_cast<float>(height)};
  Boxes boxes;
  if (shows_anything(samples)) {
    family.is_transformer() ? confirm_transformer(table, samples, head, sides, boxes)
                            : confirm_yolo(table, samples, head, family, sides, boxes);
  }
  if (head.has_corners && !boxes.is_traced) {
    convert(table, Layout::corners, head.encoding, {1, 1}, boxes);
  }
  return boxes;
}

}  // namespace saccade::model
