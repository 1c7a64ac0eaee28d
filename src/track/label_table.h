#pragma once

#include <span>
#include <string>
#include <vector>

namespace saccade::track {

// A rider and what they ride are two objects, even when their boxes are the same.
enum class Role { none, rider, ridden };

// Numbers the labels that a source has seen. Unlike class ids, these outlast a change of model.
class LabelTable {
 public:
  explicit LabelTable(std::vector<std::vector<std::string>> similar);

  int number_of(std::span<const std::string> labels, int class_id);

  const std::string& text(int label) const { return entries_[label].text; }
  const std::string& folded(int label) const { return entries_[label].folded; }  // By fold_label().

  // The same for labels that one track may mix, however its box changes.
  int group(int label) const { return entries_[label].group; }
  Role role(int label) const { return entries_[label].role; }

 private:
  struct Entry {
    std::string text;
    std::string folded;
    int group = 0;
    Role role = Role::none;
  };

  int find_or_add(const std::string& text);

  std::vector<std::vector<std::string>> similar_;
  std::vector<Entry> entries_;
  std::vector<int> by_class_;  // The last answer for each class id, or -1.
};

}  // namespace saccade::track
