#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

namespace saccade::pipeline {

// The readings of one track's text. The one with the most weight wins, and of equals the first.
class Votes {
 public:
  static constexpr std::size_t most_texts = 16;

  struct Reading {
    std::string text;
    double weight = 0;
    double score = 0;  // The mean of its votes' scores.
    double count = 0;
  };

  // Returns the winner so far.
  const Reading& add(const std::string& text, float score, double weight) {
    auto reading = std::ranges::find(readings_, text, &Reading::text);
    if (reading == readings_.end()) {
      if (readings_.size() == most_texts) {
        // From the back, so that the winner stays even among equals.
        const auto lightest =
            std::ranges::min_element(readings_.rbegin(), readings_.rend(), {}, &Reading::weight);
        readings_.erase(std::prev(lightest.base()));
      }
      reading = readings_.insert(readings_.end(), Reading{text});
    }
    reading->weight += weight;
    reading->score += (score - reading->score) / ++reading->count;
    return *std::ranges::max_element(readings_, {}, &Reading::weight);
  }

 private:
  std::vector<Reading> readings_;
};

}  // namespace saccade::pipeline
