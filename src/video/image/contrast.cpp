#include "video/image/contrast.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <vector>

#include "compute/pixels.h"

namespace saccade::video {
namespace {

constexpr int levels = 1 << 16;
constexpr int widest_narrow_range = levels / 4;
constexpr int least_useful_range = 16;

// One sample in this many, at each end, may be noise.
constexpr std::int64_t samples_per_outlier = 1000;

// One in this many may be from a dead pixel, at 0, and as many from a hot one, with every bit set.
constexpr std::int64_t samples_per_stuck = 50;

struct Range {
  int low = 0;
  int high = 0;
};

// Grey has the same plane in all three places.
int planes_of(const Picture& picture) {
  return picture.planes[0].data == picture.planes[1].data ? 1 : 3;
}

template <typename Visit>
void for_each_sample(const Picture& picture, const Visit& visit) {
  for (int y = 0; y < picture.height; ++y) {
    for (int plane = 0; plane < planes_of(picture); ++plane) {
      for (int x = 0; x < picture.width; ++x) {
        visit(plane, x, y, read_sample<std::uint16_t>(picture.planes[plane], x, y));
      }
    }
  }
}

// `up_to` starts as the number of samples at each level.
Range range_of_most(std::vector<std::int64_t> up_to) {
  std::partial_sum(up_to.begin(), up_to.end(), up_to.begin());
  const auto without = [&](std::int64_t outliers) {
    return Range{
        static_cast<int>(std::ranges::upper_bound(up_to, outliers) - up_to.begin()),
        static_cast<int>(std::ranges::lower_bound(up_to, up_to.back() - outliers) - up_to.begin())};
  };
  // On a flat background, the outliers are the subject.
  const Range usual = without(up_to.back() / samples_per_outlier);
  return usual.high - usual.low < least_useful_range ? without(0) : usual;
}

Range used_range(const Picture& picture) {
  std::vector<std::int64_t> counts(levels);
  unsigned brightest = 0;
  for_each_sample(picture, [&](int, int, int, unsigned sample) {
    ++counts[sample];
    brightest = std::max(brightest, sample);
  });
  const Range with_stuck = range_of_most(counts);
  const std::int64_t most_stuck = std::reduce(counts.begin(), counts.end()) / samples_per_stuck;
  for (const unsigned stuck : {0U, std::bit_ceil(brightest + 1) - 1}) {
    counts[stuck] = counts[stuck] > most_stuck ? counts[stuck] : 0;
  }
  const Range range = range_of_most(std::move(counts));
  return range.high - range.low < least_useful_range ? with_stuck : range;
}

}  // namespace

Frame stretch_narrow_range(Frame frame, const HostFrames& frames) {
  Picture& picture = frame.picture;
  if (picture.bit_depth != 16 || picture.matrix != ColorMatrix::rgb) {
    return frame;
  }
  const Range range = used_range(picture);
  const int span = range.high - range.low;
  if (span == 0 || span > widest_narrow_range) {
    return frame;
  }
  const int step = planes_of(picture);
  HostPicture to = frames.allocate(step == 1 ? AV_PIX_FMT_GRAY8 : AV_PIX_FMT_RGB24, picture.width,
                                   picture.height);
  std::uint8_t* const data = to.layout.data[0];
  const int pitch = to.layout.pitch[0];
  const float gain = 255.0F / static_cast<float>(span);
  for_each_sample(picture, [&](int plane, int x, int y, int sample) {
    const float level = static_cast<float>(std::clamp(sample - range.low, 0, span)) * gain;
    data[std::ptrdiff_t{y} * pitch + x * step + plane] = static_cast<std::uint8_t>(level);
  });
  for (int plane = 0; plane < 3; ++plane) {
    picture.planes[plane] = {data + plane % step, pitch, step};
  }
  picture.bit_depth = 8;
  frame.buffer = std::move(to.buffer);
  return frame;
}

}  // namespace saccade::video
