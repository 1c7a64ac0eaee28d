#include "track/label_table.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/labels.h"

namespace saccade::track {
namespace {

Role role_of(const std::string& folded) {
  static const std::set<std::string> riders{"person", "pedestrian", "people", "rider"};
  static const std::set<std::string> ridden{"bicycle",   "bike",       "horse",   "motor",
                                            "motorbike", "motorcycle", "scooter", "wheelchair"};
  if (riders.contains(folded)) {
    return Role::rider;
  }
  return ridden.contains(folded) ? Role::ridden : Role::none;
}

}  // namespace

LabelTable::LabelTable(std::vector<std::vector<std::string>> similar)
    : similar_(std::move(similar)) {}

int LabelTable::number_of(std::span<const std::string> labels, int class_id) {
  if (class_id < 0 || std::cmp_greater_equal(class_id, labels.size())) {
    return find_or_add(std::to_string(class_id));
  }
  if (by_class_.size() < labels.size()) {
    by_class_.resize(labels.size(), -1);
  }
  int& number = by_class_[class_id];
  if (number < 0 || entries_[number].text != labels[class_id]) {
    number = find_or_add(labels[class_id]);
  }
  return number;
}

int LabelTable::find_or_add(const std::string& text) {
  const int number =
      static_cast<int>(std::ranges::find(entries_, text, &Entry::text) - entries_.begin());
  if (std::cmp_less(number, entries_.size())) {
    return number;
  }
  Entry& entry = entries_.emplace_back(Entry{text, fold_label(text)});
  entry.role = role_of(entry.folded);
  entry.group = static_cast<int>(std::ranges::find(entries_, entry.folded, &Entry::folded) -
                                 entries_.begin());
  for (int group = 0; std::cmp_less(group, similar_.size()); ++group) {
    for (const std::string& label : similar_[group]) {
      if (fold_label(label) == entry.folded) {
        entry.group = -1 - group;
      }
    }
  }
  return number;
}

}  // namespace saccade::track
