#pragma once

#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "result/rules.h"

// What must not be seen in the pictures and the video that leave the process.
namespace saccade::result {

using Polygons = std::vector<std::vector<Point>>;

struct Privacy {
  Polygons hide;                  // The source's own, to be blacked out.
  std::vector<std::string> blur;  // The labels of the config's `privacy.blur`.

  bool conceals_anything() const { return !hide.empty() || !blur.empty(); }

  friend bool operator==(const Privacy&, const Privacy&) = default;
};

// One source's privacy as it is now. Whatever makes a picture or passes video on reads this at the
// last moment, so that a change covers the frames and clips that are already on their way. Safe on
// any thread.
class CurrentPrivacy {
 public:
  Privacy get() const {
    const std::lock_guard lock(mutex_);
    return privacy_;
  }

  void set(Privacy privacy) {
    const std::lock_guard lock(mutex_);
    privacy_ = std::move(privacy);
  }

  // If so, none of the source's own compressed video may leave.
  bool conceals_anything() const {
    const std::lock_guard lock(mutex_);
    return privacy_.conceals_anything();
  }

 private:
  mutable std::mutex mutex_;
  Privacy privacy_;
};

}  // namespace saccade::result
