#pragma once

#include <span>
#include <utility>
#include <vector>

namespace saccade::track {

// Pairs rows with columns for the greatest total gain, by shortest augmenting paths over only the
// pairs that are offered. Any row or column may stay single. A row whose best column is free costs
// no search, so the usual frame takes linear time. It keeps its memory from problem to problem.
class Assignment {
 public:
  struct Offer {
    int column = 0;
    float gain = 0;  // One of 0 or less is never taken.
  };

  static constexpr int none = -1;

  void start(int columns);

  // Rows count from 0. The pairing is the best possible for the rows so far.
  void add_row(std::span<const Offer> offers);

  int row_of(int column) const { return columns_[column].row; }

 private:
  struct Row {
    int begin = 0;  // In `offers_`.
    int end = 0;
    int column = none;
    float profit = 0;
  };

  struct Column {
    int row = none;
    float price = 0;
    // For the search that `searched_for` names.
    int searched_for = none;
    int reached_from = none;
    float distance = 0;
    bool settled = false;
  };

  void search(int newcomer);
  void relax(int row, float distance, int newcomer);
  void shift_along_path(int column);

  std::vector<Offer> offers_;
  std::vector<Row> rows_;
  std::vector<Column> columns_;
  std::vector<std::pair<float, int>> frontier_;  // A heap of distances and columns.
  std::vector<int> settled_;
};

}  // namespace saccade::track
