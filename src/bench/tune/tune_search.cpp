#include "bench/tune/tune_search.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>

#include "base/error.h"
#include "bench/measurement.h"
#include "bench/source_error.h"

namespace saccade::bench::tune {
namespace {

constexpr double contending_share = 0.9;  // Of the leader's rate.
constexpr double exploring_share = 0.65;  // Of the time. The rest is for the final.
constexpr std::size_t fastest_finalists = 3;
constexpr int final_rounds = 3;
constexpr double narrowest_tie = 0.02;
constexpr double widest_tie = 0.04;
constexpr double load_resolution = 1.03;
constexpr double near_miss = 3;  // Times the latency limit.
constexpr double kept_up_share = 0.97;

template <typename Value>
std::ptrdiff_t place_in(const std::vector<Value>& values, const Value& value) {
  return std::find(values.begin(), values.end(), value) - values.begin();
}

// Fewer keys away from the defaults, and then earlier in the grid's lists.
auto complexity(const Grid& grid, const Setting& setting) {
  const std::ptrdiff_t route = place_in(grid.routes, setting.route);
  const std::ptrdiff_t batch = place_in(grid.batches, setting.batch);
  const std::ptrdiff_t lanes = place_in(grid.lanes, setting.lanes);
  const int changes = (route > 0 ? 1 : 0) + (batch > 0 ? 1 : 0) + (lanes > 0 ? 1 : 0);
  return std::tuple(changes, route, batch, lanes);
}

// Where nothing meets the latency limit, a lower latency leads the way.
double merit(const Candidate& candidate) {
  const double rate = candidate.rate();
  return rate > 0 ? rate
                  : -candidate.readings.back().p99_ms.value_or(std::numeric_limits<double>::max());
}

// The settings that differ from the centre in one key, a list for each key.
std::vector<std::vector<Setting>> axes_through(const Grid& grid, const Setting& centre) {
  std::vector<std::vector<Setting>> axes(3);
  for (const DecodePath& route : grid.routes) {
    axes[0].push_back({centre.batch, centre.lanes, route});
  }
  for (const int batch : grid.batches) {
    axes[1].push_back({batch, centre.lanes, centre.route});
  }
  for (const int lanes : grid.lanes) {
    axes[2].push_back({centre.batch, lanes, centre.route});
  }
  return axes;
}

// What has been measured so far.
class Scoreboard {
 public:
  const std::vector<Candidate>& candidates() const { return candidates_; }

  const Candidate* find(const Setting& setting) const {
    const auto found = std::ranges::find(candidates_, setting, &Candidate::setting);
    return found == candidates_.end() ? nullptr : &*found;
  }

  void measure(const Setting& setting, const Meter& meter, double of_interest) {
    if (meter.stopped() && !candidates_.empty()) {
      return;
    }
    if (find(setting) == nullptr) {
      candidates_.push_back({setting});
    }
    Candidate& candidate = *std::ranges::find(candidates_, setting, &Candidate::setting);
    const double before = meter.seconds_left();
    try {
      candidate.readings.push_back(meter.measure(setting, of_interest));
    } catch (const SourceError&) {
      throw;
    } catch (const Error& error) {
      candidate.problem = error.what();
    }
    costs_.push_back(before - meter.seconds_left());
  }

  void forget(const Setting& setting) {
    std::erase_if(candidates_,
                  [&](const Candidate& candidate) { return candidate.setting == setting; });
  }

  // Those that ran, best first.
  std::vector<Candidate> ranking() const {
    std::vector<Candidate> ranked = candidates_;
    std::erase_if(ranked, [](const Candidate& candidate) { return !candidate.problem.empty(); });
    std::ranges::stable_sort(ranked, std::greater(), merit);
    return ranked;
  }

  double contending_rate() const {
    const std::vector<Candidate> ranked = ranking();
    return ranked.empty() ? 0 : contending_share * ranked.front().rate();
  }

  // Reckoned from the runner-up, in case the leader was lucky.
  double qualifying_rate() const {
    const std::vector<Candidate> ranked = ranking();
    const bool has_runner_up = ranked.size() > 1 && ranked[1].rate() > 0;
    return has_runner_up ? contending_share * ranked[1].rate() : contending_rate();
  }

