#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <sstream>

#include "config/sections.h"

namespace saccade::config {
namespace {

using model::ClassifierOptions;
using pipeline::SourceModel;
using Words = std::vector<std::string>;

float read_fraction(const Value& value) {
  return static_cast<float>(value.number(0, 1, "a number from 0 to 1"));
}

int read_count(const Value& value, int most) {
  return static_cast<int>(value.integer(1, most, fmt::format("a whole number from 1 to {}", most)));
}

// A list, or one text with commas.
Words read_words(const Value& value, std::string_view expected) {
  Words words;
  if (value.is_scalar()) {
    std::istringstream text(value.text(expected));
    for (std::string word; std::getline(text, word, ',');) {
      words.emplace_back(trim(word));
    }
    return words;
  }
  for (const Value& item : value.items()) {
    words.push_back(item.text(expected));
  }
  return words;
}

// [640, 384], 640x384, or one side for a square.
model::InputSize read_size(const Value& value, std::string_view others = "") {
  constexpr int most = model::max_input_side;
  const std::string expected =
      fmt::format("{}a width and a height from 1 to {}, such as [640, 384]", others, most);
  if (!value.is_scalar()) {
    if (value.node().kind != Node::Kind::list) {
      value.mismatch(expected);
    }
    const std::vector<Value> sides = value.items();
    if (sides.empty() || sides.size() > 2) {
      value.refuse(fmt::format("expected {}, got {} numbers", expected, sides.size()));
    }
    return {read_count(sides.front(), most), read_count(sides.back(), most)};
  }
  const auto read_side = [&](std::string_view digits) {
    int side = 0;
    const char* end = digits.data() + digits.size();
    if (std::from_chars(digits.data(), end, side).ptr != end || side < 1 || side > most) {
      value.mismatch(expected);
    }
    return side;
  };
  const std::string text = value.text(expected);
  const std::size_t cut = text.find_first_of("xX,");
  const int width = read_side(trim(text.substr(0, cut)));
  return {width, cut == text.npos ? width : read_side(trim(text.substr(cut + 1)))};
}

model::InputSize read_size_or_auto(const Value& value) {
  const bool is_auto = value.is_scalar() && lower_case(trim(value.text())) == "auto";
  return is_auto ? SourceModel::automatic_size : read_size(value, "auto, or ");
}

Precision read_precision(const Value& value) {
  return value.choice<Precision>({{"fp16", Precision::fp16}, {"fp32", Precision::fp32}});
}

model::ResizeFilter read_resize(const Value& value) {
  using enum model::ResizeFilter;
  return value.choice<model::ResizeFilter>(
      {{"auto", automatic}, {"linear", linear}, {"area", area}});
}

// One number stands for all three.
model::Colour read_colour(const Value& value, double least, std::string_view range) {
  const std::string expected =
      fmt::format("a number {} (divide one for pixels of 0 to 255 by 255)", range);
  const std::vector<Value> items = value.is_scalar() ? std::vector(3, value) : value.items();
  if (items.size() != 3) {
    value.refuse(fmt::format("expected 3 numbers, for red, green and blue, got {}", items.size()));
  }
  model::Colour colour{};
  std::ranges::transform(items, colour.begin(), [&](const Value& item) {
    return static_cast<float>(item.number(least, 1, expected));
  });
  return colour;
}

// With the keys that detectors and classifiers share, which say how a picture is prepared.
template <typename Out>
Fields<Out> with_preprocessing(Fields<Out> fields) {
  using model::CropFit;
  fields.insert(
      fields.end(),
      {
          {"fit",
           [](const Value& in, Out& out) {
             out.preprocessing.fit = in.choice<CropFit>({{"stretch", CropFit::stretch},
                                                         {"middle", CropFit::middle},
                                                         {"pad", CropFit::pad}});
           }},
          {"mean", [](const Value& in,
                      Out& out) { out.preprocessing.mean = read_colour(in, 0, "from 0 to 1"); }},
          {"deviation",
           [](const Value& in, Out& out) {
             out.preprocessing.deviation = read_colour(in, 1e-3, "from 0.001 to 1");
           }},
          {"channels",
           [](const Value& in, Out& out) {
             out.preprocessing.blue_first = in.choice<bool>({{"rgb", false}, {"bgr", true}});
           }},
          {"resize", [](const Value& in, Out& out) { out.preprocessing.resize = read_resize(in); }},
      });
  return fields;
}

void read_model_path(const Value& value, SourceModel& keys) {
  if (!keys.name.empty()) {
    value.refuse("give the model's name or its path, not both");
  }
  keys.path = value.file_path();
}

void read_class_confidence(const Value& value, SourceModel& keys) {
  if (value.node().kind != Node::Kind::map) {
    value.mismatch("labels and scores, such as {person: 0.5}");
  }
  auto& scores = keys.class_confidence.emplace();
  for (const Value& member : value.members()) {
    if (!member.is_null()) {
      scores.emplace_back(member.node().key, read_fraction(member));
    }
  }
}

Fields<SourceModel> model_fields() {
  return with_preprocessing<SourceModel>({
      {"name", [](const Value& in, SourceModel& out) { out.name = lower_case(in.text()); }},
      {"path", read_model_path},
      {"family", [](const Value& in, SourceModel& out) { out.family = lower_case(in.text()); }},
      {"labels", [](const Value& in, SourceModel& out) { out.labels = in.file_path(); }},
      {"size", [](const Value& in, SourceModel& out) { out.size = read_size_or_auto(in); }},
      {"precision", [](const Value& in, SourceModel& out) { out.precision = read_precision(in); }},
      {"confidence", [](const Value& in, SourceModel& out) { out.confidence = read_fraction(in); }},
      {"class_confidence", read_class_confidence},
      {"iou", [](const Value& in, SourceModel& out) { out.iou = read_fraction(in); }},
      {"classes",
       [](const Value& in, SourceModel& out) { out.classes = read_words(in, "a label"); }},
      {"max_detections",
       [](const Value& in, SourceModel& out) {
         out.max_detections = read_count(in, model::max_detections_limit);
       }},
  });
}

SourceModel read_model_keys(const Value& value) {
  if (value.node().kind != Node::Kind::map) {
    value.mismatch("keys and values, such as {name: yolox-s} or {path: best.onnx}");
  }
  SourceModel keys;
  read_fields(value, model_fields(), keys);
  return keys;
}

void read_classifier_name(const Value& value, ClassifierOptions& options) {
  constexpr std::size_t longest = 100;
  options.name = trim(value.text("a name"));
  if (options.name.empty() || options.name.size() > longest ||
      printable(options.name) != options.name || options.name.find(',') != std::string::npos) {
    value.mismatch(fmt::format("a name of up to {} bytes, on one line and with no comma", longest));
  }
  if (options.name == model::appearance_name) {
    value.refuse("that is the name of the tracker's own embedder; choose another");
  }
}

model::CropTask read_task(const Value& value) {
  using enum model::CropTask;
  return value.choice<model::CropTask>({{"classify", classify},
                                        {"multilabel", multilabel},
                                        {"detect", detect},
                                        {"text", text},
                                        {"embed", embed}});
}

Fields<ClassifierOptions> classifier_fields() {
  using Out = ClassifierOptions;
  return with_preprocessing<Out>({
      {"name", read_classifier_name},
      {"path", [](const Value& in, Out& out) { out.path = in.file_path(); }},
      {"labels", [](const Value& in, Out& out) { out.labels = in.file_path(); }},
      {"task", [](const Value& in, Out& out) { out.task = read_task(in); }},
      {"after", [](const Value& in, Out& out) { out.after = in.text("a classifier's name"); }},
      {"alphabet", [](const Value& in, Out& out) { out.alphabet = in.text("its symbols"); }},
      {"family", [](const Value& in, Out& out) { out.family = lower_case(in.text()); }},
      {"classes", [](const Value& in, Out& out) { out.classes = read_words(in, "a label"); }},
      {"confidence", [](const Value& in, Out& out) { out.confidence = read_fraction(in); }},
      {"refresh",
       [](const Value& in, Out& out) {
         out.refresh = in.number(0, 1'000'000, "seconds from 0 to 1000000");
       }},
      {"max_crops",
       [](const Value& in, Out& out) { out.max_crops = read_count(in, model::max_crops_limit); }},
      {"min_side",
       [](const Value& in, Out& out) { out.min_side = read_count(in, model::max_input_side); }},
      {"size", [](const Value& in, Out& out) { out.size = read_size(in); }},
      {"precision", [](const Value& in, Out& out) { out.precision = read_precision(in); }},
  });
}

const ClassifierOptions* find_classifier(const Config& config, std::string_view name) {
  const auto found = std::ranges::find_if(config.classifiers, [&](const ClassifierOptions& each) {
    return lower_case(each.name) == lower_case(trim(name));
  });
  return found == config.classifiers.end() ? nullptr : &*found;
}

[[noreturn]] void refuse_classifier(const Value& value, const std::string& name,
                                    const Config& config) {
  constexpr std::size_t longest = 100;
  Words names;
  std::ranges::transform(config.classifiers, std::back_inserter(names), &ClassifierOptions::name);
  value.refuse(fmt::format("there is no classifier named {}; the config's `classifiers` has {}",
                           printable(name.substr(0, longest)),
                           names.empty() ? "none" : join(names, ", ")));
}

bool sets(const Value& item, std::string_view key) {
  return std::ranges::any_of(item.members(), [&](const Value& member) {
    return lower_case(member.node().key) == key && !member.is_null();
  });
}

std::size_t first_of_chain(const Config& config, const ClassifierOptions& options) {
  const ClassifierOptions* first = &options;
  while (!first->after.empty()) {
    first = find_classifier(config, first->after);
  }
  return first - config.classifiers.data();
}

void resolve_after(const Value& item, ClassifierOptions& options, const Config& config) {
  const ClassifierOptions* earlier = find_classifier(config, options.after);
  if (earlier == nullptr) {
    constexpr std::size_t longest = 100;
    item.refuse(fmt::format("it is `after` {}, but no classifier above it has that name",
                            printable(options.after.substr(0, longest))));
  }
  options.after = earlier->name;
}

// A chain runs as one, by the least `refresh` and `max_crops` that any of its entries sets.
template <typename Number>
void share_least(std::span<const Value> items, std::string_view key,
                 Number ClassifierOptions::* member, Config& config) {
  std::vector<bool> is_set(items.size());
  for (std::size_t index = 0; index < items.size(); ++index) {
    if (sets(items[index], key)) {
      const Number own = config.classifiers[index].*member;
      const std::size_t first = first_of_chain(config, config.classifiers[index]);
      Number& shared = config.classifiers[first].*member;
      shared = is_set[first] ? std::min(shared, own) : own;
      is_set[first] = true;
    }
  }
}

}  // namespace

void read_model(const Value& value, Config& config) {
  config.model = pipeline::resolve(read_model_keys(value), {});
}

void read_source_model(const Value& value, pipeline::SourceOptions& source) {
  source.model = pipeline::overlay(read_model_keys(value), source.model);
}

std::vector<std::string> model_keys() {
  return keys_under("model.", model_fields());
}

void read_classifiers(const Value& value, Config& config) {
  const std::vector<Value> items = value.items();
  if (items.size() > model::max_classifiers) {
    value.refuse(fmt::format("expected at most {} classifiers, got {}", model::max_classifiers,
                             items.size()));
  }
  std::vector<Value> entries;
  for (const Value& item : items) {
    ClassifierOptions options;
    read_fields(item, classifier_fields(), options);
    // As in the annotated file.
    if (std::ranges::all_of(item.members(), &Value::is_null) && !item.members().empty()) {
      continue;
    }
    if (options.path.empty()) {
      item.refuse("a classifier needs a path: that of its ONNX file");
    }
    if (options.name.empty()) {
      item.refuse("a classifier needs a name, which is its key in a detection's `attributes`");
    }
    if (find_classifier(config, options.name) != nullptr) {
      item.refuse(fmt::format("an earlier classifier is named {} too", options.name));
    }
    if (!options.after.empty()) {
      resolve_after(item, options, config);
    }
    config.classifiers.push_back(std::move(options));
    entries.push_back(item);
  }
  share_least(entries, "refresh", &ClassifierOptions::refresh, config);
  share_least(entries, "max_crops", &ClassifierOptions::max_crops, config);
}

std::vector<std::string> read_classifier_names(const Value& value, const Config& config) {
  Words names;
  for (const std::string& given : read_words(value, "a classifier's name")) {
    const ClassifierOptions* classifier = find_classifier(config, given);
    if (classifier == nullptr) {
      refuse_classifier(value, given, config);
    }
    // With those that it comes after.
    for (; classifier != nullptr && std::ranges::count(names, classifier->name) == 0;
         classifier = find_classifier(config, classifier->after)) {
      names.push_back(classifier->name);
    }
  }
  return names;
}

std::vector<std::string> classifier_keys() {
  return keys_under("classifiers[].", classifier_fields());
}

}  // namespace saccade::config
