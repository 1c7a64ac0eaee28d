#include "service/reported_labels.h"

#include <algorithm>

#include "base/text.h"

namespace saccade::service {

std::vector<std::string> reported_labels(const model::ModelOptions& model,
                                         std::vector<std::string> labels) {
  std::erase_if(labels, [&](const std::string& label) {
    return !model.classes.empty() && std::ranges::none_of(model.classes, [&](const auto& kept) {
      return lower_case(trim(kept)) == lower_case(label);
    });
  });
  return labels;
}

}  // namespace saccade::service