  double usual_seconds() const { return costs_.empty() ? 0 : percentile(costs_, 0.5); }

 private:
  std::vector<Candidate> candidates_;
  std::vector<double> costs_;
};

// The untried settings along the first of the leader's axes that has any. While nothing has run,
// the next untried one in the grid.
std::vector<Setting> next_settings(const Grid& grid, const Scoreboard& board) {
  const auto tried = [&](const Setting& setting) { return board.find(setting) != nullptr; };
  const std::vector<Candidate> ranked = board.ranking();
  if (ranked.empty()) {
    std::vector<Setting> all = grid.settings();
    std::erase_if(all, tried);
    all.resize(std::min<std::size_t>(all.size(), 1));
    return all;
  }
  for (std::vector<Setting>& axis : axes_through(grid, ranked.front().setting)) {
    std::erase_if(axis, tried);
    if (!axis.empty()) {
      return axis;
    }
  }
  return {};
}

// Whether it got to the top in time.
bool climb(const Grid& grid, const Setting& current, const Meter& meter, Scoreboard& board) {
  const double reserve = std::max(meter.seconds_left(), 0.0) * (1 - exploring_share);
  board.measure(grid.defaults(), meter, 0);
  if (board.find(current) == nullptr) {
    board.measure(current, meter, 0);
  }
  for (auto next = next_settings(grid, board); !next.empty(); next = next_settings(grid, board)) {
    for (const Setting& setting : next) {
      const bool late = meter.seconds_left() - board.usual_seconds() < reserve;
      if (meter.stopped() || (late && !board.ranking().empty())) {
        return false;
      }
      board.measure(setting, meter, board.contending_rate());
    }
  }
  return true;
}

void add_once(std::vector<Setting>& settings, const Setting& setting) {
  if (std::ranges::find(settings, setting) == settings.end()) {
    settings.push_back(setting);
  }
}

// The fastest few, and the simplest that is near them. None when nothing has a rate.
std::vector<Setting> finalists_of(const Grid& grid, const Scoreboard& board) {
  std::vector<Setting> contenders;
  const double least = board.qualifying_rate();
  for (const Candidate& candidate : board.ranking()) {
    if (candidate.rate() > 0 && candidate.rate() >= least) {
      contenders.push_back(candidate.setting);
    }
  }
  if (contenders.size() > fastest_finalists) {
    const Setting simplest = std::ranges::min(
        contenders, {}, [&](const Setting& setting) { return complexity(grid, setting); });
    contenders.resize(fastest_finalists);
    add_once(contenders, simplest);
  }
  return contenders;
}

// In turns and in whole rounds, so that a drift in the machine's speed falls on all alike.
void run_final(const std::vector<Setting>& finalists, const Meter& meter, Scoreboard& board) {
  const double of_interest = contending_share * board.qualifying_rate();
  double round_seconds = board.usual_seconds() * static_cast<double>(finalists.size());
  for (int round = 0; round < final_rounds && meter.seconds_left() >= round_seconds; ++round) {
    const double before = meter.seconds_left();
    for (const Setting& setting : finalists) {
      board.measure(setting, meter, of_interest);
    }
    round_seconds = before - meter.seconds_left();
  }
}

// Best first. Should every finalist have failed since, the others stand in.
std::vector<Candidate> standings(const std::vector<Setting>& finalists, const Scoreboard& board) {
  std::vector<Candidate> ranked = board.ranking();
  std::erase_if(ranked, [&](const Candidate& candidate) {
    return candidate.rate() <= 0 ||
           std::ranges::find(finalists, candidate.setting) == finalists.end();
  });
  return ranked.empty() ? board.ranking() : ranked;
}

// The share by which two rates may differ and still be a tie: the finalists' usual spread.
double tie_margin(const std::vector<Candidate>& finalists) {
  std::vector<double> spreads;
  for (const Candidate& candidate : finalists) {
    if (candidate.readings.size() > 1 && candidate.rate() > 0) {
      const auto [low, high] = std::ranges::minmax(candidate.readings, {}, &Reading::rate);
      spreads.push_back((high.rate - low.rate) / candidate.rate());
    }
  }
  return spreads.empty() ? widest_tie
                         : std::clamp(percentile(spreads, 0.5), narrowest_tie, widest_tie);
}

// The present setting, which may be null, unless another is clearly faster. Otherwise the simplest
// of the best.
Candidate choose(const Grid& grid, std::vector<Candidate> ranked, const Candidate* present) {
  const double least = ranked.front().rate() * (1 - tie_margin(ranked));
  if (least <= 0) {
    return ranked.front();
  }
  if (present != nullptr && present->rate() >= least) {
    return *present;
  }
  std::erase_if(ranked, [&](const Candidate& candidate) { return candidate.rate() < least; });
  return std::ranges::min(
      ranked, {}, [&](const Candidate& candidate) { return complexity(grid, candidate.setting); });
}

}  // namespace

Setting Grid::defaults() const {
  return {batches.front(), lanes.front(), routes.front()};
}

std::vector<Setting> Grid::settings() const {
  std::vector<Setting> all;
  for (const DecodePath& route : routes) {
    for (const int batch : batches) {
      for (const int count : lanes) {
        all.push_back({batch, count, route});
      }
    }
  }
  return all;
}

double Candidate::rate() const {
  std::vector<double> rates;
  for (std::size_t index = readings.size() > 1 ? 1 : 0; index < readings.size(); ++index) {
    rates.push_back(readings[index].rate);
  }
  return rates.empty() || !problem.empty() ? 0 : percentile(rates, 0.5);
}

Search search(const Grid& grid, const Setting& current, const Meter& meter) {
  Scoreboard board;
  Search result;
  result.cut_short = !climb(grid, current, meter, board);
  std::vector<Setting> finalists = finalists_of(grid, board);
  if (const Candidate* present = board.find(current);
      present != nullptr && present->rate() > 0 && present->rate() >= board.qualifying_rate()) {
    add_once(finalists, current);
  }
  run_final(finalists, meter, board);
  // Missing the latency limit near the best load does not show that no load meets it.
  if (!finalists.empty() && board.contending_rate() <= 0 && !meter.stopped()) {
    board.forget(finalists.front());
    board.measure(finalists.front(), meter, 0);
  }
  result.tried = board.candidates();
  if (const std::vector<Candidate> ranked = standings(finalists, board); !ranked.empty()) {
    result.pick = choose(grid, ranked, board.find(current));
  }
  return result;
}

Sweep sweep(const Grid& grid, const Setting& pick, const Meter& quick, const Meter& careful) {
  Scoreboard board;
  board.measure(pick, quick, 0);
  for (const Setting& setting : grid.settings()) {
    if (setting != pick) {
      board.measure(setting, quick, board.contending_rate());
    }
  }
  std::vector<Setting> finalists = finalists_of(grid, board);
  finalists.resize(std::min(finalists.size(), fastest_finalists));
  add_once(finalists, pick);
  run_final(finalists, careful, board);

  Sweep result{board.candidates(), pick};
  const std::vector<Candidate> ranked = standings(finalists, board);
  if (!ranked.empty() && ranked.front().rate() > 0) {
    result.best = ranked.front().setting;
    result.share_of_best = result.tried.front().rate() / ranked.front().rate();
  }
  return result;
}

Reading highest_load(const std::function<Reading(double load)>& offer, double lightest,
                     double heaviest, double limit_ms) {
  // A source that is held back decodes late, so a backlog shows in the rate but not in the latency.
  const auto meets = [&](double load, const Reading& reading) {
    return reading.rate >= kept_up_share * load && reading.p99_ms && *reading.p99_ms <= limit_ms;
  };
  Reading first = offer(lightest);
  // One hiccup decides the p99 of a short trial, and must not rule a setting out.
  if (!meets(lightest, first) && first.p99_ms && *first.p99_ms <= near_miss * limit_ms) {
    first = offer(lightest);
  }
  if (!meets(lightest, first)) {
    return {0, first.p99_ms};
  }
  Reading best{lightest, first.p99_ms};
  double too_heavy = heaviest;
  while (too_heavy > best.rate * load_resolution) {
    const double load = (best.rate + too_heavy) / 2;
    const Reading reading = offer(load);
    if (meets(load, reading)) {
      best = {load, reading.p99_ms};
    } else {
      too_heavy = load;
    }
  }
  return best;
}

}  // namespace saccade::bench::tune
