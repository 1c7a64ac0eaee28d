#include "bench/tune/tune_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>

#include "base/text.h"
#include "gpu/transfer.h"
#include "video/sleep/sleep_pool.h"

namespace saccade::bench::tune {
namespace {

std::string size_text(int size) {
  return size > 0 ? std::to_string(size) : "auto";
}

std::string decoder_text(video::DecoderChoice decoder) {
  return std::array{"auto", "gpu", "cpu", "both"}.at(static_cast<std::size_t>(decoder));
}

std::string rate_text(double rate) {
  return fmt::format("{:.{}f} frames/s", rate, rate < 100 ? 1 : 0);
}

const Candidate& pick_of(const Tuning& tuning) {
  return tuning.search.pick.value();
}

// The readings that count, as in Candidate::rate.
std::span<const Reading> counted(const Candidate& candidate) {
  return std::span(candidate.readings).subspan(candidate.readings.size() > 1 ? 1 : 0);
}

std::vector<double> rates_of(const Candidate& candidate) {
  std::vector<double> rates;
  for (const Reading& reading : counted(candidate)) {
    rates.push_back(reading.rate);
  }
  return candidate.rate() > 0 ? rates : std::vector<double>{};
}

std::vector<double> latencies_of(const Candidate& candidate) {
  std::vector<double> latencies;
  for (const Reading& reading : counted(candidate)) {
    if (reading.p99_ms && (reading.rate > 0) == (candidate.rate() > 0)) {
      latencies.push_back(*reading.p99_ms);
    }
  }
  return latencies;
}

Reading summary_of(const Candidate& candidate) {
  const std::vector<double> latencies = latencies_of(candidate);
  Reading summary{candidate.rate()};
  if (!latencies.empty()) {
    summary.p99_ms = percentile(latencies, 0.5);
  }
  return summary;
}

std::string achievement(const Tuning& tuning) {
  const Reading reading = summary_of(pick_of(tuning));
  const double limit = tuning.options.latency_ms;
  if (limit <= 0) {
    return fmt::format("Tuned for throughput: {}.", rate_text(reading.rate));
  }
  if (meets_limit(tuning)) {
    return fmt::format("Tuned for a p99 latency of at most {:g} ms: {}.", limit, describe(reading));
  }
  return fmt::format(
      "NO SETTING that was tried keeps up a light load with p99 latency within {:g} ms. These came "
      "closest{}.",
      limit, reading.p99_ms ? fmt::format(", at {:.2f} ms", *reading.p99_ms) : "");
}

std::string comparison(const Tuning& tuning) {
  const Candidate& pick = pick_of(tuning);
  if (pick.setting == tuning.current) {
    return "You have these settings already.";
  }
  const auto current = std::ranges::find(tuning.search.tried, tuning.current, &Candidate::setting);
  if (current == tuning.search.tried.end() || !current->problem.empty()) {
    return "Your present settings could not be measured.";
  }
  return current->rate() > 0 ? fmt::format("Your present settings: {}.", rate_text(current->rate()))
                             : "Your present settings miss the limit.";
}

// Only the keys that differ from the present ones.
std::string what_to_set(const Tuning& tuning) {
  const Setting& pick = pick_of(tuning).setting;
  const Setting& current = tuning.current;
  std::vector<std::string> changes;
  if (pick.batch != current.batch) {
    changes.push_back("batch " + size_text(pick.batch));
  }
  if (pick.lanes != current.lanes) {
    changes.push_back("lanes " + size_text(pick.lanes));
  }
  if (pick.route.decoder != current.route.decoder) {
    changes.push_back("decoder " + decoder_text(pick.route.decoder));
  }
  if (pick.route.transfer != current.route.transfer) {
    changes.push_back(fmt::format("transfer {}", gpu::to_string(pick.route.transfer)));
  }
  return changes.empty() ? "Change nothing." : fmt::format("Set {}.", join(changes, ", "));
}

// How many cameras one resource can carry.
struct Limit {
  std::string name;
  double cameras = 0;
  std::string basis;
};

std::vector<Limit> limits_of(const Tuning& tuning) {
  const double camera_rate = tuning.camera.analysed_rate;
  if (!tuning.capacity || camera_rate <= 0) {
    return {};
  }
  const Capacity& capacity = *tuning.capacity;
  const Decoding& decoding = capacity.decoding;
  std::vector<Limit> limits{
      {"decoders", std::floor(decoding.rate / camera_rate),
       fmt::format("{} from {} sources on {}, decoding alone", rate_text(decoding.rate),
                   decoding.open_sources, decoding.on_card ? "NVDEC" : "the CPU")},
      {"compute", std::floor(capacity.compute_rate / camera_rate),
       fmt::format("{} through the detector alone{}", rate_text(capacity.compute_rate),
                   capacity.compute_includes_upload ? ", with uploads" : "")}};
  if (decoding.bytes_per_source > 0) {
    limits.push_back(
        {"memory", std::floor(capacity.bytes_for_sources / decoding.bytes_per_source),
         fmt::format("{} for each, of {} free on the {}",
                     format_bytes(static_cast<std::uint64_t>(decoding.bytes_per_source)),
                     format_bytes(static_cast<std::uint64_t>(capacity.bytes_for_sources)),
                     decoding.on_card ? "card" : "host")});
  }
  if (capacity.driver.is_limit) {
    limits.push_back({"driver", static_cast<double>(capacity.driver.opened),
                      "decoders that it gives at once; further cameras are decoded on the CPU"});
  }
  return limits;
}

double cameras_together(const Tuning& tuning) {
  return std::floor(pick_of(tuning).rate() / tuning.camera.analysed_rate);
}

std::string describe_camera(const Camera& camera) {
  const std::string analysed = camera.analysed_rate < camera.frame_rate
                                   ? fmt::format(", {:.4g} of them analysed", camera.analysed_rate)
                                   : "";
  return fmt::format("{}, {:.4g} frames/s{}", camera.size, camera.frame_rate, analysed);
}

// An estimate, from what one camera takes of the decoders and of the detector, asleep and awake.
double cameras_with_sleep(const Tuning& tuning, const Keyframes& keyframes, double share_awake) {
  const Capacity& capacity = tuning.capacity.value();
  const double awake = share_awake * tuning.camera.analysed_rate;
  const double asleep =
      (1 - share_awake) * std::min(1 / keyframes.interval, tuning.camera.analysed_rate);
  double cameras = std::min(1 / (awake / capacity.decoding.rate + asleep / keyframes.rate),
                            capacity.compute_rate / (awake + asleep));
  if (share_awake > 0) {
    cameras = std::min(cameras, video::SleepPool::usual_most_awake / share_awake);
  }
  return std::floor(std::min(cameras, static_cast<double>(pipeline::camera_limit)));
}

std::vector<Limit> sleep_limits_of(const Tuning& tuning) {
  if (limits_of(tuning).empty() || !tuning.capacity.value().keyframes) {
    return {};
  }
  const Keyframes& keyframes = tuning.capacity.value().keyframes.value();
  return {{"asleep", cameras_with_sleep(tuning, keyframes, 0),
           fmt::format("all asleep: a keyframe every {:.2g} s, and {} of keyframes alone",
                       keyframes.interval, rate_text(keyframes.rate))},
          {"mixed", cameras_with_sleep(tuning, keyframes, 0.1), "a tenth of them awake"}};
}

std::string line_of(const Limit& limit) {
  return fmt::format("  {:<8} {:>6.0f}  {}", limit.name, limit.cameras, limit.basis);
}

std::vector<std::string> capacity_lines(const Tuning& tuning) {
  const std::vector<Limit> limits = limits_of(tuning);
  if (limits.empty()) {
    return {};
  }
  std::vector<std::string> lines{fmt::format("Cameras like these sources ({}) that each can carry:",
                                             describe_camera(tuning.camera))};
  for (const Limit& limit : limits) {
    lines.push_back(line_of(limit));
  }
  if (const std::optional<Decoding>& unpicked = tuning.capacity.value().unpicked) {
    lines.push_back(fmt::format("NVDEC, which these settings leave idle, could decode {:.0f}.",
                                std::floor(unpicked->rate / tuning.camera.analysed_rate)));
  }
  if (const DecoderCount& driver = tuning.capacity.value().driver;
      driver.opened > 0 && !driver.is_limit) {
    lines.push_back(fmt::format(
        "The driver gives at least {} decoders{}.", driver.opened,
        driver.opened < most_cameras(tuning) ? "; raise --seconds to ask for more" : ""));
  }
  lines.push_back(
      fmt::format("The limit is {}. The measured rate of the whole pipeline{} is that "
                  "of {:.0f}.",
                  std::ranges::min(limits, {}, &Limit::cameras).name,
                  tuning.options.latency_ms > 0 ? ", in time," : "", cameras_together(tuning)));
  if (const std::vector<Limit> sleeping = sleep_limits_of(tuning); !sleeping.empty()) {
    lines.emplace_back("With sleep, the decoders and the detector should carry about:");
    std::ranges::transform(sleeping, std::back_inserter(lines), line_of);
  }
  return lines;
}

std::string sweep_verdict(const Tuning& tuning, const Sweep& sweep) {
  if (sweep.share_of_best <= 0) {
    return fmt::format("In a sweep of {} settings, the pick {}.", sweep.tried.size(),
                       tuning.options.latency_ms > 0 ? "missed the limit" : "could not run");
  }
  return fmt::format("The pick reaches {:.1f}% of the best of a sweep of {} settings: {}.",
                     100 * sweep.share_of_best, sweep.tried.size(),
                     describe(sweep.best, tuning.device.has_value()));
}

std::string note_on(const Candidate& candidate, const Setting& pick) {
  if (!candidate.problem.empty()) {
    return "skipped: " + candidate.problem;
  }
  if (candidate.setting == pick) {
    return "picked";
  }
  if (candidate.rate() <= 0) {
    return "too slow or too late at a load near the best";
  }
  return candidate.readings.size() > 1 ? "finalist" : "";
}

Table table_of(std::string key, std::string title, const std::vector<Candidate>& tried,
               const Tuning& tuning) {
  Table table{std::move(key), std::move(title), "frames/s", Table::Chart::bars};
  for (const Candidate& candidate : tried) {
    const Setting& setting = candidate.setting;
    Table::Line line{
        fmt::format("{}/{}/{}/{}", size_text(setting.batch), size_text(setting.lanes),
                    decoder_text(setting.route.decoder), gpu::to_string(setting.route.transfer)),
        describe(setting, tuning.device.has_value()),
        {{"frames_per_second", "frames/s", rates_of(candidate)}},
        note_on(candidate, pick_of(tuning).setting)};
    if (tuning.options.latency_ms > 0) {
      line.figures.push_back({"latency_p99_ms", "p99 ms", latencies_of(candidate)});
    }
    table.lines.push_back(std::move(line));
  }
  return table;
}

Table table_of(std::string key, std::string title, const std::vector<Limit>& limits) {
  Table table{std::move(key), std::move(title), "cameras", Table::Chart::bars};
  for (const Limit& limit : limits) {
    table.lines.push_back(
        {limit.name, limit.name, {{"cameras", "cameras", {limit.cameras}}}, limit.basis});
  }
  return table;
}

}  // namespace

std::string describe(const Setting& setting, bool on_card) {
  std::string text =
      fmt::format("batch {}, lanes {}", size_text(setting.batch), size_text(setting.lanes));
  if (on_card) {
    text += fmt::format(", decoder {}, transfer {}", decoder_text(setting.route.decoder),
                        gpu::to_string(setting.route.transfer));
  }
  return text;
}

std::string describe(const Reading& reading) {
  return (reading.rate > 0 ? rate_text(reading.rate) : "too slow or too late") +
         (reading.p99_ms ? fmt::format(", p99 {:.2f} ms", *reading.p99_ms) : "");
}

int most_cameras(const Tuning& tuning) {
  const std::vector<Limit> limits = limits_of(tuning);
  const double fewest = limits.empty() ? 0 : std::ranges::min(limits, {}, &Limit::cameras).cameras;
  return static_cast<int>(std::min<double>(fewest, std::numeric_limits<int>::max()));
}

bool meets_limit(const Tuning& tuning) {
  return pick_of(tuning).rate() > 0;
}

std::string to_yaml(const Tuning& tuning) {
  std::vector<std::string> comments{achievement(tuning), comparison(tuning)};
  for (std::string& line : capacity_lines(tuning)) {
    comments.push_back(std::move(line));
  }
  if (tuning.sweep) {
    comments.push_back(sweep_verdict(tuning, *tuning.sweep));
  }
  comments.insert(comments.end(), tuning.notes.begin(), tuning.notes.end());
  std::string yaml;
  for (const std::string& comment : comments) {
    yaml += fmt::format("# {}\n", printable(comment));
  }
  const Setting& setting = pick_of(tuning).setting;
  yaml += fmt::format("pipeline:\n  batch: {}\n  lanes: {}\n", size_text(setting.batch),
                      size_text(setting.lanes));
  if (tuning.device) {
    yaml += fmt::format("  decoder: {}\n  transfer: {}\n", decoder_text(setting.route.decoder),
                        gpu::to_string(setting.route.transfer));
  }
  return yaml;
}

Report to_report(const Tuning& tuning) {
  const Candidate& pick = pick_of(tuning);
  Report report{"tune", tuning.conditions};
  report.answer =
      fmt::format("{} {} {}", what_to_set(tuning), achievement(tuning), comparison(tuning));
  report.notes = tuning.notes;
  report.figures.push_back({"frames_per_second", "frames/s", rates_of(pick)});
  if (tuning.options.latency_ms > 0) {
    report.figures.push_back({"latency_p99_ms", "latency p99, ms", latencies_of(pick)});
  }
  report.tables.push_back(table_of("search", "Settings tried", tuning.search.tried, tuning));
  if (const std::vector<Limit> limits = limits_of(tuning); !limits.empty()) {
    report.conditions.emplace_back("camera", describe_camera(tuning.camera));
    report.tables.push_back(table_of("cameras", "Cameras that each can carry", limits));
  }
  if (const std::vector<Limit> limits = sleep_limits_of(tuning); !limits.empty()) {
    report.tables.push_back(table_of("sleep", "Cameras with sleep, by estimate", limits));
  }
  if (tuning.sweep) {
    report.answer += " " + sweep_verdict(tuning, *tuning.sweep);
    report.figures.push_back(
        {"share_of_best", "share of the sweep's best", {tuning.sweep->share_of_best}});
    report.tables.push_back(table_of("sweep", "Every setting", tuning.sweep->tried, tuning));
  }
  return report;
}

}  // namespace saccade::bench::tune
