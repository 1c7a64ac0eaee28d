#include "track/mot/mot_heading.h"

#include <algorithm>
#include <cctype>
#include <initializer_list>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace saccade::track {
namespace {

using Column = std::optional<std::size_t>;
using Words = std::initializer_list<std::string_view>;

// So that "<bb_left>", "BBox Left" and "left (px)" are all "left".
std::string plain_name(std::string_view column) {
  std::string name = lower_case(column);
  std::erase_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; });
  for (const std::string_view prefix : {"boundingbox", "bbox", "box", "bb"}) {
    if (name.starts_with(prefix)) {
      name.erase(0, prefix.size());
    }
  }
  if (name.ends_with("px") && name != "topx") {
    name.resize(name.size() - 2);
  }
  return name;
}

class Names {
 public:
  explicit Names(std::span<const std::string_view> columns) : names_(columns.size()) {
    std::ranges::transform(columns, names_.begin(), plain_name);
  }

  // The earlier word wins: MOTChallenge's own heading has an x and a y besides bb_left and bb_top.
  Column find(Words words) const {
    return find_by(words,
                   [](const std::string& name, std::string_view word) { return name == word; });
  }

  Column find_containing(Words words) const {
    return find_by(words, [](const std::string& name, std::string_view word) {
      return name.find(word) != name.npos;
    });
  }

  // Each word with the axis's letter before or after it, as in xmin and minx.
  Column find_on_axis(std::string_view letter, Words words) const {
    return find_by(words, [&](std::string_view name, std::string_view word) {
      return name.size() == letter.size() + word.size() &&
             ((name.starts_with(letter) && name.ends_with(word)) ||
              (name.starts_with(word) && name.ends_with(letter)));
    });
  }

 private:
  template <typename Matches>
  Column find_by(Words words, Matches matches) const {
    for (const std::string_view word : words) {
      const auto found = std::ranges::find_if(
          names_, [&](const std::string& name) { return matches(name, word); });
      if (found != names_.end()) {
        return found - names_.begin();
      }
    }
    return std::nullopt;
  }

  std::vector<std::string> names_;
};

struct Axis {
  Column start;
  Column size;
  Column end;
  Column centre;

  std::optional<MotLayout::Span> span() const {
    using Form = MotLayout::Form;
    if (start && (size || end)) {
      return size ? MotLayout::Span{*start, *size} : MotLayout::Span{*start, *end, Form::ends};
    }
    return centre && size ? std::optional(MotLayout::Span{*centre, *size, Form::centre})
                          : std::nullopt;
  }

  // Whether no name says otherwise.
  bool may_be(const MotLayout::Span& usual) const {
    return start.value_or(usual.first) == usual.first &&
           size.value_or(usual.second) == usual.second && !end && !centre;
  }
};

Column first_of(std::initializer_list<Column> columns) {
  const auto* found =
      std::ranges::find_if(columns, [](Column column) { return column.has_value(); });
  return found == columns.end() ? std::nullopt : *found;
}

Axis find_axis(const Names& names, std::string_view letter, std::string_view near,
               std::string_view far, std::string_view size) {
  // Alone, a t may be a time and an r a radius.
  const bool has_initials = names.find({"l"}) && names.find({"t"});
  const auto by_initial = [&](std::string_view side) {
    return has_initials ? names.find({side.substr(0, 1)}) : std::nullopt;
  };
  return {
      first_of({names.find({near}),
                names.find_on_axis(letter, {near, "min", "tl", "topleft", "lefttop", "ul",
                                            "upperleft", "start", "begin", "0", "", "1"}),
                by_initial(near)}),
      first_of({names.find({size, size.substr(0, 1)}), names.find_on_axis(letter, {size, "size"})}),
      first_of({names.find({far}),
                names.find_on_axis(letter, {far, "max", "br", "bottomright", "rightbottom", "lr",
                                            "lowerright", "end", "stop", "2"}),
                by_initial(far)}),
      names.find_on_axis(letter,
                         {"c", "center", "centre", "centroid", "cen", "ctr", "mid", "middle"})};
}

Axis find_across(const Names& names) {
  return find_axis(names, "x", "left", "right", "width");
}

Axis find_down(const Names& names) {
  return find_axis(names, "y", "top", "bottom", "height");
}

// Whether the third to sixth columns end in a width and a height, and may start with a corner.
bool has_usual_box(std::span<const std::string_view> columns) {
  if (columns.size() < 6) {
    return false;
  }
  const auto names_size = [&](std::size_t column, std::string_view size) {
    const Names name(columns.subspan(column, 1));
    return name.find_containing({size}) || name.find({size.substr(0, 1)});
  };
  return names_size(4, "width") && names_size(5, "height") &&
         !Names(columns.subspan(2, 2))
              .find_containing(
                  {"cen", "mid", "ctr", "cx", "xc", "right", "bottom", "foot", "max", "end"});
}

// x1 is the left edge beside x2, and the right one beside x0. A bare x gives way to any other name.
Axis settled(Axis axis, Column bare, Column one) {
  if (axis.start == bare && (one || axis.centre) && (axis.end || axis.centre)) {
    axis.start = one;
  } else if (!axis.end && one != axis.start) {
    axis.end = one;
  }
  return axis;
}

Column find_frame(const Names& names) {
  const Column exact = names.find(
      {"frame", "frameid", "frameno", "framenumber", "framenum", "frameindex", "frameidx"});
  return exact ? exact : names.find_containing({"frame", "imageid"});
}

}  // namespace

bool is_mot_heading(std::span<const std::string_view> columns) {
  const Names names(columns);
  return find_frame(names) || find_across(names).span();
}

MotLayout read_mot_heading(std::span<const std::string_view> columns) {
  const Names names(columns);
  const Column frame = find_frame(names);
  if (!frame) {
    throw UsageError("the heading has no column named frame");
  }
  const Axis across = settled(find_across(names), names.find({"x"}), names.find({"x1"}));
  const Axis down = settled(find_down(names), names.find({"y"}), names.find({"y1"}));
  const Column exact_score = names.find({"score", "conf", "confidence"});
  const Column score = exact_score ? exact_score : names.find_containing({"score", "conf", "prob"});
  // Names that are not known here may still stand in MOTChallenge's order.
  const MotLayout usual;
  const bool has_id = columns.size() > 1 &&
                      (columns[1].empty() || columns[1] == "-1" ||
                       Names(columns.subspan(1, 1)).find_containing({"id", "track", "object"}));
  const bool scores_as_usual =
      score ? score == usual.score
            : columns.size() > *usual.score &&
                  !Names(columns.subspan(*usual.score, 1))
                       .find_containing({"cl", "label", "cat", "name", "type", "vis", "time"});
  if (frame == usual.frame && has_id && has_usual_box(columns) && across.may_be(usual.across) &&
      down.may_be(usual.down)) {
    return {.score = scores_as_usual ? usual.score : score};
  }
  if (const auto first = across.span(), second = down.span(); first && second) {
    return {*frame, *first, *second, score,
            names.find({"id", "track", "trackid", "trackerid", "objectid"})};
  }
  throw UsageError(
      "the heading does not say which columns hold the box: name them left, top, width and "
      "height, or x1, y1, x2 and y2, or cx, cy, w and h");
}

}  // namespace saccade::track
