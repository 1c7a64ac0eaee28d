#include "track/mot_heading.h"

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

Axis find_across(const Names& names) {
  return {names.find({"left", "xmin", "minx", "xtl", "tlx", "topleftx", "x0", "x", "x1"}),
          names.find({"width", "w"}),
          names.find({"right", "xmax", "maxx", "xbr", "brx", "bottomrightx", "x2"}),
          names.find({"cx", "xc", "xcenter", "xcentre", "centerx", "centrex"})};
}

Axis find_down(const Names& names) {
  return {names.find({"top", "ymin", "miny", "ytl", "tly", "toplefty", "y0", "y", "y1"}),
          names.find({"height", "h"}),
          names.find({"bottom", "ymax", "maxy", "ybr", "bry", "bottomrighty", "y2"}),
          names.find({"cy", "yc", "ycenter", "ycentre", "centery", "centrey"})};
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
  if (frame == usual.frame && has_id && across.may_be(usual.across) && down.may_be(usual.down)) {
    return {.score = scores_as_usual ? usual.score : score};
  }
  if (const auto first = across.span(), second = down.span(); first && second) {
    return {*frame, *first, *second, score};
  }
  throw UsageError(
      "the heading does not say which columns hold the box: name them left, top, width and "
      "height, or x1, y1, x2 and y2, or cx, cy, w and h");
}

}  // namespace saccade::track
