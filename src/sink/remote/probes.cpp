#include "sink/remote/probes.h"

#include <algorithm>

namespace saccade::sink {

std::vector<std::int64_t> Probes::next_round(std::int64_t messages) {
  const std::int64_t last = messages - 1;
  const bool has_news = known_ > 0 && messages > known_;
  known_ = messages;
  if (last < 1) {
    return {};
  }
  if (start_ > last) {
    start_ = 1;
  }
  std::vector<std::int64_t> places;
  while (std::ssize(places) < in_a_round) {
    places.push_back(std::min(start_ + ahead_, last));
    if (places.back() == last) {
      start_ += in_a_round;
      ahead_ = 0;
      return places;
    }
    ahead_ = ahead_ < in_a_round ? ahead_ + 1 : ahead_ * 2;
  }
  if (has_news) {
    places.push_back(last);
  }
  return places;
}

}  // namespace saccade::sink
