#include "service/result_settings.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <tuple>

#include "base/encoding/json.h"
#include "base/files.h"
#include "base/text.h"
#include "sink/resume/origins.h"

// Each struct of options is taken apart by a structured binding, so that a new member does not
// compile until it is noted here or passed over. Outputs store these keys and values: a setting at
// its default is left out, so that adding one leaves what is stored as it is.
namespace saccade::service {
namespace {

template <typename Value>
std::string text_of(const Value& value) {
  if constexpr (std::is_enum_v<Value>) {
    return std::to_string(static_cast<int>(value));
  } else {
    return fmt::format("{}", value);
  }
}

std::string text_of(const model::InputSize& size) {
  return fmt::format("{}x{}", size.width, size.height);
}

std::string text_of(const Box& box) {
  return fmt::format("{} {} {} {}", box.left, box.top, box.right, box.bottom);
}

std::string text_of(const TileGrid& tiles) {
  return fmt::format("{}x{}", tiles.columns, tiles.rows);
}

std::string text_of(Precision precision) {
  return lower_case(traits_of(layer_element(precision)).name);
}

std::string text_of(WallTime time) {
  std::string text;
  append_time(text, time);
  return text;
}

std::string text_of(const result::Point& point) {
  return fmt::format("{} {}", point.x, point.y);
}

std::string text_of(const result::WeeklySpan& span) {
  const auto& [days, from, to] = span;
  return fmt::format("{} {} {}", days, from, to);
}

std::string text_of(const std::pair<std::string, float>& score) {
  return fmt::format("{}: {}", score.first, score.second);
}

std::string text_of(const result::CrowdOptions& crowd) {
  const auto& [over, seconds] = crowd;
  return fmt::format("{} {}", over, seconds);
}

std::string text_of(const result::Ground& ground) {
  const auto& [points, metres] = ground;
  std::string text = fmt::format("{} {}", metres[0], metres[1]);
  for (const result::Point& point : points) {
    text += ", " + text_of(point);
  }
  return text;
}

template <typename Item>
std::string text_of(const std::vector<Item>& items) {
  std::vector<std::string> texts;
  texts.reserve(items.size());
  for (const Item& item : items) {
    texts.push_back(text_of(item));
  }
  return "[" + join(texts, ", ") + "]";
}

template <typename Value>
std::string text_of(const std::optional<Value>& value) {
  return value ? text_of(*value) : "none";
}

class Notes {
 public:
  void set(const std::string& key, const std::string& text) {
    constexpr std::size_t longest = 32;
    settings_.emplace_back(key, text.size() > longest ? sink::digest(text) : text);
  }

  template <typename Value>
  void add(const std::string& key, const Value& value, const Value& usual = {}) {
    if (value != usual) {
      set(key, text_of(value));
    }
  }

  // For a list whose order means nothing.
  template <typename Item>
  void add_set(const std::string& key, std::vector<Item> items) {
    std::ranges::sort(items);
    add(key, items);
  }

  // By its lines, so that it may move, or be saved with other line ends. A pipe cannot be read
  // twice.
  void add_labels(const std::string& key, const std::filesystem::path& file) {
    constexpr std::size_t size_limit = 1 << 26;
    if (std::error_code absent; std::filesystem::is_regular_file(file, absent)) {
      set(key, sink::digest(trim(join(split_lines(read_text_file(file, size_limit)), "\n"))));
    }
  }

  sink::Settings sorted() const {
    sink::Settings settings = settings_;
    std::ranges::sort(settings);
    return settings;
  }

  std::string digest() const {
    std::string text;
    for (const auto& [key, value] : sorted()) {
      text += fmt::format("{}={}\n", key, value);
    }
    return sink::digest(text);
  }

