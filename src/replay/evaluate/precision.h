#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "replay/evaluate/dataset.h"
#include "result/object.h"

// COCO's average precision (AP), by the rules of pycocotools.
namespace saccade::replay {

enum class Measure { boxes, masks, keypoints };

constexpr std::array<std::string_view, 7> figure_names{"ap",        "ap50",     "ap75", "ap_small",
                                                       "ap_medium", "ap_large", "ar"};

// From 0 to 100. Nothing where there is no object to find.
using Figures = std::array<std::optional<double>, figure_names.size()>;

// Of each figure, over the classes that have it.
Figures mean_of(std::span<const Figures> classes);

// One class's objects in one picture, and what was found of them, best first.
struct Comparison {
  std::size_t picture = 0;
  int width = 0;
  int height = 0;
  std::span<const LabelledObject* const> labelled;
  std::span<const result::Object* const> found;
  const result::Extras* extras = nullptr;
  std::span<const double> keypoint_sigmas;
};

// One class's hits and misses by one measure. It keeps no shape, so pictures can be let go of.
class Tally {
 public:
  // Any, small, medium and large.
  static constexpr std::size_t sizes = 4;

  explicit Tally(Measure measure) : measure_(measure) {}

  // In any order of pictures. What was found must have the measure's extra.
  void add(const Comparison& comparison);

  std::int64_t objects() const { return objects_[0]; }
  Figures figures();

 private:
  struct Outcome {
    float score = 0;
    std::uint32_t picture = 0;
    // For each size, a bit for each threshold of overlap. With neither, it does not count.
    std::array<std::uint16_t, sizes> hits{};
    std::array<std::uint16_t, sizes> misses{};
  };

  struct Curve {
    double precision = 0;
    double recall = 0;
  };

  Curve curve(std::size_t size, int threshold) const;

  Measure measure_;
  std::array<std::int64_t, sizes> objects_{};
  std::vector<Outcome> outcomes_;
};

}  // namespace saccade::replay
