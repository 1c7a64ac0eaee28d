#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.h"
#include "base/files.h"
#include "config/document.h"
#include "replay/evaluate/dataset.h"
#include "video/image/picture_names.h"

namespace saccade::replay {
namespace {

namespace fs = std::filesystem;
using config::Node;
using config::Value;

constexpr std::size_t text_file_limit = 200'000'000;
constexpr std::size_t box_columns = 5;

// Ultralytics' estimate of the share of its box that a person fills.
constexpr double pose_area_share = 0.53;

Value required(Node& root, const std::string& key) {
  const Node* node = root.find(key);
  if (node == nullptr) {
    root.place.refuse(key, "it is missing, and an Ultralytics data set needs it");
  }
  return {*node, key};
}

// A list, or a map from the classes' numbers.
std::vector<std::string> read_names(const Value& value) {
  const bool is_map = value.node().kind == Node::Kind::map;
  const std::vector<Value> entries = is_map ? value.members() : value.items();
  std::vector<std::string> names(entries.size());
  for (std::size_t index = 0; index < entries.size(); ++index) {
    const Node& entry = entries[index].node();
    const Node key{.kind = Node::Kind::scalar, .place = entry.key_place, .text = entry.key};
    const std::size_t number =
        is_map ? Value(key, "names").integer(0, std::ssize(names) - 1, "classes numbered from 0")
               : index;
    names[number] = entry.text;
  }
  return names;
}

// Roboflow writes "../valid/images" for a folder that lies beside the file.
fs::path locate(const Value& value, const std::vector<fs::path>& roots) {
  const std::string given = value.text("a folder, or a file that lists pictures");
  for (const std::string& name : {given, given.substr(given.starts_with("../") ? 3 : 0)}) {
    for (const fs::path& root : roots) {
      if (std::error_code absent; fs::exists(root / name, absent)) {
        return fs::absolute(root / name).lexically_normal();
      }
    }
  }
  value.refuse(fmt::format("{} does not exist", (roots.front() / given).string()));
}

void list_pictures(const fs::path& place, std::vector<std::string>& paths) {
  if (!fs::is_directory(place)) {
    for (const std::string& line : split_lines(read_text_file(place, text_file_limit))) {
      if (!trim(line).empty()) {
        paths.push_back((place.parent_path() / trim(line)).lexically_normal().string());
      }
    }
    return;
  }
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(place)) {
    if (video::has_picture_extension(entry.path()) &&
        !entry.path().filename().string().starts_with('.')) {
      paths.push_back(entry.path().string());
    }
  }
}

std::vector<std::string> list_validation_pictures(Node& root, const fs::path& file) {
  std::vector<fs::path> roots{file.parent_path()};
  if (const Node* base = root.find("path"); base != nullptr && !base->text.empty()) {
    roots.insert(roots.begin(), {file.parent_path() / base->text, base->text});
  }
  const Value places = required(root, "val");
  std::vector<std::string> paths;
  for (const Value& place : places.is_scalar() ? std::vector{places} : places.items()) {
    list_pictures(locate(place, roots), paths);
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

fs::path labels_of(std::string picture) {
  constexpr std::string_view images = "/images/";
  if (const std::size_t at = picture.rfind(images); at != std::string::npos) {
    picture.replace(at, images.size(), "/labels/");
  }
  return fs::path(picture).replace_extension(".txt");
}

std::vector<double> numbers_in(std::string_view line) {
  std::vector<double> numbers;
  for (line = trim(line); !line.empty(); line = trim(line)) {
    const std::string_view word = line.substr(0, line.find_first_of(" \t"));
    double& number = numbers.emplace_back(NAN);
    const char* end = word.data() + word.size();
    if (std::from_chars(word.data(), end, number).ptr != end || !std::isfinite(number)) {
      throw UsageError(fmt::format("expected a number, got {:.40}", word));
    }
    line.remove_prefix(word.size());
  }
  return numbers;
}

// `point_columns` is 2 or 3 for a data set with keypoints.
LabelledObject object_of(const std::vector<double>& row, const Dataset& dataset,
                         std::size_t point_columns) {
  const bool is_polygon = point_columns == 0 && row.size() > box_columns && row.size() % 2 == 1;
  const std::size_t columns = box_columns + dataset.keypoint_count * point_columns;
  if (!is_polygon && row.size() != columns) {
    throw UsageError(fmt::format("expected {} numbers{}, got {}", columns,
                                 point_columns == 0 ? ", or a class and a polygon" : "",
                                 row.size()));
  }
  if (row[0] < 0 || row[0] >= static_cast<double>(dataset.classes.size()) ||
      row[0] != std::floor(row[0])) {
    throw UsageError(fmt::format("the class {} is not among the data set's `names`", row[0]));
  }
  const Polygon shape(row.begin() + 1, is_polygon ? row.end() : row.begin() + box_columns);
  if (std::ranges::any_of(shape, [](double value) { return value < -0.1 || value > 1.1; })) {
    throw UsageError("expected fractions of the picture, from 0 to 1");
  }
  LabelledObject object{.class_id = static_cast<int>(row[0])};
  if (is_polygon) {
    object.box = hull_of(shape, 2);
    object.polygons = {shape};
    return object;
  }
  object.box = hull_of(
      Polygon{row[1] - row[3] / 2, row[2] - row[4] / 2, row[1] + row[3] / 2, row[2] + row[4] / 2},
      2);
  object.area = std::abs(row[3] * row[4]) * (point_columns > 0 ? pose_area_share : 1);
  for (std::size_t at = box_columns; at < columns; at += point_columns) {
    const double is_inside = row[at] >= 0 && row[at + 1] >= 0 ? 1 : 0;
    object.keypoints.insert(object.keypoints.end(),
                            {row[at], row[at + 1], point_columns == 3 ? row[at + 2] : is_inside});
  }
  return object;
}

// A picture without a file of labels shows nothing.
std::vector<LabelledObject> read_labels(const fs::path& path, const Dataset& dataset,
                                        std::size_t point_columns) {
  std::vector<LabelledObject> objects;
  if (std::error_code fault; !fs::exists(path, fault) && !fault) {
    return objects;
  }
  std::size_t number = 0;
  for (const std::string& line : split_lines(read_text_file(path, text_file_limit))) {
    try {
      ++number;
      if (const std::vector<double> row = numbers_in(line); !row.empty()) {
        objects.push_back(object_of(row, dataset, point_columns));
      }
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("{}:{}: {}", path.string(), number, error.what()));
    }
  }
  return objects;
}

// Gives the columns of each point.
std::size_t read_keypoint_keys(Node& root, Dataset& dataset) {
  if (root.find("kpt_shape") == nullptr) {
    return 0;
  }
  const Value value = required(root, "kpt_shape");
  const std::vector<Value> shape = value.items();
  if (shape.size() != 2) {
    value.refuse("expected the points and their columns, such as [17, 3]");
  }
  dataset.keypoint_count = shape[0].integer(1, 10'000, "the number of points");
  if (root.find("kpt_oks_sigmas") != nullptr) {
    const Value sigmas = required(root, "kpt_oks_sigmas");
    for (const Value& sigma : sigmas.items()) {
      dataset.keypoint_sigmas.push_back(sigma.number(1e-6, 1e3, "a positive number"));
    }
    if (dataset.keypoint_sigmas.size() != dataset.keypoint_count) {
      sigmas.refuse("expected one for each point");
    }
  }
  return shape[1].integer(2, 3, "2 or 3");
}

}  // namespace

Dataset read_ultralytics(const std::string& path) {
  Node root = config::parse_document(read_text_file(path, config::file_size_limit), {path, true});
  Dataset dataset{.classes = read_names(required(root, "names"))};
  const std::size_t point_columns = read_keypoint_keys(root, dataset);
  for (const std::string& picture : list_validation_pictures(root, path)) {
    dataset.pictures.push_back(
        {.name = picture,
         .path = picture,
         .objects = read_labels(labels_of(picture), dataset, point_columns)});
  }
  return dataset;
}

}  // namespace saccade::replay
