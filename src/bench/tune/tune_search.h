#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "result/frame.h"
#include "video/file/reader.h"

// The search for the best settings, which knows the machine only through a measuring function.
namespace saccade::bench::tune {

// How frames get from a file to the network.
struct DecodePath {
  video::DecoderChoice decoder = video::DecoderChoice::automatic;
  Memory transfer = Memory::pinned;

  friend bool operator==(const DecodePath&, const DecodePath&) = default;
};

// A size of 0 is `auto`.
struct Setting {
  int batch = 0;
  int lanes = 0;
  DecodePath route;

  friend bool operator==(const Setting&, const Setting&) = default;
};

// Each list starts with its default, and goes on from the simplest.
struct Grid {
  std::vector<int> batches;
  std::vector<int> lanes;
  std::vector<DecodePath> routes;

  Setting defaults() const;
  std::vector<Setting> settings() const;  // Those of one route are neighbours.
};

struct Reading {
  double rate = 0;  // Frames a second. Under a latency limit, 0 when no load that was tried met it.
  std::optional<double> p99_ms;
};

struct Candidate {
  Setting setting;
  std::vector<Reading> readings;  // The first, and then one for each round of the final.
  std::string problem;            // Why it was skipped.

  // The median, without the first reading when there are more: that one may have reached the final
  // by luck.
  double rate() const;
};

struct Meter {
  // May give a rate of 0 for a setting that cannot reach `of_interest`. Throws Error for one that
  // cannot run, and SourceError to end the search.
  std::function<Reading(const Setting& setting, double of_interest)> measure;
  std::function<double()> seconds_left;
  // Once true, nothing more is measured, as long as one setting has been tried.
  std::function<bool()> stopped = [] { return false; };
};

struct Search {
  std::vector<Candidate> tried;
  // With a rate of 0, the setting that came closest to the latency limit. Nothing when none ran.
  std::optional<Candidate> pick;
  bool cut_short = false;  // Time ran out while there were settings left to try.
};

// Climbs from the defaults, one key at a time, and measures the finalists again. `current` is
// measured for comparison, and need not be in the grid.
Search search(const Grid& grid, const Setting& current, const Meter& meter);

struct Sweep {
  std::vector<Candidate> tried;
  Setting best;
  double share_of_best = 0;  // The pick's rate over the best one's, measured in turns.
};

// Measures every setting with `quick`, and then the best few and the pick with `careful`.
Sweep sweep(const Grid& grid, const Setting& pick, const Meter& quick, const Meter& careful);

// The highest load from `lightest` to `heaviest` that is kept up with under the limit. `offer` runs
// a load, and gives the rate that was reached and its latency.
Reading highest_load(const std::function<Reading(double load)>& offer, double lightest,
                     double heaviest, double limit_ms);

}  // namespace saccade::bench::tune
