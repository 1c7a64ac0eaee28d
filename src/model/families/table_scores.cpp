// What the columns after a detector's boxes are.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "model/families/table.h"

namespace saccade::model {
namespace {

using graph::Formula;
using graph::Term;
using graph::ValueId;
using Kind = Term::Kind;

constexpr int first_column = 4;
constexpr int coco_classes = 80;
constexpr std::string_view sigmoid_remark = "its scores are logits, and get a sigmoid";

struct Column {
  int index = 0;
  Formula formula;  // In the first row.

  graph::Filter filter() const {
    return formula.terms.size() == 1 ? formula.terms[0].filter : graph::Filter{};
  }
};

bool is_logit(const Formula& formula) {
  return formula.only(Kind::logit) != nullptr && formula.terms[0].weight == 1 &&
         formula.range.least < 0 && formula.range.most > 1;
}

bool is_no_probability(const Formula& formula) {
  if (std::ranges::any_of(formula.terms, [](const Term& term) {
        return term.kind == Kind::unknown || term.kind == Kind::pixel;
      })) {
    return false;
  }
  // The range of a sum can be wider than what it really gives.
  const auto slack = formula.terms.size() > 1 ? static_cast<float>(formula.terms.size()) : 0.01F;
  const bool is_second_sigmoid =
      formula.only(Kind::share) != nullptr && formula.range.least >= 0.5F;
  return !formula.range.lies_within(-slack, 1 + slack) || is_second_sigmoid;
}

[[noreturn]] void refuse_column(const Column& column) {
  const graph::Range& range = column.formula.range;
  const bool is_bounded = std::isfinite(range.least) && std::isfinite(range.most);
  throw UsageError(fmt::format(
      "value {} of each row should be a score, but is no probability: it {}. So it has extra "
      "values, such as keypoints, mask coefficients or an angle, or its head is not decoded; "
      "export "
      "a plain detection model with its makers' own package",
      column.index + 1,
      is_bounded ? fmt::format("ranges from {:.3g} to {:.3g}", range.least, range.most)
                 : "has no sigmoid"));
}

bool come_from_one_layer(std::span<const Column> columns) {
  return std::ranges::all_of(columns, [&](const Column& column) {
    return column.filter().layer != graph::no_value &&
           column.filter().layer == columns.front().filter().layer;
  });
}

struct Points {
  Column first;
  int count = 0;
  int columns = 2;  // For each: an x, a y, and perhaps whether it is visible.
};

// Corners and landmarks lie on the anchors, and a box means the same without them. Other values,
// such as an angle, may change its meaning. Leaves only the scores in `columns`.
std::optional<Points> take_points(const Table& table, std::vector<Column>& columns) {
  const auto is_place = [](const Column& column) { return is_no_probability(column.formula); };
  const auto first = std::ranges::find_if(columns, is_place);
  if (first == columns.end()) {
    return std::nullopt;
  }
  // Anchors that are not in pixels reach only a small part of the way that the boxes' do.
  const float reach = range_of_constants(table.sample(0)).most;
  for (const Column& column : columns) {
    if (is_place(column)) {
      const graph::Range anchors = range_of_constants(table.sample(column.index));
      if (anchors.least == anchors.most ||
          (column.index == first->index && anchors.most < reach / 2)) {
        refuse_column(column);
      }
    }
  }
  const auto places = static_cast<int>(std::ranges::count_if(columns, is_place));
  Points points{*first, places / 2, places > 2 && !is_place(first[2]) ? 3 : 2};
  const int count = points.count * points.columns;
  if (places % 2 != 0 || count > columns.end() - first || count == std::ssize(columns)) {
    refuse_column(*first);
  }
  for (int index = 0; index < count; ++index) {
    if (is_place(first[index]) != (index % points.columns < 2)) {
      refuse_column(*first);
    }
  }
  columns.erase(first, first + count);
  return points;
}

// What the first of the scores is.
enum class Lead {
  unclear,
  objectness,
  applied_objectness,  // The classes have been multiplied by it already.
  whole_score,         // A class's probability times the objectness.
  like_the_rest,       // It comes from the same layer as the next, which is not that of the boxes.
};

// The first filter of the layer that gives the boxes.
graph::Filter filter_of_boxes(const Table& table) {
  return std::ranges::min(table.trace(0).terms, {},
                          [](const Term& term) { return term.filter.index; })
      .filter;
}

Lead find_lead(const Table& table, std::span<const Column> scores, const Boxes& boxes) {
  const Column& first = scores[0];
  if (first.formula.only(Kind::product) != nullptr) {
    return Lead::whole_score;
  }
  if (scores.size() < 2 || scores[1].filter().layer == graph::no_value) {
    return Lead::unclear;
  }
  const graph::Filter own = first.filter();
  if (own.layer == graph::no_value) {
    // YOLOv6 has a column of ones there.
    return first.formula.range.lies_within(1, 1) ? Lead::objectness : Lead::unclear;
  }
  if (const Term* product = scores[1].formula.only(Kind::product)) {
    return product->filter == own || product->other_filter == own ? Lead::applied_objectness
                                                                  : Lead::unclear;
  }
  const bool like_next = own.layer == scores[1].filter().layer;
  if (boxes.from_distances) {
    return like_next ? Lead::like_the_rest : Lead::unclear;
  }
  if (table.trace(0).terms.empty()) {
    return Lead::unclear;
  }
  const graph::Filter box = filter_of_boxes(table);
  if (box.layer != own.layer) {
    return like_next ? Lead::like_the_rest : Lead::objectness;
  }
  // YOLOv5's one layer gives a box, an objectness and the classes, in that order.
  if (own.index == box.index + first_column + 1) {
    throw UsageError(
        "its rows lack the objectness that its last layer computes, and its class scores mean "
        "nothing without that; export it with its makers' own package");
  }
  return own.index == box.index + first_column ? Lead::objectness : Lead::unclear;
}

// Whether the first of the scores is no class's. The labels outweigh what the layers only suggest.
bool starts_with_objectness(Lead lead, std::span<const Column> scores, const Head& head,
                            const Boxes& boxes, std::optional<int> labels) {
  const auto count = static_cast<int>(scores.size());
  if (lead == Lead::applied_objectness || lead == Lead::whole_score || count == 1) {
    return lead == Lead::applied_objectness;
  }
  if (!has_objectness(head.encoding)) {
    if (lead == Lead::objectness && labels != count) {
      throw UsageError(
          "its fifth value is an objectness, which this family lacks; set model.family to yolov5 "
          "or "
          "yolox, or give model.labels if that value is a class");
    }
    return false;
  }
  const int named = labels.value_or(boxes.from_distances ? 0 : coco_classes);
  if (lead != Lead::like_the_rest || (named == count - 1 && come_from_one_layer(scores))) {
    return true;
  }
  if (!boxes.from_distances) {
    throw UsageError(
        "it has no objectness: its fifth value comes from the same layer as its classes. Export it "
        "with its makers' own package, or give model.labels if that value is an objectness");
  }
  return false;
}

// Without a sigmoid, nothing but their layer and their number tells classes from other values.
bool are_all_classes(const Table& table, std::span<const Column> classes,
                     std::optional<int> labels) {
  // A layer that gives the boxes too has lost their sigmoid as well, if they are still its logits.
  const auto lacks_sigmoid = [&](const Term& term) {
    return term.kind == Kind::logit && term.filter.layer == classes[0].filter().layer;
  };
  if (!come_from_one_layer(classes) || std::ranges::any_of(table.trace(0).terms, lacks_sigmoid)) {
    return false;
  }
  const graph::Shape& layer = table.graph().shape(classes[0].filter().layer);
  return labels.value_or(coco_classes) == std::ssize(classes) ||
         layer[layer.size() == 4 ? 1 : layer.size() - 1] == std::ssize(classes);
}

Scores confirm_classes(Table& table, Head& head, const Boxes& boxes, std::optional<int> labels) {
  std::vector<Column> scores;
  for (int index = first_column; index < table.columns(); ++index) {
    scores.push_back({index, table.trace(index)});
  }
  Scores found;
  const bool wants_objectness = has_objectness(head.encoding);
  const bool logits = std::ranges::all_of(scores, is_logit, &Column::formula);
  const std::optional<Points> points = logits ? std::nullopt : take_points(table, scores);
  if (logits) {
    found.remarks.emplace_back(sigmoid_remark);
  } else if (points) {
    found.remarks.push_back(fmt::format("{} points in each row are keypoints", points->count));
    const ValueId part = table.slice(points->first.index, points->count * points->columns);
    found.points = as_keypoints(table.graph(), part, points->columns, head.transposed);
  }
  const Lead lead =
      head.encoding == BoxEncoding::fractions ? Lead::unclear : find_lead(table, scores, boxes);
  const bool skips_first = starts_with_objectness(lead, scores, head, boxes, labels);
  const std::span classes = std::span(scores).subspan(skips_first ? 1 : 0);
  if (logits && !are_all_classes(table, classes, labels)) {
    refuse_column(classes[0]);
  }
  // Classes on both sides of the points would be something else.
  if (points && classes.back().index - classes[0].index >= std::ssize(classes)) {
    refuse_column(points->first);
  }
  const bool uses_objectness = skips_first && lead != Lead::applied_objectness;
  if (uses_objectness != wants_objectness || lead == Lead::applied_objectness) {
    found.remarks.emplace_back("its class scores need no objectness");
  }
  if (found.remarks.empty()) {
    return found;
  }

  head.classes = static_cast<int>(classes.size());
  const auto probabilities = [&](int first, int count) {
    const ValueId part = table.slice(first, count);
    return logits ? table.compute(part, {{Function::sigmoid}}) : part;
  };
  if (uses_objectness) {
    found.parts.push_back(probabilities(scores[0].index, 1));
  } else if (wants_objectness) {
    found.parts.push_back(table.compute(table.slice(scores[0].index, 1),
                                        {{Function::maximum, -1, 1}, {Function::minimum, -1, 1}}));
  }
  found.parts.push_back(probabilities(classes[0].index, head.classes));
  return found;
}

// A score that is picked at run time may be any of several, so all of them must agree.
Columns confirm_chosen(Table& table) {
  const auto is_index = [](const Formula& formula) {
    return !formula.terms.empty() && std::ranges::all_of(formula.terms, [](const Term& term) {
      return term.kind == Kind::index;
    });
  };
  const bool swapped = is_index(table.trace(first_column));
  const int score_column = first_column + (swapped ? 1 : 0);
  const int class_column = first_column + (swapped ? 0 : 1);
  const std::vector<Formula> scores = table.sample(score_column);
  const bool logits = std::ranges::all_of(scores, is_logit);
  if (!logits && std::ranges::all_of(scores, is_no_probability)) {
    refuse_column({score_column, scores[0]});
  }
  if (table.trace(class_column).only(Kind::share) != nullptr) {
    throw UsageError(
        "its sixth value is a probability, and not the number of a class; set model.family to "
        "yolov5 if it has an objectness and one class, or to yolov8 if it has two classes");
  }
  Columns found;
  if (swapped) {
    found.remarks.emplace_back("its classes come before its scores");
  }
  if (logits) {
    found.remarks.emplace_back(sigmoid_remark);
  }
  if (!found.remarks.empty()) {
    const ValueId score = table.slice(score_column, 1);
    found.parts = {logits ? table.compute(score, {{Function::sigmoid}}) : score,
                   table.slice(class_column, 1)};
  }
  return found;
}

}  // namespace

Scores confirm_scores(Table& table, Head& head, const Boxes& boxes, std::optional<int> labels) {
  if (!has_queries(head.encoding)) {
    return is_chosen(head.encoding) ? Scores{confirm_chosen(table)}
                                    : confirm_classes(table, head, boxes, labels);
  }
  if (table.trace(0).only(Kind::share) != nullptr) {
    throw UsageError(
        "its scores are probabilities already, where this family gives logits; export it without "
        "its last sigmoid or softmax");
  }
  return {};
}

}  // namespace saccade::model
