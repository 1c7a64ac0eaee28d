#include <algorithm>
#include <boost/json/monotonic_resource.hpp>
#include <boost/json/parser.hpp>
#include <map>

#include "base/files.h"
#include "replay/evaluate/dataset.h"
#include "replay/json_values.h"

namespace saccade::replay {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t file_limit = 2'000'000'000;

using Id = std::pair<double, std::string>;

Id id_at(const json::value& parent, std::string_view key) {
  return member(parent, key).is_string() ? Id(0, text_at(parent, key))
                                         : Id(number_at(parent, key, -1e19, 1e19), "");
}

template <typename Entry>
void add_by_id(std::map<Id, Entry>& entries, const json::value& item, Entry entry) {
  if (!entries.emplace(id_at(item, "id"), std::move(entry)).second) {
    throw UsageError("id: an earlier entry has it too");
  }
}

template <typename Entry>
Entry& entry_named(std::map<Id, Entry>& entries, const json::value& item, std::string_view key) {
  const auto found = entries.find(id_at(item, key));
  if (found == entries.end()) {
    expected(key, "an id that the file lists");
  }
  return found->second;
}

void for_each_item(const json::value& root, std::string_view key, const auto& read) {
  std::size_t index = 0;
  for (const json::value& item : as_list(member(root, key), key)) {
    try {
      read(item);
      ++index;
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("{}[{}]: {}", key, index, error.what()));
    }
  }
}

void read_segmentation(const json::value& value, const LabelledPicture& picture,
                       LabelledObject& object) {
  if (value.is_object()) {
    object.mask = as_mask(value, picture.width, picture.height);
  } else if (!value.is_null()) {
    for (const json::value& polygon : as_list(value, "segmentation")) {
      object.polygons.push_back(as_numbers<double>(polygon, "segmentation"));
      if (object.polygons.back().size() % 2 != 0) {
        expected("segmentation", "an x and a y for each corner");
      }
    }
    std::erase(object.polygons, Polygon());
  }
}

void read_keypoints(const json::value& value, Dataset& dataset, LabelledObject& object) {
  if (value.is_null() || as_list(value, "keypoints").empty()) {
    return;
  }
  object.keypoints = as_numbers<double>(value, "keypoints");
  if (dataset.keypoint_count == 0) {
    dataset.keypoint_count = object.keypoints.size() / 3;
  }
  if (object.keypoints.size() != 3 * dataset.keypoint_count) {
    expected("keypoints", "three numbers for each point, and as many points for every object");
  }
}

LabelledObject object_of(const json::value& annotation) {
  const std::vector<double> box = as_numbers<double>(member(annotation, "bbox"), "bbox");
  if (box.size() != 4 || box[2] < 0 || box[3] < 0) {
    expected("bbox", "its left, top, width and height");
  }
  const json::value& crowd = member(annotation, "iscrowd");
  const json::value& area = member(annotation, "area");
  return {.box = {static_cast<float>(box[0]), static_cast<float>(box[1]),
                  static_cast<float>(box[0] + box[2]), static_cast<float>(box[1] + box[3])},
          .area = area.is_null() ? box[2] * box[3] : as_number(area, "area", 0, 1e14),
          .is_crowd = crowd.is_bool() ? crowd.get_bool()
                                      : !crowd.is_null() && as_number(crowd, "iscrowd", 0, 1) > 0};
}

Dataset dataset_of(const json::value& root) {
  Dataset dataset;
  std::map<Id, int> classes;
  for_each_item(root, "categories", [&](const json::value& category) {
    add_by_id(classes, category, static_cast<int>(dataset.classes.size()));
    dataset.classes.emplace_back(text_at(category, "name"));
  });
  std::map<Id, LabelledPicture> pictures;
  for_each_item(root, "images", [&](const json::value& image) {
    add_by_id(pictures, image,
              {.name = std::string(text_at(image, "file_name")),
               .width = static_cast<int>(number_at(image, "width", 1, 65'535)),
               .height = static_cast<int>(number_at(image, "height", 1, 65'535))});
  });
  for_each_item(root, "annotations", [&](const json::value& annotation) {
    LabelledPicture& picture = entry_named(pictures, annotation, "image_id");
    LabelledObject& object = picture.objects.emplace_back(object_of(annotation));
    object.class_id = entry_named(classes, annotation, "category_id");
    read_segmentation(member(annotation, "segmentation"), picture, object);
    read_keypoints(member(annotation, "keypoints"), dataset, object);
  });
  for (auto& [id, picture] : pictures) {
    dataset.pictures.push_back(std::move(picture));
  }
  return dataset;
}

// COCO itself has annotations/instances_val2017.json, and the pictures in val2017/.
fs::path usual_folder(const fs::path& labels, const std::string& picture) {
  const std::string stem = labels.stem().string();
  const std::string split = stem.substr(stem.rfind('_') + 1);
  for (const fs::path& above : {labels.parent_path(), labels.parent_path() / ".."}) {
    for (const fs::path& folder :
         {above / split, above / "images" / split, above / "images", above}) {
      if (std::error_code absent; fs::is_regular_file(folder / picture, absent)) {
        return folder;
      }
    }
  }
  throw UsageError(fmt::format("{}: its picture {} is not near it; name the folder with --images",
                               labels.string(), picture));
}

}  // namespace

Dataset read_coco(const std::string& path) {
  const std::string text = read_text_file(path, file_limit);
  json::monotonic_resource memory;
  json::parser parser;
  parser.reset(&memory);
  json::error_code fault;
  const std::size_t parsed = parser.write(text, fault);
  if (fault) {
    throw UsageError(fmt::format("{}:{}: expected COCO's JSON: {}", path,
                                 std::ranges::count(text.substr(0, parsed), '\n') + 1,
                                 fault.message()));
  }
  try {
    return dataset_of(parser.release());
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}: {}", path, error.what()));
  }
}

void find_coco_pictures(Dataset& dataset, const std::string& path, const std::string& folder) {
  const fs::path found = folder.empty() && !dataset.pictures.empty()
                             ? usual_folder(path, dataset.pictures.front().name)
                             : fs::path(folder);
  for (LabelledPicture& picture : dataset.pictures) {
    picture.path = (found / picture.name).string();
  }
}

}  // namespace saccade::replay
