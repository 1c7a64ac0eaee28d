#include "bench/tune/tune_sources.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <thread>
#include <utility>

#include "base/error.h"
#include "bench/feed.h"
#include "bench/tune/tune_rate.h"

namespace saccade::bench::tune {
namespace {

using pipeline::Clock;
using Seconds = std::chrono::duration<double>;

// They are held for as long as the sources, and a small card's pool has few to spare.
constexpr std::size_t most_samples = 4;
constexpr Seconds longest_sleep(0.02);

}  // namespace

Schedule plan_cameras(double load, double camera_rate, std::size_t readers) {
  const auto cameras = static_cast<std::size_t>(std::max(std::ceil(load / camera_rate), 1.0));
  Schedule schedule{static_cast<double>(cameras) / load};
  schedule.phases.resize(std::min(cameras, readers));
  // Every setting meets the same cameras.
  std::seed_seq seed{1};
  std::mt19937 random(seed);
  std::uniform_real_distribution<double> phase(0, schedule.period);
  for (std::size_t camera = 0; camera < cameras; ++camera) {
    schedule.phases[camera % readers].push_back(phase(random));
  }
  for (std::vector<double>& phases : schedule.phases) {
    std::ranges::sort(phases);
  }
  return schedule;
}

class OpenSources::Loan final : public video::Reader {
 public:
  struct Pace {
    Clock::time_point start;
    double period = 0;
    std::vector<double> phases;  // Empty when it is not paced.
  };

  Loan(video::Reader& loop, Timing& timing, Pace pace, std::function<bool()> interrupted)
      : loop_(loop),
        timing_(timing),
        pace_(std::move(pace)),
        interrupted_(std::move(interrupted)) {}

  std::optional<Frame> next() override {
    // A trial holds every source back until each has given a frame, so that one is not paced.
    if (std::exchange(begun_, true) && !pace_.phases.empty() && !wait_until_due()) {
      return std::nullopt;
    }
    return loop_.next();
  }

  std::optional<double> progress() const override { return std::nullopt; }
  double frame_rate() const override { return loop_.frame_rate(); }

 private:
  bool wait_until_due() {
    const std::size_t periods = given_ / pace_.phases.size();
    const double phase = pace_.phases[given_++ % pace_.phases.size()];
    const Seconds offset(static_cast<double>(periods) * pace_.period + phase);
    const auto due = pace_.start + offset;
    while (Clock::now() < due) {
      if (interrupted_ && interrupted_()) {
        return false;
      }
      std::this_thread::sleep_for(std::min<Seconds>(due - Clock::now(), longest_sleep));
    }
    timing_ = {offset.count(), Seconds(Clock::now() - pace_.start).count()};
    return true;
  }

  video::Reader& loop_;
  Timing& timing_;
  Pace pace_;
  std::function<bool()> interrupted_;
  bool begun_ = false;
  std::size_t given_ = 0;
};

OpenSources::OpenSources(std::span<const pipeline::SourceOptions> sources, std::size_t count,
                         const pipeline::ReaderFactory& open_reader,
                         const std::function<bool(const std::string&)>& is_still) {
  double with_rate = 0;
  for (std::size_t index = 0; index < count; ++index) {
    const pipeline::SourceOptions& source = sources[index % sources.size()];
    try {
      // It stands for a camera, which cannot look ahead to see what `fps` will leave out.
      const video::ReaderOptions options{.name = source.name,
                                         .url = source.url,
                                         .fps = source.fps,
                                         .camera = {.loop = source.fps > 0}};
      loops_.push_back(std::make_unique<EndlessReader>(open_reader, options));
      Frame first = loops_.back()->next().value();
      if (index < most_samples) {
        samples_.push_back(std::move(first));
      }
    } catch (const Error& error) {
      throw Error(fmt::format("{}: {}", source.name, error.what()));
    }
    const video::Reader& loop = *loops_.back();
    const bool states_rate = loop.frame_rate() > 0 && !(is_still && is_still(source.url));
    const double stated = states_rate ? loop.frame_rate() : source.fps;
    with_rate += stated > 0 ? 1 : 0;
    frame_rate_ += stated;
    analysed_rate_ += source.fps > 0 ? std::min(source.fps, stated) : stated;
    sources_.push_back({.name = fmt::format("{} ({})", source.name, index + 1),
                        .url = source.url,
                        .region = source.region,
                        .tiles = source.tiles});
  }
  frame_rate_ /= std::max(with_rate, 1.0);
  analysed_rate_ /= std::max(with_rate, 1.0);
}

OpenSources::~OpenSources() = default;

pipeline::ReaderFactory OpenSources::lender(Schedule schedule) {
  timings_.assign(loops_.size(), {});
  return [this, paces = std::move(schedule),
          start = Clock::now()](const video::ReaderOptions& options) {
    const auto index = static_cast<std::size_t>(
        std::ranges::find(sources_, options.name, &pipeline::SourceOptions::name) -
        sources_.begin());
    Loan::Pace pace{start, paces.period};
    if (!paces.phases.empty()) {
      pace.phases = paces.phases.at(index);
    }
    return std::make_unique<Loan>(*loops_.at(index), timings_.at(index), std::move(pace),
                                  options.interrupted);
  };
}

double OpenSources::share_of_pace(double grace_seconds) const {
  Timing total;
  for (const Timing& timing : timings_) {
    total.due += timing.due;
    total.begun += std::max(timing.begun - grace_seconds, timing.due);
  }
  return total.begun > 0 ? total.due / total.begun : 0;
}

double OpenSources::measure_decoding(double seconds) {
  return calls_per_second(loops_.size(), seconds, [this](std::size_t index) {
    try {
      loops_[index]->next();
    } catch (const Error& error) {
      throw Error(fmt::format("{}: {}", sources_[index].url, error.what()));
    }
  });
}

}  // namespace saccade::bench::tune
