#include <fmt/core.h>

#include <CLI/App.hpp>
#include <chrono>
#include <memory>

#include "app/commands.h"
#include "app/number_flag.h"
#include "app/report_flags.h"
#include "base/files.h"
#include "base/log.h"
#include "sink/records/output_file.h"
#include "track/mot/mot.h"

namespace saccade::app {
namespace {

struct TrackFlags {
  std::string input;
  std::optional<std::string> output;
  track::MotOptions options;
  bool overwrite = false;
};

void summarise(const std::vector<track::MotRow>& rows, const std::vector<track::MotRow>& tracked,
               std::chrono::duration<double> elapsed) {
  std::int64_t frames = 0;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    frames += index == 0 || rows[index].frame != rows[index - 1].frame ? 1 : 0;
  }
  std::int64_t tracks = 0;
  for (const track::MotRow& row : tracked) {
    tracks = std::max(tracks, row.track);
  }
  log::info(
      "{} frames, {} boxes, {} of them in {} tracks; tracking took {:.3f} ms, {:.0f} frames/s",
      frames, rows.size(), tracked.size(), tracks, elapsed.count() * 1000,
      static_cast<double>(frames) / std::max(elapsed.count(), 1e-9));
}

int run_tracker(const TrackFlags& flags) {
  const std::string input = flags.input == "-" ? "/dev/stdin" : flags.input;
  sink::OverwriteGuard guard;
  guard.add_input(input, "the detections");
  const std::filesystem::path output =
      guard_output_flag(guard, flags.output, sink::OutputKind::tracks, flags.overwrite);
  const std::vector<track::MotRow> rows =
      track::parse_mot(read_text_file(input, track::mot_file_limit), input);

  const auto start = std::chrono::steady_clock::now();
  const std::vector<track::MotRow> tracked = track::track_mot(rows, flags.options);
  const auto elapsed = std::chrono::steady_clock::now() - start;

  sink::OutputFile file(output);
  file.write(track::format_mot(tracked));
  file.close();
  if (rows.empty()) {
    log::warning("{} holds no detections", input);
  } else if (tracked.empty()) {
    log::warning("no box made a track; if the scores are low, lower --confidence from {}",
                 flags.options.confidence);
  }
  summarise(rows, tracked, elapsed);
  return 0;
}

}  // namespace

void add_track_command(CLI::App& parent, Action& chosen) {
  CLI::App& command =
      *parent.add_subcommand("track", "Track the detections in a MOTChallenge text file");
  const auto flags = std::make_shared<TrackFlags>();
  track::MotOptions& options = flags->options;
  command
      .add_option("DETECTIONS.txt", flags->input,
                  "Lines of frame, id, left, top, width, height, score; - for standard input")
      ->required();
  command.add_option("-o,--output", flags->output, "Write the tracks here, not to standard output")
      ->type_name("FILE");
  add_overwrite_flag(command, flags->overwrite);
  add_number_flag(command, "--fps", options.fps, 0.001, 10'000, "The video's frames a second");
  add_number_flag(command, "--confidence", options.confidence, -1000, 1000,
                  "The lowest score to report");
  add_number_flag(command, "--weak-confidence", options.tracker.weak_confidence, -1000, 1000,
                  "The lowest score that keeps a track alive");
  add_number_flag(command, "--keep-lost", options.tracker.keep_lost, 0, 600,
                  "Seconds for which a track waits for a moving object");
  command.callback([&chosen, flags] { chosen = [flags] { return run_tracker(*flags); }; });
}

}  // namespace saccade::app
