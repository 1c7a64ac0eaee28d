#include "model/families/classifier_hints.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/error.h"
#include "base/files.h"

namespace saccade::model {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using Metadata = std::map<std::string, std::string>;

constexpr std::size_t hint_file_limit = std::size_t{16} << 20;

// Python writes tuples too. Anything else comes out as a value that is discarded.
json parse_numbers(std::string text) {
  std::ranges::replace(text, '(', '[');
  std::ranges::replace(text, ')', ']');
  return json::parse(text.starts_with('[') ? text : '[' + text + ']', nullptr, false);
}

// One number stands for all three.
Colour to_colour(const json& value, std::string_view name) {
  Colour colour{};
  for (std::size_t channel = 0; channel < colour.size(); ++channel) {
    const bool listed = value.is_array() && (value.size() == 1 || value.size() == colour.size());
    const json& number = listed ? value[channel % value.size()] : value;
    if (!number.is_number() || std::abs(number.get<double>()) > 1e6) {
      throw UsageError(fmt::format(
          "{} is not one number or three; set the classifier's mean and deviation", name));
    }
    colour.at(channel) = number.get<float>();
  }
  return colour;
}

std::optional<Colour> find_colour(const Metadata& metadata, const std::string& key) {
  for (const std::string& name : {key, "image_" + key}) {
    if (const auto found = metadata.find(name); found != metadata.end()) {
      return to_colour(parse_numbers(found->second), fmt::format("its '{}' metadata", name));
    }
  }
  return std::nullopt;
}

void rescale(ClassifierHints& hints, float divisor) {
  for (Colour* colour : {&hints.colours.mean, &hints.colours.deviation}) {
    std::ranges::transform(*colour, colour->begin(), [&](float part) { return part / divisor; });
  }
}

void read_colours(const Metadata& metadata, ClassifierHints& hints) {
  const std::optional<Colour> mean = find_colour(metadata, "mean");
  const std::optional<Colour> deviation = find_colour(metadata, "std");
  if (!mean && !deviation) {
    return;
  }
  hints.colours.mean = mean.value_or(Colour{0, 0, 0});
  hints.colours.deviation = deviation.value_or(Colour{1, 1, 1});
  hints.colour_origin = "the mean and deviation in its metadata";
  if (std::max(std::ranges::max(hints.colours.mean), std::ranges::max(hints.colours.deviation)) >
      1) {
    rescale(hints, 255);
  }
}

int to_side(const json& value) {
  return static_cast<int>(std::clamp(value.get<double>(), 0.0, 1e9));
}

void read_ultralytics(const Metadata& metadata, ClassifierHints& hints) {
  hints.fit = CropFit::middle;
  hints.resized = {};
  hints.bicubic = false;
  hints.colours.mean = {0, 0, 0};
  hints.colours.deviation = {1, 1, 1};
  hints.colour_origin = "pixels from 0 to 1, as for Ultralytics";
  if (const auto found = metadata.find("imgsz"); found != metadata.end()) {
    const json size = parse_numbers(found->second);
    if (size.is_array() && size.size() == 2 && size[0].is_number() && size[1].is_number()) {
      hints.size = {to_side(size[1]), to_side(size[0])};
    }
  }
}

// A key that is not set may be written with null.
json without_nulls(json object) {
  if (object.is_object()) {
    std::erase_if(object.get_ref<json::object_t&>(),
                  [](const auto& member) { return member.second.is_null(); });
  }
  return object;
}

InputSize to_size(const json& written) {
  const json size = without_nulls(written);
  if (size.contains("width")) {
    return {to_side(size.at("width")), to_side(size.at("height"))};
  }
  const int side = to_side(size.is_object() ? size.at("shortest_edge") : size);
  return {side, side};
}

// Of a picture resized so that the input is this share of it.
CentreCrop enlarged(InputSize size, double share) {
  if (!(share >= 0.1)) {
    throw UsageError(fmt::format("its crop_pct is {}; the least is 0.1", share));
  }
  const auto side = [&](int length) { return to_side(length / share); };
  return {side(size.width), side(size.height)};
}

// A lone number is a square's side, but for the processors that take it as the shorter side.
bool resizes_shorter_side(const json& config) {
  if (const json& size = config.at("size"); size.is_object()) {
    return !without_nulls(size).contains("width");
  }
  const std::string type =
      config.value("image_processor_type", config.value("feature_extractor_type", ""));
  return std::ranges::any_of(std::array{"Bit", "CLIP", "ConvNext", "Mobile", "PoolFormer"},
                             [&](const char* start) { return type.starts_with(start); });
}

void read_resizing(const json& config, ClassifierHints& hints) {
  constexpr int lanczos = 1;
  constexpr int bicubic = 3;
  constexpr int least_untrimmed = 384;  // ConvNeXt's processor stretches a picture from here up.
  const int filter = config.value("resample", 0);
  hints.bicubic = filter == bicubic || filter == lanczos;
  if (!config.contains("size") || !config.value("do_resize", true)) {
    return;
  }
  const InputSize size = to_size(config["size"]);
  const bool crops = config.value("do_center_crop", false);
  if (config.contains("crop_pct") && (crops || size.width < least_untrimmed)) {
    hints.resized = enlarged(size, config["crop_pct"]);
  } else if (crops) {
    hints.resized = {size.width, size.height};
  } else {
    return;
  }
  hints.resized.rounds_down = true;
  const bool keeps_shape = resizes_shorter_side(config) || (!crops && config["size"].is_number());
  hints.fit = keeps_shape ? CropFit::middle : CropFit::stretch;
}

void read_preprocessor(const json& config, ClassifierHints& hints) {
  read_resizing(config, hints);
  const char* size = config.value("do_center_crop", false) ? "crop_size" : "size";
  if (config.contains(size)) {
    hints.size = to_size(config[size]);
  }
  const bool normalises = config.contains("image_mean") && config.value("do_normalize", true);
  hints.colours.mean = normalises ? to_colour(config["image_mean"], "image_mean") : Colour{0, 0, 0};
  hints.colours.deviation =
      normalises ? to_colour(config.at("image_std"), "image_std") : Colour{1, 1, 1};
  // These two are EfficientNet's: it may take 1 off first, and divide by the deviation twice.
  for (std::size_t channel = 0; channel < hints.colours.mean.size(); ++channel) {
    hints.colours.mean.at(channel) += config.value("rescale_offset", false) ? 1 : 0;
    float& deviation = hints.colours.deviation.at(channel);
    deviation *= config.value("include_top", false) ? deviation : 1;
  }
  const bool rescales = config.value("do_rescale", true);
  rescale(hints, rescales ? 255 * config.value("rescale_factor", 1 / 255.0F) : 255);
  hints.colours.blue_first = config.value("do_flip_channel_order", false);
  hints.colour_origin = "the mean and deviation in preprocessor_config.json";
}

void read_problem(const json& config, ClassifierHints& hints) {
  hints.is_multilabel = config.value("problem_type", "") == "multi_label_classification";
}

void read_names(const json& config, ClassifierHints& hints) {
  if (const auto names = config.find("id2label"); names != config.end()) {
    Labels labels;
    for (std::size_t index = 0; index < names->size(); ++index) {
      labels.push_back(names->at(std::to_string(index)));
    }
    hints.labels = std::move(labels);
    hints.label_origin = "the config.json beside it";
  }
}

void read_beside(const fs::path& path, void (*read)(const json&, ClassifierHints&),
                 ClassifierHints& hints) {
  std::error_code absent;
  if (!fs::is_regular_file(path, absent)) {
    return;
  }
  try {
    read(without_nulls(json::parse(read_text_file(path, hint_file_limit))), hints);
  } catch (const json::exception& error) {
    throw UsageError(
        fmt::format("{} is not as transformers writes it: {:.200}", path.string(), error.what()));
  }
}

InputSize timm_size(const json& size) {
  return {to_side(size.at(2)), to_side(size.at(1))};
}

bool has_size(const graph::Shape& input, InputSize size) {
  return (input[2] < 0 || input[2] == size.height) && (input[3] < 0 || input[3] == size.width);
}

// timm's `pretrained_cfg`, which may have a second size and share for testing.
void read_timm(const json& config, const graph::Shape& input, ClassifierHints& hints) {
  if (config.contains("input_size")) {
    hints.size = timm_size(config["input_size"]);
  }
  double share = config.value("crop_pct", 0.875);
  if (!has_size(input, hints.size) && config.contains("test_input_size") &&
      has_size(input, timm_size(config["test_input_size"]))) {
    hints.size = timm_size(config["test_input_size"]);
    share = config.value("test_crop_pct", share);
  }
  const std::string mode = config.value("crop_mode", "center");
  hints.fit = mode == "squash"   ? CropFit::stretch
              : mode == "border" ? CropFit::pad
                                 : CropFit::middle;
  hints.resized = enlarged(hints.size, share);
  hints.bicubic = config.value("interpolation", "bicubic") != "bilinear";
  if (config.contains("mean") && config.contains("std")) {
    hints.colours.mean = to_colour(config["mean"], "timm's mean");
    hints.colours.deviation = to_colour(config["std"], "timm's std");
    hints.colour_origin = "the mean and deviation in timm's pretrained_cfg";
  }
}

// The whole of timm's config, or some of its keys one by one.
json timm_metadata(const Metadata& metadata) {
  if (const auto whole = metadata.find("pretrained_cfg"); whole != metadata.end()) {
    return json::parse(whole->second);
  }
  json config;
  if (const auto share = metadata.find("crop_pct"); share != metadata.end()) {
    config["crop_pct"] = json::parse(share->second);
    for (const char* key : {"crop_mode", "interpolation"}) {
      if (metadata.contains(key)) {
        config[key] = metadata.at(key);
      }
    }
    if (metadata.contains("input_size")) {
      config["input_size"] = parse_numbers(metadata.at("input_size"));
    }
  }
  return config;
}

// Nothing ties a file to the config.json beside it, so one of another kind is passed over.
json timm_beside(const fs::path& path) {
  std::error_code absent;
  if (!fs::is_regular_file(path, absent) || fs::file_size(path, absent) > hint_file_limit) {
    return {};
  }
  const json config = json::parse(read_text_file(path, hint_file_limit), nullptr, false);
  return config.is_object() ? config.value("pretrained_cfg", json()) : json();
}

void find_timm(const graph::OnnxFile& file, const fs::path& beside, ClassifierHints& hints) {
  try {
    json config = timm_metadata(file.metadata());
    config = config.is_null() ? timm_beside(beside) : config;
    if (!config.is_null()) {
      read_timm(without_nulls(config), file.inputs().front().shape, hints);
    }
  } catch (const json::exception& error) {
    throw UsageError(
        fmt::format("the pretrained_cfg in its metadata or in {} is not as timm writes it: {:.200}",
                    beside.string(), error.what()));
  }
}

}  // namespace

