#include "compute/placement.h"

#include <algorithm>

namespace saccade {

Placement place(Fit fit, int display_width, int display_height, int input_width, int input_height) {
  Placement placement{0, 0, input_width, input_height, display_width, display_height};
  if (fit == Fit::stretch || fit == Fit::middle) {
    return placement;
  }
  if (fit == Fit::full_height) {
    const double width = std::ceil(1.0 * display_width / display_height * input_height);
    placement.width = static_cast<int>(std::min<double>(width, input_width));
    return placement;
  }
  const double scale = std::min(static_cast<double>(input_width) / display_width,
                                static_cast<double>(input_height) / display_height);
  // Each rounds as the models that use it were trained to expect.
  const auto resized = [&](int length) {
    const double exact = length * scale;
    return std::max(1, static_cast<int>(fit == Fit::centred ? std::nearbyint(exact) : exact));
  };
  placement.width = resized(display_width);
  placement.height = resized(display_height);
  if (fit == Fit::centred) {
    placement.left = (input_width - placement.width) / 2;
    placement.top = (input_height - placement.height) / 2;
  }
  return placement;
}

}  // namespace saccade
