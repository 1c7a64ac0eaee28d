#include "replay/export/formats.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <set>

#include "base/encoding/json.h"
#include "base/error.h"
#include "base/labels.h"
#include "base/log.h"
#include "base/secrets/secrets.h"
#include "pipeline/sources/source_list.h"
#include "replay/masks.h"
#include "sink/evidence/evidence_paths.h"
#include "sink/records/csv.h"
#include "tasks/decimals.h"
#include "tasks/segment/mask.h"
#include "track/mot/mot.h"
#include "video/image/picture_names.h"

namespace saccade::replay {
namespace {

namespace fs = std::filesystem;
using result::ExtraKind;

// A keypoint that scores this much is marked as visible, and any other as not labelled.
constexpr float visible_score = 0.5F;

fs::path full_path(const SavedSource& source) {
  return fs::absolute(source.path).lexically_normal();
}

bool is_file(const SavedSource& source) {
  return !source.is_camera && !is_url(source.name);
}

std::string word_for(const SavedSource& source) {
  const fs::path name = source.name;
  const fs::path last = pipeline::has_media_extension(name) ? name.stem() : name.filename();
  return sink::plain_name(is_file(source) ? last.string() : source.name);
}

// Where a file lies, unless it is a video with a name of its own.
std::optional<fs::path> place_of(const ExportedSource& source) {
  const fs::path path = full_path(source);
  const bool goes_by_path = is_file(source) && path.has_extension() &&
                            fs::path(source.name).filename() == path.filename();
  return source.is_picture || goes_by_path ? std::optional(path) : std::nullopt;
}

fs::path common_folder(std::span<const ExportedSource> sources, bool of_pictures) {
  fs::path folder;
  for (const ExportedSource& source : sources) {
    if (const auto place = source.is_picture == of_pictures ? place_of(source) : std::nullopt) {
      folder = folder.empty() ? place->parent_path() : folder;
      while (*place->parent_path().lexically_relative(folder).begin() == "..") {
        folder = folder.parent_path();
      }
    }
  }
  return folder;
}

void name_files(std::span<ExportedSource> sources) {
  const fs::path of_videos = common_folder(sources, false);
  const fs::path of_pictures = common_folder(sources, true);
  std::set<fs::path> taken;
  for (ExportedSource& source : sources) {
    const std::optional<fs::path> place = place_of(source);
    const fs::path wanted =
        place && place->stem() != "." && place->stem() != ".."
            ? place->lexically_relative(source.is_picture ? of_pictures : of_videos)
                  .replace_extension()
            : fs::path(word_for(source));
    source.stem = wanted;
    for (int number = 2; !taken.insert(source.stem).second; ++number) {
      source.stem = fmt::format("{}-{}", wanted.string(), number);
    }
  }
}

std::string frame_file(const ExportedSource& source, const SavedFrame& frame) {
  return source.is_picture ? source.stem.string() + fs::path(source.path).extension().string()
                           : fmt::format("{}_{:06}.jpg", source.stem.string(), frame.index);
}

// Each label keeps its model's number, unless another model's label has that already.
class Classes {
 public:
  explicit Classes(std::span<const ExportedSource> sources) {
    for (const ExportedSource& source : sources) {
      for (const SavedBox& box : source.boxes) {
        if (const std::string& label = source.labels[box.class_id]; !numbers_.contains(label)) {
          const int number = labels_.contains(box.models_class) ? count() : box.models_class;
          numbers_[label] = number;
          labels_[number] = label;
        }
      }
    }
  }

  int count() const { return labels_.empty() ? 0 : labels_.rbegin()->first + 1; }
  const std::map<int, std::string>& labels() const { return labels_; }

  int number_of(const SavedSource& source, const SavedBox& box) const {
    return numbers_.at(source.labels[box.class_id]);
  }

