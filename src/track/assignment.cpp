#include "track/assignment.h"

#include <algorithm>
#include <functional>

// The dual of the problem gives each row a profit and each column a price, neither below 0. Their
// sum is at least the gain of every offer, and equal to it for a pair. Whatever is single has 0.
namespace saccade::track {

void Assignment::start(int columns) {
  offers_.clear();
  rows_.clear();
  columns_.assign(columns, Column{});
}

void Assignment::add_row(std::span<const Offer> offers) {
  const int index = static_cast<int>(rows_.size());
  Row& row = rows_.emplace_back();
  row.begin = static_cast<int>(offers_.size());
  int best = none;
  for (const Offer& offer : offers) {
    offers_.push_back(offer);
    if (const float profit = offer.gain - columns_[offer.column].price; profit > row.profit) {
      row.profit = profit;
      best = offer.column;
    }
  }
  row.end = static_cast<int>(offers_.size());
  if (best == none) {
    return;
  }
  if (columns_[best].row == none) {
    columns_[best].row = index;
    row.column = best;
    return;
  }
  search(index);
}

// Dijkstra's search, which ends at a free column or at a row that does best to stay single.
void Assignment::search(int newcomer) {
  frontier_.clear();
  settled_.clear();
  relax(newcomer, 0, newcomer);
  float length = rows_[newcomer].profit;
  int last = none;
  while (!frontier_.empty() && frontier_.front().first < length) {
    std::ranges::pop_heap(frontier_, std::greater{});
    const auto [distance, index] = frontier_.back();
    frontier_.pop_back();
    Column& column = columns_[index];
    if (std::exchange(column.settled, true)) {
      continue;
    }
    const float leaving = column.row == none ? 0 : rows_[column.row].profit;
    if (distance + leaving < length) {
      length = distance + leaving;
      last = index;
    }
    if (column.row != none) {
      settled_.push_back(index);
      relax(column.row, distance, newcomer);
    }
  }
  rows_[newcomer].profit -= length;
  for (const int index : settled_) {
    Column& column = columns_[index];
    column.price += length - column.distance;
    rows_[column.row].profit -= length - column.distance;
  }
  shift_along_path(last);
}

void Assignment::relax(int row, float distance, int newcomer) {
  const Row& from = rows_[row];
  for (const Offer& offer : std::span(offers_).subspan(from.begin, from.end - from.begin)) {
    Column& column = columns_[offer.column];
    const float reached = distance + std::max(from.profit + column.price - offer.gain, 0.0F);
    if (column.searched_for == newcomer && (column.settled || column.distance <= reached)) {
      continue;
    }
    column.searched_for = newcomer;
    column.settled = false;
    column.reached_from = row;
    column.distance = reached;
    frontier_.emplace_back(reached, offer.column);
    std::ranges::push_heap(frontier_, std::greater{});
  }
}

void Assignment::shift_along_path(int column) {
  if (column != none && columns_[column].row != none) {
    rows_[columns_[column].row].column = none;
  }
  while (column != none) {
    const int row = columns_[column].reached_from;
    columns_[column].row = row;
    column = std::exchange(rows_[row].column, column);
  }
}

}  // namespace saccade::track
