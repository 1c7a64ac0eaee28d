#include <fmt/core.h>

#include <CLI/App.hpp>
#include <charconv>
#include <chrono>
#include <memory>

#include "app/commands.h"
#include "app/report_flags.h"
#include "base/error.h"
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

template <typename Number>
void add_number_flag(CLI::App& command, const std::string& name, Number& target, double least,
                     double most, const std::string& description) {
  const auto store = [&target, name, least, most](const CLI::results_t& values) {
    const std::string& text = values.back();
    double value = 0;
    const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), value);
    const bool in_range = value >= least && value <= most;
    if (fault != std::errc() || end != text.data() + text.size() || !in_range) {
      throw UsageError(
          fmt::format("{}: expected a number from {} to {}, got {}", name, least, most, text));
    }
    target = static_cast<Number>(value);
    return true;
  };
  command.add_option(name, CLI::callback_t(store), description)
      ->type_name("F")
      ->default_str(fmt::format("{}", target));
}

// Empty for standard output.
std::filesystem::path check_output(const TrackFlags& flags, const std::filesystem::path& input) {
  sink::OverwriteGuard guard;
  guard.add_input(input, "the detections");
  if (!flags.output || flags.output == "-") {
    return {};
  }
  if (flags.output->empty()) {
    throw UsageError("-o: expected a file's name, got nothing");
  }
  guard_result(guard, *flags.output, sink::OutputKind::tracks, "-o", flags.overwrite);
  return *flags.output;
}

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
  const std::filesystem::path output = check_output(flags, input);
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
