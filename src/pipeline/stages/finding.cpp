#include "pipeline/stages/finding.h"

#include <algorithm>
#include <span>

#include "base/labels.h"
#include "tasks/classify/output.h"

namespace saccade::pipeline {
namespace {

using model::CropTask;
using result::AttributeKind;

result::Attribute labelled(const Classifier& classifier, int class_id, float score,
                           AttributeKind kind) {
  return {classifier.options.name, classifier.model->labels.at(class_id), class_id, score, kind};
}

Finding read_text(const Classifier& classifier, const result::Prediction& prediction) {
  Finding finding{{.classifier = classifier.options.name, .kind = AttributeKind::text}};
  float sum = 0;
  for (const auto& [score, symbol] : prediction.symbols) {
    finding.attribute.label += classifier.model->labels.at(symbol);
    finding.certainty *= score;
    sum += score;
  }
  finding.attribute.score = sum / static_cast<float>(prediction.symbols.size());
  return finding;
}

Finding read_box(const Classifier& classifier, const Detection& best) {
  Finding finding{labelled(classifier, best.class_id, best.score, AttributeKind::box)};
  finding.attribute.box = best.box;
  return finding;
}

Finding read_classes(const Classifier& classifier, const result::Classification& best,
                     std::span<const float> probabilities) {
  Finding finding{labelled(classifier, best.class_id, best.score,
                           probabilities.empty() ? AttributeKind::label : AttributeKind::labels)};
  const float least = classifier.options.confidence > 0 ? classifier.options.confidence : 0.5F;
  for (std::size_t index = 0; index < probabilities.size(); ++index) {
    if (probabilities[index] >= least) {
      finding.attribute.labels.emplace_back(classifier.model->labels.at(index),
                                            probabilities[index]);
    }
  }
  return finding;
}

bool has_any_label(const result::Attribute& attribute, const std::vector<std::string>& wanted) {
  const std::vector<std::string> labels = tasks::words_of(attribute);
  return std::ranges::any_of(
      wanted, [&](const std::string& name) { return !find_classes(labels, name).empty(); });
}

}  // namespace

std::optional<Finding> interpret(const Classifier& classifier,
                                 const result::Prediction& prediction) {
  if (prediction.classification) {
    return read_classes(classifier, *prediction.classification, prediction.values);
  }
  if (!prediction.objects.empty()) {
    return read_box(classifier, prediction.objects.front());
  }
  if (!prediction.symbols.empty()) {
    return read_text(classifier, prediction);
  }
  if (classifier.task == CropTask::embed && !prediction.values.empty()) {
    return Finding{{.classifier = classifier.options.name,
                    .kind = AttributeKind::vector,
                    .vector = prediction.values}};
  }
  return std::nullopt;
}

bool is_reported(const Classifier& classifier, const result::Attribute& attribute) {
  return attribute.kind == AttributeKind::vector ||
         attribute.score >= classifier.options.confidence;
}

bool is_large_enough(const Classifier& classifier, const Box& box) {
  // A line of text is legible at a height that would show nothing of an object.
  const int usual = classifier.task == CropTask::text ? 8 : 16;
  return std::min(box.right - box.left, box.bottom - box.top) >=
         static_cast<float>(classifier.options.min_side.value_or(usual));
}

std::optional<Box> crop_after(const Classifier& classifier, const result::Attribute& earlier,
                              const Box& crop) {
  const Box& box = earlier.kind == AttributeKind::box ? earlier.box : crop;
  const std::vector<std::string>& wanted = classifier.options.classes;
  return is_large_enough(classifier, box) && (wanted.empty() || has_any_label(earlier, wanted))
             ? std::optional(box)
             : std::nullopt;
}

}  // namespace saccade::pipeline
