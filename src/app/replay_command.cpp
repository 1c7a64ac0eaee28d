#include <fmt/core.h>

#include <CLI/App.hpp>
#include <chrono>
#include <fstream>
#include <memory>
#include <regex>
#include <set>

#include "app/commands.h"
#include "app/inputs.h"
#include "app/number_flag.h"
#include "app/pipeline_flags.h"
#include "app/report_flags.h"
#include "app/run/summary.h"
#include "base/error.h"
#include "base/files.h"
#include "base/labels.h"
#include "base/log.h"
#include "base/text.h"
#include "pipeline/stages/rule_totals.h"
#include "replay/mot_reader.h"
#include "replay/record_reader.h"
#include "replay/replay.h"
#include "sink/records/output_file.h"
#include "sink/records/records.h"
#include "track/mot/mot.h"

namespace saccade::app {
namespace {

struct ReplayFlags {
  std::string input;
  config::Flags config;
  std::optional<std::string> output;
  std::optional<std::string> source;
  std::optional<std::string> size;
  double fps = replay::MotVideo().fps;
  bool retrack = false;
  bool overwrite = false;
};

// Replays sources one by one, and keeps their records and counts until all have been read.
class Replays {
 public:
  // `with_saved_rules` names the config's sources whose rules are those saved from the page.
  Replays(const ReplayFlags& flags, const config::Config& config,
          std::vector<std::string> with_saved_rules)
      : flags_(flags),
        config_(config),
        with_saved_rules_(std::move(with_saved_rules)),
        chosen_(flags.source ? &replay::options_named(config, flags.config, *flags.source)
                             : nullptr) {}

  const pipeline::SourceOptions& options_for(const std::string& name) const {
    return chosen_ != nullptr ? *chosen_ : replay::options_for(config_, name);
  }

  void add(const replay::SavedSource& saved) {
    const pipeline::SourceOptions& options = options_for(saved.name);
    frames_ += std::ssize(saved.frames);
    if (std::erase(with_saved_rules_, options.name) > 0) {
      log::info("{}: the rules saved from the page run in place of its own", options.name);
    }
    if (options.rules->zones.empty() && options.rules->lines.empty()) {
      without_rules_.insert(saved.name);
      return;
    }
    has_tracked_ = has_tracked_ || flags_.retrack || (saved.tracks.empty() && !saved.boxes.empty());
    replay::Outcome outcome = replay::replay(saved, options, config_.tracker, flags_.retrack);
    const auto source = std::make_shared<const result::Source>(
        result::Source{.name = saved.name, .tags = options.tags});
    for (result::Event& event : outcome.events) {
      event.id = fmt::format("{}-{}", run_id_, ++events_);
      sink::RecordFormat::append_event(records_, *source, event);
    }
    sink::RecordFormat::append_end(
        records_, {.source = source, .state = saved.state, .frames = std::ssize(saved.frames)});
    by_class_.add(outcome.events);
    by_class_.add(outcome.muted_events);
    counts_.emplace_back(saved.name, std::move(outcome.counts));
    note_labels(saved, options.rules);
  }

  // Throws UsageError when there was nothing to replay.
  std::string records(const replay::SavedModel& model) const {
    if (frames_ == 0) {
      throw UsageError(
          flags_.input +
          " holds no frames; a sink saves them unless its `records` leave out `frame`");
    }
    if (counts_.empty()) {
      throw UsageError(fmt::format(
          "{} has no zone or line for {}; add some, or name the source whose rules apply with "
          "--source",
          *flags_.config.config, names_without_rules()));
    }
    std::string text;
    sink::RecordFormat({run_id_, model.name, model.sha256}).append_run(text);
    return text + records_;
  }

  void log_summary(std::chrono::duration<double> elapsed) const {
    constexpr std::size_t most_sources = 20;
    log::info("{} frames, {} events; replaying took {:.3f} s, {:.0f} frames/s", frames_, events_,
              elapsed.count(), static_cast<double>(frames_) / elapsed.count());
    std::vector<result::RuleCounts> totals;
    for (const auto& [name, rules] : counts_) {
      for (const result::RuleCounts& counts : rules) {
        pipeline::add_by_name(totals, counts);
        if (counts_.size() <= most_sources) {
          log::info("{}: {}", name, describe_counts(counts));
        }
      }
    }
    for (const result::RuleCounts& counts :
         std::span(totals).first(counts_.size() > 1 ? totals.size() : 0)) {
      log::info("all sources: {}", describe_counts(counts));
    }
    log_class_totals(by_class_);
    if (has_tracked_ && !config_.tracker.appearance.empty()) {
      log::warning("tracker.appearance was not used, since records hold none of its vectors");
    }
    if (!without_rules_.empty()) {
      log::warning("the config has no zone or line for {}", names_without_rules());
    }
    const std::vector<std::string> labels(labels_.begin(), labels_.end());
    for (const std::string& wanted : wanted_labels_) {
      if (find_classes(labels, wanted).empty()) {
        log::warning("no saved box has the class {}", describe_unknown_label(labels, wanted));
      }
    }
  }