 private:
  sink::Settings settings_;
};

void note_preprocessing(Notes& notes, const std::string& prefix,
                        const model::Preprocessing& options) {
  const auto& [fit, mean, deviation, blue_first, resize] = options;
  notes.add(prefix + "fit", fit);
  notes.add(prefix + "mean", mean);
  notes.add(prefix + "deviation", deviation);
  if (blue_first) {
    notes.set(prefix + "channels", *blue_first ? "bgr" : "rgb");
  }
  if (resize && resize != model::ResizeFilter::automatic) {
    notes.set(prefix + "resize", resize == model::ResizeFilter::area ? "area" : "linear");
  }
}

void note_model(Notes& notes, const model::ModelOptions& options, const LoadedModels& loaded) {
  const model::ModelOptions usual;
  const auto& [name, path, family, labels, confidence, iou, classes, max_detections,
               class_confidence, size, preprocessing, precision] = options;
  const std::optional<float> least = confidence ? confidence : loaded.default_confidence;
  notes.set("model.confidence", least ? text_of(*least) : "");
  notes.add("model.family", family);
  notes.add_labels("model.labels", labels);
  notes.add("model.iou", iou, usual.iou);
  notes.add_set("model.classes", classes);
  notes.add("model.max_detections", max_detections, usual.max_detections);
  notes.add_set("model.class_confidence", class_confidence);
  notes.add("model.size", size);
  notes.add("model.precision", precision, usual.precision);
  note_preprocessing(notes, "model.", preprocessing);
}

void note_tracker(Notes& notes, const track::TrackerOptions& options, const LoadedModels& loaded) {
  const track::TrackerOptions usual;
  const auto& [enabled, weak_confidence, keep_lost, similar_classes, appearance] = options;
  notes.add("tracker.enabled", enabled, usual.enabled);
  notes.add("tracker.weak_confidence", weak_confidence, usual.weak_confidence);
  notes.add("tracker.keep_lost", keep_lost, usual.keep_lost);
  notes.add("tracker.similar_classes", similar_classes, usual.similar_classes);
  if (enabled && !appearance.empty()) {
    notes.set("tracker.appearance", loaded.appearance_hash);
  }
}

std::string digest_of(const model::ClassifierOptions& options) {
  const model::ClassifierOptions usual;
  const auto& [name, path, labels, classes, confidence, refresh, max_crops, min_side, size,
               preprocessing, precision, task, after, alphabet, family] = options;
  Notes notes;
  notes.add_labels("labels", labels);
  notes.add_set("classes", classes);
  notes.add("confidence", confidence, usual.confidence);
  notes.add("refresh", refresh, usual.refresh);
  notes.add("max_crops", max_crops, usual.max_crops);
  // Stored settings leave out 16, which is the default unless it reads text.
  notes.add("min_side", min_side == 16 && task != model::CropTask::text && alphabet.empty()
                            ? std::nullopt
                            : min_side);
  notes.add("size", size);
  note_preprocessing(notes, "", preprocessing);
  notes.add("precision", precision, usual.precision);
  notes.add("task", task);
  notes.add("after", after);
  notes.add("alphabet", alphabet);
  notes.add("family", family);
  return notes.digest();
}

void note_hours(Notes& notes, const result::ActiveHours& hours) {
  const auto& [spans, timezone] = hours;
  notes.add("active", spans);
  notes.add("timezone", timezone);
}

// What a rule saves as evidence changes no count.
Notes notes_of_rule(const std::string& name, const std::vector<std::string>& classes,
                    const result::Hysteresis& hysteresis, const result::ActiveHours& active) {
  const result::Hysteresis usual;
  const auto& [distance, seconds] = hysteresis;
  Notes notes;
  notes.add("name", name);
  notes.add_set("classes", classes);
  notes.add("hysteresis", distance, usual.distance);
  notes.add("debounce", seconds, usual.seconds);
  note_hours(notes, active);
  return notes;
}

std::string digest_of(const result::ZoneOptions& zone) {
  const auto& [name, points, classes, evidence, dwell, hysteresis, active, crowd, cooldown] = zone;
  Notes notes = notes_of_rule(name, classes, hysteresis, active);
  notes.add("points", points);
  notes.add("dwell", dwell);
  notes.add("crowd", crowd);
  notes.add("cooldown", cooldown);
  return notes.digest();
}

std::string digest_of(const result::LineOptions& line) {
  const auto& [name, from, to, classes, evidence, hysteresis, active, direction, cooldown] = line;
  Notes notes = notes_of_rule(name, classes, hysteresis, active);
  notes.add("from", from);
  notes.add("to", to);
  notes.add("direction", direction);
  notes.add("cooldown", cooldown);
  return notes.digest();
}

template <typename Rule>
void note_each(Notes& notes, const std::string& key, const std::vector<Rule>& rules) {
  Notes each;
  for (const Rule& rule : rules) {
    each.set("rule", digest_of(rule));
  }
  if (!rules.empty()) {
    notes.set(key, each.digest());
  }
}

void note_rules(Notes& notes, const result::RuleOptions& rules) {
  const auto& [zones, lines, ignore, active, ground] = rules;
  note_each(notes, "zones", zones);
  note_each(notes, "lines", lines);
  notes.add("ignore", ignore);
  notes.add("ground", ground);
  note_hours(notes, active);
}

// A source's name, place, tags and `hide` change no result, nor does the way in which it is
// reached.
auto deciding_keys(const pipeline::SourceOptions& source) {
  const auto& [name, url, fps, max_frames, tags, camera, rules, model, classifiers, skip_still,
               start, end, recorded_at, hide, region, tiles] = source;
  return std::tie(fps, max_frames, camera.keyframes_only, rules, model, classifiers, skip_still,
                  start, end, recorded_at, region, tiles);
}

}  // namespace

sink::Settings result_settings(const config::Config& config, const pipeline::SourceOptions& source,
                               const LoadedModels& loaded) {
  const auto [fps, max_frames, keyframes_only, rules, model, classifiers, skip_still, start, end,
              recorded_at, region, tiles] = deciding_keys(source);
  Notes notes;
  notes.add("fps", fps);
  notes.add("max_frames", max_frames);
  notes.add("start", start);
  notes.add("end", end, pipeline::SourceOptions().end);
  notes.add("recorded_at", recorded_at);
  notes.add("keyframes_only", keyframes_only);
  notes.add("skip_still", skip_still);
  notes.add("region", region);
  notes.add("tiles", tiles);
  note_rules(notes, rules);
  note_model(notes, pipeline::resolve(model, config.model), loaded);
  note_tracker(notes, config.tracker, loaded);
  for (const model::ClassifierOptions& classifier : config.classifiers) {
    if (*classifiers && std::ranges::count(**classifiers, classifier.name) == 0) {
      continue;
    }
    const std::string key = "classifiers." + classifier.name;
    const auto hash = std::ranges::find(loaded.classifier_hashes, classifier.name,
                                        &result::Tags::value_type::first);
    notes.set(key, digest_of(classifier));
    notes.set(key + ".path", hash != loaded.classifier_hashes.end() ? hash->second : "");
  }
  return notes.sorted();
}

bool share_result_settings(const pipeline::SourceOptions& one,
                           const pipeline::SourceOptions& other) {
  return deciding_keys(one) == deciding_keys(other);
}

}  // namespace saccade::service
