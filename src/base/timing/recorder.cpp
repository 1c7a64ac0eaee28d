#include "base/timing/recorder.h"

#include <map>
#include <mutex>
#include <tuple>

#include "base/timing/overlap.h"

namespace saccade {
namespace {

using Seconds = std::chrono::duration<double>;

struct RowOrder {
  bool operator()(const Row& left, const Row& right) const {
    return std::tie(left.kind, left.name) < std::tie(right.kind, right.name);
  }
};

struct Contents {
  StageTotals totals;
  std::array<Coverage, stage_count> busy;
  CopyOverlap overlap;
  std::map<Row, std::vector<Span>, RowOrder> tracks;
  std::size_t kept = 0;
  std::size_t dropped = 0;
};

}  // namespace

struct Recorder::State {
  std::size_t span_limit = 0;
  std::mutex mutex;
  Contents contents;
};

const char* stage_name(Stage stage) {
  constexpr std::array<const char*, stage_count> names{
      "decode", "staging", "upload", "preprocess", "network", "postprocess", "download",
      "fetch",  "draw",    "encode", "write",      "compute", "batch"};
  return names.at(static_cast<std::size_t>(stage));
}

Recorder::Recorder(std::size_t span_limit) : state_(std::make_unique<State>()) {
  state_->span_limit = span_limit;
}

Recorder::~Recorder() = default;

bool Recorder::keeps_timeline() const {
  return state_->span_limit > 0;
}

void Recorder::record(const Row& row, const Span& span) {
  const auto stage = static_cast<std::size_t>(span.stage);
  const std::lock_guard lock(state_->mutex);
  Contents& contents = state_->contents;
  contents.busy[stage].add(span.begin, span.end);
  contents.overlap.add(span);

  StageTotal& total = contents.totals[stage];
  ++total.spans;
  total.frames += span.frames;
  total.bytes += span.bytes;
  total.seconds += Seconds(span.end - span.begin).count();
  total.busy_seconds = Seconds(contents.busy[stage].length()).count();

  if (contents.kept < state_->span_limit) {
    contents.tracks[row].push_back(span);
    ++contents.kept;
  } else if (keeps_timeline()) {
    ++contents.dropped;
  }
}

void Recorder::reset() {
  const std::lock_guard lock(state_->mutex);
  state_->contents = Contents();
}

StageTotals Recorder::totals() const {
  const std::lock_guard lock(state_->mutex);
  return state_->contents.totals;
}

Timeline Recorder::timeline() const {
  const std::lock_guard lock(state_->mutex);
  Timeline timeline{.dropped = state_->contents.dropped};
  for (const auto& [row, spans] : state_->contents.tracks) {
    timeline.tracks.push_back({row, spans});
  }
  return timeline;
}

std::optional<double> Recorder::hidden_copy_share() const {
  const std::lock_guard lock(state_->mutex);
  return state_->contents.overlap.hidden_share();
}

}  // namespace saccade