 private:
  void note_labels(const replay::SavedSource& saved, const result::RuleOptions& rules) {
    labels_.insert(saved.labels.begin(), saved.labels.end());
    for (const result::ZoneOptions& zone : rules.zones) {
      wanted_labels_.insert(zone.classes.begin(), zone.classes.end());
    }
    for (const result::LineOptions& line : rules.lines) {
      wanted_labels_.insert(line.classes.begin(), line.classes.end());
    }
  }

  std::string names_without_rules() const {
    const std::size_t others = without_rules_.size() - 1;
    return *without_rules_.begin() + (others > 0 ? fmt::format(" and {} more", others) : "");
  }

  const ReplayFlags& flags_;
  const config::Config& config_;
  std::vector<std::string> with_saved_rules_;  // Until the log has said so.
  const pipeline::SourceOptions* chosen_;
  std::string run_id_ = sink::make_run_id();
  std::string records_;
  std::int64_t frames_ = 0;
  std::int64_t events_ = 0;
  bool has_tracked_ = false;
  std::vector<std::pair<std::string, std::vector<result::RuleCounts>>> counts_;
  pipeline::ClassTotals by_class_;
  std::set<std::string> without_rules_;
  std::set<std::string> labels_;
  std::set<std::string> wanted_labels_;
};

replay::MotVideo describe_video(const ReplayFlags& flags, const model::ModelOptions& model) {
  std::smatch sides;
  if (!std::regex_match(*flags.size, sides, std::regex("([1-9][0-9]{0,5})[xX]([1-9][0-9]{0,5})"))) {
    throw UsageError("--size: expected pixels, such as 1920x1080, got " + *flags.size);
  }
  return {std::stoi(sides[1]), std::stoi(sides[2]), flags.fps,
          model.confidence.value_or(replay::MotVideo().confidence), !flags.retrack};
}

int run_replay(const ReplayFlags& flags) {
  config::Config config = config::load_config(flags.config);
  std::vector<std::string> with_saved_rules = apply_saved_rules(flags.config, config);
  const std::string input = flags.input == "-" ? "/dev/stdin" : flags.input;
  sink::OverwriteGuard guard;
  guard.add_input(input, "the records");
  guard_inputs(guard, flags.config, config, config.sources);
  if (lower_case(flags.output.value_or("")).ends_with(".csv")) {
    throw UsageError("-o: events have no rows in CSV; name a .jsonl file");
  }
  const std::filesystem::path output =
      guard_output_flag(guard, flags.output, sink::OutputKind::json_lines, flags.overwrite);

  const auto start = std::chrono::steady_clock::now();
  Replays replays(flags, config, std::move(with_saved_rules));
  replay::SavedModel model;
  if (flags.size) {
    const replay::MotVideo video =
        describe_video(flags, pipeline::resolve(replays.options_for(input).model, config.model));
    replays.add(replay::read_mot(read_text_file(input, track::mot_file_limit), input, video));
  } else {
    std::ifstream stream = replay::open_records(input);
    model = replay::read_records(stream, input, [&](const auto& saved) { replays.add(saved); });
  }
  const std::string records = replays.records(model);
  sink::OutputFile file(output);
  file.write(records);
  file.close();
  replays.log_summary(std::chrono::steady_clock::now() - start);
  return 0;
}

}  // namespace

void add_replay_command(CLI::App& parent, Action& chosen) {
  CLI::App& command =
      *parent.add_subcommand("replay", "Run a config's zones and lines on saved results");
  const auto flags = std::make_shared<ReplayFlags>();
  command
      .add_option("RECORDS", flags->input,
                  "A run's JSON Lines, or MOTChallenge text with --size; - for standard input")
      ->required();
  add_text_flag(command, "-c,--config", "FILE", flags->config.config, "The config with the rules");
  command.get_option("--config")->required();
  add_set_flag(command, flags->config);
  add_text_flag(command, "-o,--output", "FILE", flags->output,
                "Write the events here, not to standard output");
  add_overwrite_flag(command, flags->overwrite);
  add_text_flag(command, "--source", "NAME", flags->source,
                "Apply the rules of this source of the config to everything");
  command.add_flag("--retrack", flags->retrack, "Track again, and leave out the saved ids");
  add_text_flag(command, "--size", "WxH", flags->size, "For MOTChallenge text: the picture's size");
  add_number_flag(command, "--fps", flags->fps, 0.001, 10'000,
                  "For MOTChallenge text: the video's frames a second");
  command.get_option("--fps")->needs("--size");
  command.callback([&chosen, flags] { chosen = [flags] { return run_replay(*flags); }; });
}

}  // namespace saccade::app