// A repository on the Hub keeps its ONNX files in a folder of their own.
std::vector<fs::path> hint_files(const fs::path& model) {
  fs::path folder = model.parent_path();
  std::error_code absent;
  // Such a path does not show the folder's name.
  if (folder.empty() || folder.filename() == "." || folder.filename() == "..") {
    folder = fs::canonical(folder / ".", absent);
  }
  if (folder.filename() == "onnx" && !fs::exists(folder / "config.json", absent)) {
    folder = folder.parent_path();
  }
  return {folder / "preprocessor_config.json", folder / "config.json"};
}

ClassifierHints find_hints(const graph::OnnxFile& file, const ClassifierOptions& options,
                           InputSize usual) {
  const Metadata& metadata = file.metadata();
  ClassifierHints hints{.size = usual};
  const std::vector<fs::path> files = hint_files(options.path);
  find_timm(file, files[1], hints);
  if (file.inputs().front().name == "pixel_values") {
    read_beside(files[0], read_preprocessor, hints);
    read_beside(files[1], read_problem, hints);
    if (options.labels.empty()) {
      read_beside(files[1], read_names, hints);
    }
  }
  if (const auto task = metadata.find("task");
      task != metadata.end() && task->second == "classify") {
    read_ultralytics(metadata, hints);
  }
  if (!options.preprocessing.mean || !options.preprocessing.deviation) {
    read_colours(metadata, hints);
  }
  if (options.labels.empty() && !hints.labels) {
    hints.labels = metadata_labels(metadata);
  }
  return hints;
}

ClassifierHints find_reader_hints(const graph::OnnxFile& file, const ClassifierOptions& options,
                                  InputSize usual) {
  ClassifierHints hints{.size = usual, .antialias = false};
  if (!options.preprocessing.mean || !options.preprocessing.deviation) {
    read_colours(file.metadata(), hints);
  }
  return hints;
}

}  // namespace saccade::model
