#pragma once

#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "replay/evaluate/precision.h"

namespace saccade::replay {

// Scores what a model has found in a data set's pictures, and reports it.
class Evaluation {
 public:
  // Names and values, such as {"confidence", "0.01"}.
  using Conditions = std::vector<std::pair<std::string, std::string>>;

  struct Report {
    std::string text;
    std::string json;
  };

  // Throws UsageError when it has no object to find. The name is for messages.
  Evaluation(Dataset dataset, std::string name);

  const Dataset& dataset() const { return dataset_; }

  // Notes the classes that only one side has. Throws UsageError when the two share none.
  void compare_classes(std::span<const std::string> labels);

  // Once for each picture, in any order. Throws UsageError where it does not fit its labels.
  void add(std::size_t picture, int width, int height, std::span<const result::Object> objects,
           const result::Extras& extras, std::span<const std::string> labels);

  // Adds every picture from a run's records, and gives its model's name. Throws UsageError.
  std::string add_records(const std::string& path);

  // Throws UsageError when a picture was not added.
  Report report(const Conditions& conditions);

 private:
  int class_of(const std::string& label) const;
  bool can_score(Measure measure) const;
  void check_keypoints(const result::Object& object) const;
  void note_unscored();

  Dataset dataset_;
  const std::string name_;
  std::map<std::string, int> classes_;  // By their folded names.
  std::vector<bool> has_objects_;       // For each class.
  std::size_t with_masks_ = 0;
  std::size_t without_masks_ = 0;
  std::vector<bool> is_added_;  // For each picture.
  std::map<Measure, std::vector<Tally>> tallies_;
  std::map<Measure, bool> was_found_{{Measure::boxes, true}};
  std::vector<std::string> notes_;
};

}  // namespace saccade::replay
