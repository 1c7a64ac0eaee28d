#include "tasks/head.h"

#include <algorithm>
#include <utility>

#include "tasks/team.h"

namespace saccade::tasks {
namespace {

// One sample's decoding, for each kind of head.
struct Decoder {
  std::span<const float* const> outputs;
  std::ptrdiff_t sample;
  const Placement& placement;
  const ClassThresholds* class_thresholds;

  result::Prediction operator()(const BoxHead& boxes) const {
    return find_objects(boxes.format, boxes.class_ids,
                        sample_of(boxes.pick(outputs), boxes.format, static_cast<int>(sample)),
                        placement,
                        class_thresholds != nullptr ? *class_thresholds : boxes.class_thresholds);
  }

  result::Prediction operator()(const ClassHead& head) const { return by_verdicts(head); }
  result::Prediction operator()(const TextHead& head) const { return by_verdicts(head); }
  result::Prediction operator()(const MultilabelHead& head) const { return by_values(head); }
  result::Prediction operator()(const EmbeddingHead& head) const { return by_values(head); }

  template <typename RowHead>
  result::Prediction by_verdicts(const RowHead& head) const {
    std::vector<Verdict> verdicts(row_count(head));
    const float* row = outputs[head.output] + sample * row_count(head) * head.classes;
    for (Verdict& verdict : verdicts) {
      verdict = decode_class(head, row, Alone());
      row += head.classes;
    }
    return prediction_of(head, verdicts);
  }

  template <typename RowHead>
  result::Prediction by_values(const RowHead& head) const {
    std::vector<float> values(value_count(head));
    decode_values(head, outputs[head.output] + sample * value_count(head), values.data(), Alone());
    return prediction_of(head, std::move(values));
  }
};

}  // namespace

result::Prediction decode(const Head& head, std::span<const float* const> outputs, int sample,
                          const Placement& placement, const ClassThresholds* class_thresholds) {
  return std::visit(Decoder{outputs, sample, placement, class_thresholds}, head);
}

result::Prediction prediction_of(const ClassHead& /*head*/, std::span<const Verdict> verdicts) {
  result::Prediction prediction;
  if (const Verdict& best = verdicts.front(); best.class_id >= 0) {
    prediction.classification = result::Classification{best.score, best.class_id};
  }
  return prediction;
}

result::Prediction prediction_of(const TextHead& head, std::span<const Verdict> verdicts) {
  result::Prediction prediction;
  int previous = -1;
  for (const auto& [score, symbol] : verdicts) {
    if (symbol < 0) {
      return {};
    }
    if (symbol != head.blank && !(head.is_ctc && symbol == previous)) {
      prediction.symbols.push_back({std::min(score, 1.0F), symbol});
    }
    previous = symbol;
  }
  return prediction;
}

result::Prediction prediction_of(const MultilabelHead& /*head*/, std::vector<float> values) {
  result::Prediction prediction;
  if (const Verdict best = best_of({values.data()}, static_cast<int>(values.size()));
      best.score > 0) {
    prediction.classification = result::Classification{best.score, best.class_id};
    prediction.values = std::move(values);
  }
  return prediction;
}

result::Prediction prediction_of(const EmbeddingHead& /*head*/, std::vector<float> values) {
  result::Prediction prediction;
  if (std::ranges::any_of(values, [](float value) { return value != 0; })) {
    prediction.values = std::move(values);
  }
  return prediction;
}

}  // namespace saccade::tasks
