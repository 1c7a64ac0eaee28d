#include "base/labels.h"

#include <utility>

#include "base/text.h"

namespace saccade {

std::string fold_label(std::string_view label) {
  return lower_case(trim(label));
}

std::vector<std::size_t> find_classes(std::span<const std::string> labels, std::string_view name) {
  const std::string folded = fold_label(name);
  std::vector<std::size_t> found;
  for (std::size_t index = 0; index < labels.size(); ++index) {
    if (fold_label(labels[index]) == folded) {
      found.push_back(index);
    }
  }
  return found;
}

std::string describe_unknown_label(std::span<const std::string> labels, std::string_view name) {
  constexpr std::size_t longest = 80;
  const std::string_view shown = name.substr(0, longest);
  return printable(shown) + did_you_mean(nearest(shown, labels));
}

std::string label_of(std::span<const std::string> labels, int class_id) {
  const bool has_label = class_id >= 0 && std::cmp_less(class_id, labels.size());
  return has_label ? labels[class_id] : std::to_string(class_id);
}

}  // namespace saccade
