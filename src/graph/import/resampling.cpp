// Operators that read a picture between its pixels.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "graph/import/builders.h"
#include "graph/import/fold.h"

namespace saccade::graph {
namespace {

constexpr std::int64_t longest_resampled_axis = 1 << 16;

// One axis of a Resize.
struct AxisResize {
  int axis = 0;
  std::int64_t from = 0;
  double exact = 0;  // The length before rounding, by which places are scaled.
  std::int64_t to = 0;
};

std::vector<AxisResize> stretch_to_sizes(const Call& call, std::vector<AxisResize> stretches,
                                         const Shape& sizes) {
  call.require(sizes.size() == stretches.size(), "it needs one scale or size for each axis");
  std::vector<double> scales;
  for (std::size_t index = 0; index < sizes.size(); ++index) {
    stretches[index].to = sizes[index];
    stretches[index].exact = static_cast<double>(sizes[index]);
    scales.push_back(stretches[index].exact / stretches[index].from);
  }
  const std::string policy = call.text("keep_aspect_ratio_policy", "stretch");
  if (policy != "stretch") {
    call.require(policy == "not_larger" || policy == "not_smaller",
                 fmt::format("keep_aspect_ratio_policy '{}' is not supported", policy));
    const auto [least, most] = std::ranges::minmax(scales);
    for (AxisResize& stretch : stretches) {
      stretch.exact = stretch.from * (policy == "not_larger" ? least : most);
      stretch.to = to_integer(stretch.exact + 0.5);
    }
  }
  return stretches;
}

std::vector<AxisResize> read_stretches(const Call& call) {
  const Shape shape = call.shape(0);
  call.require(element_count(shape) > 0, "one of its inputs is empty");
  std::vector<AxisResize> stretches;
  for (const int axis :
       call.distinct_axes(call.integers("axes", counting(shape.size())), shape.size())) {
    stretches.push_back({axis, shape[axis]});
  }
  if (const Shape sizes = call.list("sizes", 3).value_or(Shape()); !sizes.empty()) {
    return stretch_to_sizes(call, stretches, sizes);
  }
  const Attribute* given = call.attribute("scales");
  const std::vector<float> scales =
      given != nullptr ? given->reals : call.real_constant(call.input_count() == 2 ? 1 : 2)->reals;
  call.require(scales.size() == stretches.size(), "it needs one scale or size for each axis");
  for (std::size_t index = 0; index < scales.size(); ++index) {
    AxisResize& stretch = stretches[index];
    stretch.exact = static_cast<double>(scales[index]) * stretch.from;
    // In FP32, where 0.7 of 10 is 7.
    stretch.to = to_integer(scales[index] * static_cast<float>(stretch.from));
  }
  return stretches;
}

// Where each place of the result lies in the input.
std::vector<double> source_places(const Call& call, const AxisResize& stretch) {
  const std::string mode =
      call.text("coordinate_transformation_mode", call.opset() < 11 ? "asymmetric" : "half_pixel");
  const auto from = static_cast<double>(stretch.from);
  double shift = 0.5;
  double offset = -0.5;
  double numerator = from;
  double denominator = stretch.exact;
  if (mode == "asymmetric") {
    shift = offset = 0;
  } else if (mode == "tf_half_pixel_for_nn") {
    offset = 0;
  } else if (mode == "half_pixel_symmetric") {
    offset += from / 2 * (1 - stretch.to / stretch.exact);
  } else if (mode == "align_corners" || (mode == "pytorch_half_pixel" && stretch.to == 1)) {
    shift = offset = 0;
    numerator = from - 1;
    denominator = static_cast<double>(std::max<std::int64_t>(stretch.to - 1, 1));
  } else {
    call.require(mode == "half_pixel" || mode == "pytorch_half_pixel",
                 fmt::format("coordinate_transformation_mode '{}' is not supported", mode));
  }
  std::vector<double> places(stretch.to);
  for (std::size_t index = 0; index < places.size(); ++index) {
    places[index] = (index + shift) * numerator / denominator + offset;
  }
  return places;
}

Shape nearest_places(const Call& call, const AxisResize& stretch) {
  const char* of_old_opsets = stretch.to < stretch.from ? "ceil" : "floor";
  const std::string mode =
      call.text("nearest_mode", call.opset() < 11 ? of_old_opsets : "round_prefer_floor");
  const bool rounds = mode == "round_prefer_floor" || mode == "round_prefer_ceil";
  call.require(rounds || mode == "floor" || mode == "ceil",
               fmt::format("nearest_mode '{}' is not supported", mode));
  const bool upwards = mode == "ceil" || mode == "round_prefer_floor";
  const double half = rounds ? 0.5 : 0;
  Shape places;
  for (const double place : source_places(call, stretch)) {
    const double whole = upwards ? std::ceil(place - half) : std::floor(place + half);
    places.push_back(std::clamp<std::int64_t>(to_integer(whole), 0, stretch.from - 1));
  }
  return places;
}

bool only_repeats(const Shape& places, const AxisResize& stretch) {
  bool repeats = stretch.to % stretch.from == 0;
  for (std::int64_t index = 0; repeats && index < stretch.to; ++index) {
    repeats = places[index] == index / (stretch.to / stretch.from);
  }
  return repeats;
}

ValueId resize_nearest(Call& call, const std::vector<AxisResize>& stretches) {
  // A chain has room for the axes that repeating two adds.
  int repeatable = 2;
  ValueId value = call.input(0);
  std::vector<AxisResize> repeated;
  for (const AxisResize& stretch : stretches) {
    const Shape places = nearest_places(call, stretch);
    if (only_repeats(places, stretch) && repeatable-- > 0) {
      repeated.push_back(stretch);
    } else {
      value = gather(call, value, stretch.axis, places);
    }
  }
  Shape shape = call.shape_of(value);
  for (const AxisResize& stretch : repeated) {
    shape[stretch.axis] = stretch.to;
  }
  return repeated.empty() ? value : call.emit(Repeat{}, {value}, shape);
}

// Keys' kernel.
double cubic_weight(double distance, double a) {
  if (distance <= 1) {
    return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  }
  return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

Taps interpolation_taps(const Call& call, const AxisResize& stretch, bool cubic) {
  const double a = call.real("cubic_coeff_a", -0.75F);
  const bool exclude_outside = call.integer("exclude_outside", 0) != 0;
  const double width =
      call.integer("antialias", 0) != 0 ? std::max(stretch.from / stretch.exact, 1.0) : 1;
  const std::int64_t reach = to_integer(std::ceil((cubic ? 2 : 1) * width));
  Taps taps(call, stretch.axis, stretch.from, stretch.to, 2 * reach);
  std::vector<double> weights(taps.count);
  for (const double place : source_places(call, stretch)) {
    const std::int64_t first = to_integer(std::floor(place)) - reach + 1;
    double sum = 0;
    for (std::int64_t tap = 0; tap < taps.count; ++tap) {
      const double distance = std::abs(first + tap - place) / width;
      const bool excluded = exclude_outside && (first + tap < 0 || first + tap >= stretch.from);
      weights[tap] = excluded ? 0 : cubic ? cubic_weight(distance, a) : std::max(1 - distance, 0.0);
      sum += weights[tap];
    }
    for (std::int64_t tap = 0; tap < taps.count; ++tap) {
      taps.add(std::clamp<std::int64_t>(first + tap, 0, stretch.from - 1), weights[tap] / sum);
    }
  }
  return taps;
}

Results resize(Call& call) {
  const std::string mode = call.text("mode", "nearest");
  call.require(mode == "nearest" || mode == "linear" || mode == "cubic",
               fmt::format("mode '{}' is not supported", mode));
  call.require(call.text("coordinate_transformation_mode", "") != "tf_crop_and_resize",
               "tf_crop_and_resize is not supported");
  std::vector<AxisResize> stretches = read_stretches(call);
  std::erase_if(stretches, [](const AxisResize& stretch) { return stretch.exact == stretch.from; });
  for (const AxisResize& stretch : stretches) {
    call.require(
        stretch.to >= 1 && std::max(stretch.from, stretch.to) <= longest_resampled_axis,
        fmt::format("it can resize axes of 1 to {} elements only", longest_resampled_axis));
  }
  if (mode == "nearest") {
    return {resize_nearest(call, stretches)};
  }
  std::vector<Taps> axes;
  axes.reserve(stretches.size());
  for (const AxisResize& stretch : stretches) {
    axes.push_back(interpolation_taps(call, stretch, mode == "cubic"));
  }
  return {blend(call, call.input(0), axes)};
}

Results grid_sample(Call& call) {
  const Shape data = call.shape(0);
  const Shape grid = call.shape(1);
  call.require(data.size() == 4, "only images with two dimensions are supported");
  call.require(grid.size() == 4 && grid[0] == data[0] && grid[3] == 2,
               fmt::format("a grid of {} does not fit {}", to_string(grid), to_string(data)));
  call.require(std::max(data[2], data[3]) <= longest_resampled_axis, "its image is too large");
  const std::string mode = call.text("mode", "linear");
  call.require(mode == "linear" || mode == "bilinear" || mode == "nearest",
               fmt::format("mode '{}' is not supported", mode));
  const std::string padding = call.text("padding_mode", "zeros");
  call.require(padding == "zeros" || padding == "border" || padding == "reflection",
               fmt::format("padding_mode '{}' is not supported", padding));
  const GridSample sample{.padding = padding == "zeros"    ? GridSample::Padding::zeros
                                     : padding == "border" ? GridSample::Padding::border
                                                           : GridSample::Padding::reflection,
                          .nearest = mode == "nearest",
                          .align_corners = call.integer("align_corners", 0) != 0};
  const ValueId points = call.reshape(call.input(1), {grid[0], 1, grid[1], grid[2], 2});
  return {call.emit(Apply{sample, {{1, 2, 3}, {4}}, {1}}, {call.input(0), points},
                    {data[0], data[1], grid[1], grid[2]})};
}

// With the taps on an axis beyond the data's.
ValueId table_of(Call& call, const Taps& taps, std::size_t rank) {
  Shape shape(rank, 1);
  shape[taps.axis] = taps.length();
  shape.push_back(2 * taps.count);
  return call.emit(Tensor{shape, taps.pairs});
}

constexpr auto operators = std::to_array<Operator>({
    {"GridSample", grid_sample},
    {"Resize", resize},
    {"Upsample", resize},
});

}  // namespace

Taps::Taps(const Call& call, int along, std::int64_t from, std::int64_t to, std::int64_t each)
    : axis(along), count(each) {
  call.require(from > 0, "one of its inputs is empty");
  call.check_indexable(from);
  call.check_size({to, each, 2});
}

void Taps::add(std::int64_t index, double weight) {
  pairs.insert(pairs.end(), {static_cast<float>(index), static_cast<float>(weight)});
}

ValueId blend(Call& call, ValueId value, const std::vector<Taps>& axes) {
  // With more taps than this, a pass for each axis is quicker.
  constexpr std::int64_t most_taps_together = 16;
  call.require(!call.is_integer(value), "integers are not supported");
  Shape shape = call.shape_of(value);
  const auto rank = static_cast<int>(shape.size());
  Taps none(call, 0, 1, 1, 1);
  none.add(0, 1);
  for (auto next = axes.begin(); next != axes.end();) {
    const Taps& rows = *next++;
    const bool paired = next != axes.end() && rows.count * next->count <= most_taps_together;
    const Taps& columns = paired ? *next++ : none;
    std::vector<int> own{rows.axis};
    shape[rows.axis] = rows.length();
    if (paired) {
      own.push_back(columns.axis);
      shape[columns.axis] = columns.length();
    }
    call.check_size(shape, max_elements);
    call.spend(call.known(value) ? element_count(shape) * rows.count * columns.count : 0);
    value = call.emit(Apply{Blend{}, {own, {rank}, {rank}}, {}},
                      {value, table_of(call, rows, rank), table_of(call, columns, rank)}, shape);
  }
  return value;
}

std::span<const Operator> resampling_operators() {
  return operators;
}

}  // namespace saccade::graph
