#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace saccade {

enum class Stage {
  decode,
  staging,  // The CPU copying frames into write-combined memory.
  upload,
  preprocess,
  network,
  postprocess,
  download,
  fetch,  // Whole frames coming back from the card.
  draw,
  encode,
  write,
  // These two enclose others, and are recorded for every batch even when those are only sampled.
  compute,  // From the start of preprocessing to the end of the download.
  batch,    // A lane's whole turn, by the host's clock.
};

constexpr std::size_t stage_count = static_cast<std::size_t>(Stage::batch) + 1;

constexpr bool is_part_of_compute(Stage stage) {
  return stage >= Stage::preprocess && stage <= Stage::download;
}

const char* stage_name(Stage stage);

using TimePoint = std::chrono::steady_clock::time_point;

// One stage's work on some frames. Times from the card are moved to the host's clock.
struct Span {
  Stage stage = Stage::decode;
  TimePoint begin;
  TimePoint end;
  int frames = 0;
  std::size_t bytes = 0;  // That crossed the bus.
};

enum class RowKind { source, lane, stream, sink };

// A line of the timeline: a thread of the host, or a stream of the card.
struct Row {
  RowKind kind = RowKind::source;
  std::string name;
};

struct StageTotal {
  std::int64_t spans = 0;
  std::int64_t frames = 0;
  std::size_t bytes = 0;
  double seconds = 0;       // Summed, so spans that overlap count twice.
  double busy_seconds = 0;  // During which at least one span was open.
};

using StageTotals = std::array<StageTotal, stage_count>;

inline const StageTotal& total_of(const StageTotals& totals, Stage stage) {
  return totals[static_cast<std::size_t>(stage)];
}

inline double seconds_per_frame(const StageTotals& totals, Stage stage) {
  const StageTotal& total = total_of(totals, stage);
  return total.frames > 0 ? total.seconds / static_cast<double>(total.frames) : 0;
}

struct Timeline {
  struct Track {
    Row row;
    std::vector<Span> spans;
  };

  std::vector<Track> tracks;
  std::size_t dropped = 0;  // Spans past the recorder's limit.
};

// Collects where the time goes. Safe on any thread. Its memory is bounded however long it runs.
class Recorder {
 public:
  // Keeps the first `span_limit` spans for a timeline. With 0 it only keeps totals.
  explicit Recorder(std::size_t span_limit = 0);
  ~Recorder();

  bool keeps_timeline() const;

  // Rows with equal kinds and names are one.
  void record(const Row& row, const Span& span);

  // Forgets everything, as between a benchmark's runs.
  void reset();

  StageTotals totals() const;
  Timeline timeline() const;

  // As hidden_copy_share(Timeline), over every span whether it was kept or not.
  std::optional<double> hidden_copy_share() const;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace saccade
