#include "replay/evaluate/evaluation.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/encoding/json.h"
#include "base/error.h"
#include "base/labels.h"
#include "base/text.h"
#include "replay/record_reader.h"

namespace saccade::replay {
namespace {

constexpr std::array measures{Measure::boxes, Measure::masks, Measure::keypoints};

// How far COCO's annotators differ on each of a person's points.
constexpr std::array coco_sigmas{0.026, 0.025, 0.025, 0.035, 0.035, 0.079, 0.079, 0.072, 0.072,
                                 0.062, 0.062, 0.107, 0.107, 0.087, 0.087, 0.089, 0.089};

std::string name_of(Measure measure) {
  return std::array{"boxes", "masks", "keypoints"}.at(static_cast<std::size_t>(measure));
}

bool has_shape(const result::Object& object, Measure measure) {
  return measure == Measure::boxes ||
         object.extra.kind ==
             (measure == Measure::masks ? result::ExtraKind::mask : result::ExtraKind::keypoints);
}

std::string some_of(std::span<const std::string> names) {
  constexpr std::size_t shown = 8;
  return names.size() <= shown
             ? join(names, ", ")
             : fmt::format("{} and {} more", join(names.first(shown), ", "), names.size() - shown);
}

void scale_points(std::vector<double>& values, std::size_t columns, int width, int height) {
  for (std::size_t index = 0; index < values.size(); index += columns) {
    values[index] *= width;
    values[index + 1] *= height;
  }
}

void scale_to_pixels(LabelledObject& object, int width, int height) {
  const auto across = static_cast<float>(width);
  const auto down = static_cast<float>(height);
  const Box& box = object.box;
  object.box = {box.left * across, box.top * down, box.right * across, box.bottom * down};
  object.area *= 1.0 * width * height;
  scale_points(object.keypoints, 3, width, height);
  if (!object.polygons.empty()) {
    scale_points(object.polygons.front(), 2, width, height);
    object.mask = mask_of_polygons(width, height, object.polygons);
    object.area = mask_area(object.mask);
  }
}

void fit_to_size(LabelledPicture& picture, int width, int height) {
  if (picture.width == 0) {
    for (LabelledObject& object : picture.objects) {
      scale_to_pixels(object, width, height);
    }
  } else if (picture.width != width || picture.height != height) {
    throw UsageError(fmt::format(
        "{} is {}x{} when upright, but its labels are for {}x{}; mend them, or the picture's "
        "orientation tag",
        picture.name, width, height, picture.width, picture.height));
  }
}

std::string file_name(const std::string& path) {
  return path.substr(path.rfind('/') + 1);
}

// Of the pictures with that file's name, the one whose path ends most like it.
std::optional<std::size_t> picture_at(const std::string& path, const Dataset& dataset,
                                      const std::multimap<std::string, std::size_t>& by_file) {
  std::optional<std::size_t> best;
  std::ptrdiff_t longest = 0;
  for (auto [each, end] = by_file.equal_range(file_name(path)); each != end; ++each) {
    const std::string& name = dataset.pictures[each->second].name;
    const auto alike = std::mismatch(name.rbegin(), name.rend(), path.rbegin(), path.rend()).first;
    if (alike - name.rbegin() > longest) {
      longest = alike - name.rbegin();
      best = each->second;
    }
  }
  return best;
}

struct Row {
  std::string name;
  std::int64_t objects = 0;
  Figures figures;
};

std::string table_of(std::string_view title, std::span<const Row> rows) {
  constexpr auto columns = "{:<{}} {:>8}";
  std::size_t width = title.size();
  for (const Row& row : rows) {
    width = std::max(width, printable(row.name).size());
  }
  std::string text = fmt::format(columns, title, width, "objects") +
                     "      AP    AP50    AP75   small  medium   large      AR\n";
  for (const Row& row : rows) {
    text += fmt::format(columns, printable(row.name), width, row.objects);
    for (const std::optional<double>& figure : row.figures) {
      text += figure ? fmt::format("{:8.1f}", *figure) : "       -";
    }
    text += '\n';
  }
  return text + '\n';
}

void append_figures(std::string& out, const Row& row) {
  out += fmt::format(R"({{"objects":{})", row.objects);
  for (std::size_t index = 0; index < figure_names.size(); ++index) {
    const std::optional<double>& figure = row.figures[index];
    out += fmt::format(R"(,"{}":{})", figure_names[index],
                       figure ? fmt::format("{:.4f}", *figure) : "null");
  }
}

void append_measure(std::string& out, const Row& all, std::span<const Row> classes) {
  out += fmt::format(R"(,"{}":)", all.name);
  append_figures(out, all);
  out += R"(,"classes":{)";
  for (const Row& row : classes) {
    append_separator(out);
    append_string(out, row.name);
    out += ':';
    append_figures(out, row);
    out += '}';
  }
  out += "}}";
}

// Those that have an object to find.
std::vector<Row> rows_of(std::vector<Tally>& tallies, std::span<const std::string> classes) {
  std::vector<Row> rows;
  for (std::size_t index = 0; index < tallies.size(); ++index) {
    if (tallies[index].objects() > 0) {
      rows.push_back({classes[index], tallies[index].objects(), tallies[index].figures()});
    }
  }
  return rows;
}

Row total_of(Measure measure, std::span<const Row> rows) {
  Row all{name_of(measure)};
  std::vector<Figures> figures;
  for (const Row& row : rows) {
    all.objects += row.objects;
    figures.push_back(row.figures);
  }
  all.figures = mean_of(figures);
  return all;
}

}  // namespace

Evaluation::Evaluation(Dataset dataset, std::string name)
    : dataset_(std::move(dataset)),
      name_(std::move(name)),
      has_objects_(dataset_.classes.size()),
      is_added_(dataset_.pictures.size()) {
  // Classes of one name count as one.
  std::vector<int> first_namesakes;
  for (const std::string& label : dataset_.classes) {
    const auto number = static_cast<int>(first_namesakes.size());
    first_namesakes.push_back(classes_.emplace(fold_label(label), number).first->second);
  }
  for (LabelledPicture& picture : dataset_.pictures) {
    for (LabelledObject& object : picture.objects) {
      object.class_id = first_namesakes[object.class_id];
      has_objects_[object.class_id] = has_objects_[object.class_id] || !object.is_crowd;
      ++(object.mask.empty() && object.polygons.empty() ? without_masks_ : with_masks_);
    }
  }
  if (std::ranges::count(has_objects_, true) == 0) {
    throw UsageError(fmt::format("{}: none of its {} pictures has a labelled object", name_,
                                 dataset_.pictures.size()));
  }
  if (const std::size_t points = dataset_.keypoint_count; dataset_.keypoint_sigmas.empty()) {
    if (points == coco_sigmas.size()) {
      dataset_.keypoint_sigmas.assign(coco_sigmas.begin(), coco_sigmas.end());
    } else if (points > 0) {
      dataset_.keypoint_sigmas.assign(points, 1 / static_cast<double>(points));
      notes_.push_back(
          fmt::format("Each keypoint has a sigma of 1/{}, as in Ultralytics.", points));
    }
  }
  for (const Measure measure : measures) {
    if (can_score(measure)) {
      tallies_[measure].assign(dataset_.classes.size(), Tally(measure));
    }
  }
}

bool Evaluation::can_score(Measure measure) const {
  return measure == Measure::boxes ||
         (measure == Measure::masks ? without_masks_ == 0 : dataset_.keypoint_count > 0);
}

int Evaluation::class_of(const std::string& label) const {
  const auto found = classes_.find(fold_label(label));
  return found == classes_.end() ? -1 : found->second;
}

void Evaluation::compare_classes(std::span<const std::string> labels) {
  std::vector<bool> is_missing = has_objects_;
  std::vector<std::string> unknown;
  for (const std::string& label : labels) {
    if (const int known = class_of(label); known >= 0) {
      is_missing[known] = false;
    } else {
      unknown.push_back(label);
    }
  }
  std::vector<std::string> missing;
  for (std::size_t index = 0; index < is_missing.size(); ++index) {
    if (is_missing[index]) {
      missing.push_back(dataset_.classes[index]);
    }
  }
  constexpr std::string_view advice = "To rename the model's, use --set model.labels=FILE";
  if (is_missing == has_objects_ && !labels.empty()) {
    throw UsageError(
        fmt::format("classes are matched by name, but {} has {}, and the model has {}. {}", name_,
                    some_of(missing), some_of(labels), advice));
  }
  if (!missing.empty()) {
    notes_.push_back(
        fmt::format("The model gives no class of these names, so each scores 0: {}. {}.",
                    some_of(missing), advice));
  }
  if (!unknown.empty()) {
    notes_.push_back(fmt::format("The data set lacks these classes, so they are not scored: {}.",
                                 some_of(unknown)));
  }
}

void Evaluation::check_keypoints(const result::Object& object) const {
  if (has_shape(object, Measure::keypoints) && can_score(Measure::keypoints) &&
      object.extra.count != 3 * dataset_.keypoint_count) {
    throw UsageError(fmt::format("the model gives {} keypoints, but {} has {}",
                                 object.extra.count / 3, name_, dataset_.keypoint_count));
  }
}

void Evaluation::add(std::size_t picture, int width, int height,
                     std::span<const result::Object> objects, const result::Extras& extras,
                     std::span<const std::string> labels) {
  LabelledPicture& labelled = dataset_.pictures.at(picture);
  if (is_added_[picture]) {
    throw UsageError(labelled.name + ": there is more than one result for this picture");
  }
  fit_to_size(labelled, width, height);
  is_added_[picture] = true;
  struct OneClass {
    std::vector<const LabelledObject*> labelled;
    std::vector<const result::Object*> found;
  };
  std::map<int, OneClass> by_class;
  for (const LabelledObject& object : labelled.objects) {
    by_class[object.class_id].labelled.push_back(&object);
  }
  for (const result::Object& object : objects) {
    check_keypoints(object);
    for (const Measure measure : measures) {
      was_found_[measure] |= has_shape(object, measure);
    }
    if (const int known = class_of(label_of(labels, object.class_id)); known >= 0) {
      by_class[known].found.push_back(&object);
    }
  }
  for (auto& [class_id, each] : by_class) {
    std::ranges::stable_sort(each.found, std::greater(), &result::Object::score);
    for (auto& [measure, tallies] : tallies_) {
      std::vector<const result::Object*> found;
      for (const result::Object* object : each.found) {
        if (has_shape(*object, measure)) {
          found.push_back(object);
        }
      }
      tallies[class_id].add(
          {picture, width, height, each.labelled, found, &extras, dataset_.keypoint_sigmas});
    }
  }
}

std::string Evaluation::add_records(const std::string& path) {
  std::multimap<std::string, std::size_t> by_file;
  for (const LabelledPicture& picture : dataset_.pictures) {
    by_file.emplace(file_name(picture.name), by_file.size());
  }
  std::set<std::string> labels;
  std::vector<result::Object> objects;
  const SavedModel model = read_shapes(path, [&](const SavedSource& source) {
    if (const std::optional<std::size_t> picture = picture_at(source.path, dataset_, by_file)) {
      objects.clear();
      for (const SavedBox& box : source.boxes_of(0)) {
        objects.push_back({static_cast<const Detection&>(box), 0, false, box.extra});
      }
      const SavedFrame& frame = source.frames.front();
      add(*picture, frame.width, frame.height, objects, source.extras, source.labels);
      labels.insert(source.labels.begin(), source.labels.end());
    }
  });
  compare_classes(std::vector(labels.begin(), labels.end()));
  return model.name;
}

void Evaluation::note_unscored() {
  for (const Measure measure : {Measure::masks, Measure::keypoints}) {
    if (was_found_[measure] && !can_score(measure)) {
      const bool has_some = measure == Measure::masks && with_masks_ > 0;
      notes_.push_back(
          fmt::format("The model's {} are not scored, since {} labelled objects have none.",
                      name_of(measure), has_some ? std::to_string(without_masks_) : "the"));
    }
  }
}

Evaluation::Report Evaluation::report(const Conditions& conditions) {
  if (const auto absent = std::find(is_added_.begin(), is_added_.end(), false);
      absent != is_added_.end()) {
    throw UsageError(fmt::format("there is no result for {} of the {} pictures, such as {}",
                                 std::count(absent, is_added_.end(), false), is_added_.size(),
                                 dataset_.pictures[absent - is_added_.begin()].name));
  }
  note_unscored();
  std::vector<Row> totals;
  std::vector<std::string> answers;
  Report body;
  for (auto& [measure, tallies] : tallies_) {
    const std::vector<Row> rows = rows_of(tallies, dataset_.classes);
    if (was_found_[measure] && !rows.empty()) {
      const Row& all = totals.emplace_back(total_of(measure, rows));
      answers.push_back(fmt::format("{:.1f} for {}", all.figures[0].value(), all.name));
      body.text += table_of(all.name + " by class", rows);
      append_measure(body.json, all, rows);
    }
  }
  const std::string answer =
      fmt::format("AP is {}, on {} pictures.", join(answers, " and "), is_added_.size());
  // It starts as a benchmark's report does, by which a later run knows that it may replace it.
  Report report{answer + "\n\n" + table_of("all classes", totals) + body.text,
                fmt::format(R"({{"benchmark":"evaluate","answer":"{}","pictures":{}{},"notes":[)",
                            answer, is_added_.size(), body.json)};
  report.text +=
      "- AP is the average precision, from 0 to 100, over overlaps (IoU, or OKS for keypoints) "
      "from\n"
      "  0.5 to 0.95. AP50 and AP75 are for one overlap. Small objects have under 32x32 pixels, "
      "and\n"
      "  large ones over 96x96. AR is the average recall.\n";
  for (const std::string& note : notes_) {
    report.text += "- " + printable(note) + '\n';
    append_separator(report.json);
    append_string(report.json, note);
  }
  report.text += '\n';
  for (const auto& [name, value] : conditions) {
    report.text += fmt::format("{:<16}{}\n", name, printable(value));
  }
  report.json += R"(],"conditions":)";
  append_object(report.json, conditions);
  report.json += "}\n";
  return report;
}

}  // namespace saccade::replay