 private:
  std::map<std::string, int> numbers_;
  std::map<int, std::string> labels_;
};

void append_pixels(std::string& out, std::span<const float> values) {
  for (const float value : values) {
    append_separator(out);
    append_number(out, value, tasks::pixel_decimals);
  }
}

void append_coco_keypoints(std::string& out, std::span<const float> points) {
  int visible = 0;
  out += R"(,"keypoints":[)";
  for (std::size_t at = 0; at < points.size(); at += 3) {
    append_pixels(out, points.subspan(at, 2));
    out += points[at + 2] >= visible_score ? ",2" : ",0";
    visible += points[at + 2] >= visible_score ? 1 : 0;
  }
  out += fmt::format(R"(],"num_keypoints":{})", visible);
}

void append_coco_shape(std::string& out, const SavedBox& object, const result::Extras& extras) {
  const Box& box = object.box;
  out += R"(,"bbox":[)";
  append_pixels(out, std::array{box.left, box.top, box.right - box.left, box.bottom - box.top});
  out += ']';
  double area = (box.right - box.left) * (box.bottom - box.top);
  if (object.extra.kind == ExtraKind::mask) {
    const tasks::MaskView mask(extras.mask(object.extra));
    out +=
        fmt::format(R"(,"segmentation":{{"size":[{},{}],"counts":")", mask.height(), mask.width());
    mask.append_compressed(out);
    out += "\"}";
    area = mask_area(extras.mask(object.extra));
  } else if (object.extra.kind == ExtraKind::corners) {
    out += R"(,"segmentation":[[)";
    append_pixels(out, extras[object.extra]);
    out += "]]";
  } else if (object.extra.kind == ExtraKind::keypoints) {
    append_coco_keypoints(out, extras[object.extra]);
  }
  out += fmt::format(R"(,"area":{:.1f})", area);
}

std::string yolo_row(int number, const SavedBox& object, const SavedFrame& frame,
                     const result::Extras& extras) {
  std::string row = std::to_string(number);
  const auto add = [&](double x, double y) {
    row += fmt::format(" {:.6f} {:.6f}", std::clamp(x / frame.width, 0.0, 1.0),
                       std::clamp(y / frame.height, 0.0, 1.0));
  };
  const Box& box = object.box;
  const ExtraKind kind = object.extra.kind;
  if (kind != ExtraKind::corners) {
    add((box.left + box.right) / 2, (box.top + box.bottom) / 2);
    add(box.right - box.left, box.bottom - box.top);
  }
  if (kind == ExtraKind::corners || kind == ExtraKind::keypoints) {
    const std::span<const float> points = extras[object.extra];
    for (std::size_t at = 0; at < points.size(); at += kind == ExtraKind::corners ? 2 : 3) {
      add(points[at], points[at + 1]);
      row += kind == ExtraKind::corners ? "" : points[at + 2] >= visible_score ? " 2" : " 0";
    }
  }
  return row + '\n';
}

// That of every box, as all of a data set's rows have one form.
result::Extra common_extra(std::span<const ExportedSource> sources) {
  std::set<std::pair<ExtraKind, std::uint32_t>> forms;
  bool has_masks = false;
  for (const ExportedSource& source : sources) {
    for (const SavedBox& box : source.boxes) {
      const bool is_mask = box.extra.kind == ExtraKind::mask;
      forms.emplace(is_mask ? ExtraKind::none : box.extra.kind, is_mask ? 0 : box.extra.count);
      has_masks = has_masks || is_mask;
    }
  }
  if (forms.size() > 1) {
    throw UsageError(
        "the records mix models of several tasks, which YOLO cannot; use --format coco");
  }
  if (has_masks) {
    log::warning("masks are exported as their boxes; --format coco keeps them");
  }
  return forms.empty() ? result::Extra()
                       : result::Extra{forms.begin()->first, 0, forms.begin()->second};
}

// A JSON string is a YAML one too.
std::string data_yaml(const Classes& classes, const result::Extra& extra) {
  std::string text = "train: images\nval: images\n";
  if (extra.kind == ExtraKind::keypoints) {
    text += fmt::format("kpt_shape: [{}, 3]\n", extra.count / 3);
  }
  text += "names:\n";
  for (int number = 0; number < classes.count(); ++number) {
    const auto seen = classes.labels().find(number);
    text += fmt::format("  {}: ", number);
    append_string(text, seen != classes.labels().end() ? seen->second : label_of({}, number));
    text += '\n';
  }
  return text;
}

}  // namespace

std::vector<ExportedSource> read_for_export(const std::string& path) {
  std::multimap<std::string, SavedSource> by_name;
  read_shapes(path, [&](SavedSource& source) {
    const auto place = by_name.emplace(source.name, SavedSource());
    place->second = std::move(source);
  });
  if (by_name.empty()) {
    throw UsageError(path +
                     " holds no frames; a sink saves them unless its `records` leave out `frame`");
  }
  std::vector<ExportedSource> sources;
  for (auto& [name, source] : by_name) {
    const bool is_picture = source.frames.size() == 1 && !source.is_camera &&
                            !is_url(source.path) && video::has_picture_extension(source.path);
    sources.push_back({std::move(source), is_picture});
  }
  name_files(sources);
  return sources;
}

// Ids count from 1, since many tools take 0 for the background, or for no match.
std::string to_coco(std::span<const ExportedSource> sources) {
  const Classes classes(sources);
  const fs::path folder = common_folder(sources, true);
  std::string images = R"({"info":{},"images":[)";
  std::string out = R"(],"annotations":[)";
  std::int64_t image_id = 0;
  std::int64_t annotation_id = 0;
  for (const ExportedSource& source : sources) {
    for (std::size_t index = 0; index < source.frames.size(); ++index) {
      const SavedFrame& frame = source.frames[index];
      append_separator(images);
      images += fmt::format("\n{{\"id\":{},\"width\":{},\"height\":{},\"file_name\":", ++image_id,
                            frame.width, frame.height);
      append_string(images, source.is_picture
                                ? full_path(source).lexically_relative(folder).string()
                                : frame_file(source, frame));
      images += '}';
      for (const SavedBox& box : source.boxes_of(index)) {
        append_separator(out);
        out +=
            fmt::format("\n{{\"id\":{},\"image_id\":{},\"category_id\":{},\"iscrowd\":0,\"score\":",
                        ++annotation_id, image_id, classes.number_of(source, box) + 1);
        append_number(out, box.score, tasks::score_decimals);
        append_coco_shape(out, box, source.extras);
        out += box.track != 0 ? fmt::format(R"(,"track_id":{}}})", box.track) : "}";
      }
    }
  }
  out += R"(],"categories":[)";
  for (const auto& [number, label] : classes.labels()) {
    append_separator(out);
    out += fmt::format("\n{{\"id\":{},\"name\":", number + 1);
    append_string(out, label);
    out += '}';
  }
  return images + out + "]}\n";
}

std::vector<ExportedFile> to_yolo(std::span<const ExportedSource> sources) {
  const Classes classes(sources);
  std::vector<ExportedFile> files{{"data.yaml", data_yaml(classes, common_extra(sources))}};
  for (const ExportedSource& source : sources) {
    for (std::size_t index = 0; index < source.frames.size(); ++index) {
      const SavedFrame& frame = source.frames[index];
      ExportedFile& labels = files.emplace_back();
      labels.path = "labels" / fs::path(frame_file(source, frame)).replace_extension(".txt");
      for (const SavedBox& box : source.boxes_of(index)) {
        labels.content += yolo_row(classes.number_of(source, box), box, frame, source.extras);
      }
    }
    if (std::error_code absent; source.is_picture && fs::is_regular_file(source.path, absent)) {
      files.push_back({.path = fs::path("images") / frame_file(source, source.frames.front()),
                       .link_to = full_path(source)});
    }
  }
  return files;
}

std::vector<ExportedFile> to_mot(std::span<const ExportedSource> sources) {
  require_tracks(sources);
  std::vector<ExportedFile> files;
  for (const ExportedSource& source : sources) {
    std::vector<track::MotRow> rows;
    for (std::size_t index = 0; index < source.frames.size(); ++index) {
      for (const SavedBox& object : source.boxes_of(index)) {
        if (const Box& box = object.box; object.track != 0) {
          rows.push_back({source.frames[index].index + 1, object.track, box.left, box.top,
                          box.right - box.left, box.bottom - box.top, object.score});
        }
      }
    }
    files.push_back({source.stem.string() + ".txt", track::format_mot(rows)});
  }
  return files;
}

void require_tracks(std::span<const ExportedSource> sources) {
  if (std::ranges::all_of(sources, [](const SavedSource& each) { return each.tracks.empty(); })) {
    throw UsageError("the records hold no track: nothing was followed, or the tracker was off");
  }
}

std::string to_csv(std::span<const SavedEvent> events) {
  const std::vector<std::string> columns{
      "source",     "time",  "pts",     "rule",  "kind",        "direction", "reason", "duration",
      "count",      "track", "label",   "speed", "left",        "top",       "right",  "bottom",
      "attributes", "tags",  "picture", "clip",  "clip_offset", "id"};
  std::string text = join(columns, ",").append(sink::csv_line_end);
  for (const SavedEvent& event : events) {
    std::vector<std::string> fields;
    fields.reserve(columns.size());
    for (const std::string& column : columns) {
      fields.push_back(event.texts.contains(column) ? sink::csv_field(event.texts.at(column))
                       : event.numbers.contains(column)
                           ? fmt::format("{}", event.numbers.at(column))
                           : "");
    }
    text += join(fields, ",").append(sink::csv_line_end);
  }
  return text;
}

}  // namespace saccade::replay
