#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "compute/sampling.h"
#include "pipeline/options.h"

// What sources will ask of a detector, as far as that can be told before they start.
namespace saccade::pipeline {

// More frames at once than any batch holds.
constexpr int plenty_of_frames = 1 << 20;

struct Demand {
  std::optional<model::InputSize> seen;  // As seen_size() gives it.
  bool is_guess = false;
  double frames = plenty_of_frames;  // At once. A camera brings one, to one of the devices.
};

// Whether its frames come at a pace of their own, and cannot wait for an engine to be built.
bool is_paced(const SourceOptions& source);

// The `most_frames` of an engine for that many. There are few steps, since each takes a build.
int room_for(double frames);

// For a source whose pictures have that size. With none, they are taken to be 16:9.
Demand demand_of(const SourceOptions& source, std::optional<model::InputSize> size,
                 const InputFormat& own);

// For a detector with no source yet, which gets ready for a camera with those defaults.
Demand demand_to_come(SourceOptions defaults, const InputFormat& own);

// The sizes of sources' pictures, from those that run or from the headers of a few files.
class PictureSizes {
 public:
  using ByUrl = std::map<std::string, std::optional<model::InputSize>>;

  explicit PictureSizes(ByUrl running = {}) : known_(std::move(running)) {}

  std::optional<model::InputSize> of(const SourceOptions& source);

 private:
  ByUrl known_;
  int opened_ = 0;
};

using SourceFilter = std::function<bool(const SourceOptions&)>;

// Of the sources that pass the filter, if there is one, but only of the first few plain files.
std::vector<Demand> list_demands(std::span<const SourceOptions> sources, const InputFormat& own,
                                 PictureSizes& sizes, const SourceFilter& filter = {});

}  // namespace saccade::pipeline
