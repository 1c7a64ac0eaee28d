#pragma once

#include <cfloat>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "compute/operations.h"
#include "compute/routines.h"

// What each routine does at one position, on the GPU, on the CPU, and on constants at load.
//
// `in[n](i, j, k)` reads an input along its own axes, `out.set(value, i)` writes, and `size(axis)`
// is an own axis's length. A team runs the position together: one thread, or for the routines that
// spread, perhaps a warp. It has a `size`, this member's `rank`, and `exchange(value, distance)`,
// which gives the value of the member whose rank differs in that bit.
namespace saccade {

// Whether a team may share the first own axis of the first input.
template <typename Kind>
constexpr bool spreads =
    std::is_same_v<Kind, Reduce> || std::is_same_v<Kind, TopK> || std::is_same_v<Kind, GridSample>;

struct Solo {
  static constexpr int size = 1;
  static constexpr int rank = 0;

  template <typename Number>
  SACCADE_HOST_DEVICE Number exchange(Number value, int /*distance*/) const {
    return value;
  }
};

template <typename Input, typename Output, typename Team>
SACCADE_HOST_DEVICE void run(Gather /*pick*/, const Input* in, const Output& out, Team /*team*/) {
  const auto length = static_cast<float>(in[0].size(0));
  auto index = static_cast<float>(in[1]());
  index += index < 0 ? length : 0;
  // A NaN fails both comparisons.
  out.set(in[0](static_cast<int>(index >= length ? length - 1 : index > 0 ? index : 0)));
}

template <typename Input, typename Output, typename Team>
SACCADE_HOST_DEVICE void run(Where /*select*/, const Input* in, const Output& out, Team /*team*/) {
  out.set(in[2]() != 0 ? in[0]() : in[1]());
}

template <typename Number>
SACCADE_HOST_DEVICE Number combine(Reduce::Kind kind, Number left, Number right) {
  // A NaN must not turn into a number, which could pass for a score.
  if (kind == Reduce::Kind::maximum) {
    return right > left || std::isnan(right) ? right : left;
  }
  if (kind == Reduce::Kind::minimum) {
    return right < left || std::isnan(right) ? right : left;
  }
  return kind == Reduce::Kind::product ? left * right : left + right;
}

template <typename Input, typename Output, typename Team>
SACCADE_HOST_DEVICE void run(Reduce reduce, const Input* in, const Output& out, Team team) {
  using Kind = Reduce::Kind;
  const int length = in[0].size(0);
  auto result = reduce.kind == Kind::maximum || reduce.kind == Kind::minimum
                    ? in[0](0)
                    : (reduce.kind == Kind::product ? 1.0F : 0.0F);
  for (int index = team.rank; index < length; index += Team::size) {
    result = combine(reduce.kind, result, in[0](index));
  }
  for (int distance = Team::size / 2; distance > 0; distance /= 2) {
    result = combine(reduce.kind, result, team.exchange(result, distance));
  }
  if (team.rank == 0) {
    out.set(reduce.kind == Kind::mean ? result / length : result);
  }
}

template <typename Input, typename Output, typename Team>
SACCADE_HOST_DEVICE void run(Best /*best*/, const Input* in, const Output& out, Team /*team*/) {
  decltype(in[0](0)) largest = -FLT_MAX;
  float place = -1;
  for (int index = 0; index < in[0].size(0); ++index) {
    if (const auto value = in[0](index); value > largest) {
      largest = value;
      place = static_cast<float>(index);
    }
  }
  out.set(largest, 0);
  out.set(place, 1);
}

// Orders a row's elements, best highest. No two of a row are equal, and none is 0.
SACCADE_HOST_DEVICE inline std::uint64_t rank_key(TopK top, float value, int index) {
  constexpr std::uint32_t sign = 1U << 31;
  std::uint32_t bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  bits = std::isnan(value) ? ~0U : value < 0 ? ~bits : bits | sign;
  return std::uint64_t{top.largest ? bits : ~bits} << 32 | ~static_cast<std::uint32_t>(index);
}

SACCADE_HOST_DEVICE inline float index_in(std::uint64_t key) {
  return static_cast<float>(~static_cast<std::uint32_t>(key));
}

// Takes time with the square of the row's length unless k is 1, so each back end has its own way
// for long rows.
template <typename Input, typename Output, typename Team>
SACCADE_HOST_DEVICE void run(TopK top, const Input* in, const Output& out, Team team) {
  const int length = in[0].size(0);
  const auto key = [&](int index) { return rank_key(top, in[0](index), index); };
  if (out.size(0) == 1) {
    std::uint64_t best = 0;
    for (int index = team.rank; index < length; index += Team::size) {
      const std::uint64_t other = key(index);
      best = other > best ? other : best;
    }
    for (int distance = Team::size / 2; distance > 0; distance /= 2) {
      const std::uint64_t other = team.exchange(best, distance);
      best = other > best ? other : best;
    }
    if (team.rank == 0) {
      out.set(index_in(best));
    }
    return;
  }
  for (int index = team.rank; index < length; index += Team::size) {
    const std::uint64_t own = key(index);
    int better = 0;
    for (int other = 0; other < length; ++other) {
      better += key(other) > own ? 1 : 0;
    }
    if (better < out.size(0)) {
      out.set(index_in(own), better);
    }
  }
}

template <typename Input, typename Output, typename Team>
SACCADE_HOST_DEVICE void run(CumSum how, const Input* in, const Output& out, Team /*team*/) {
  const int length = in[0].size(0);
  decltype(in[0]()) sum = 0;
  for (int step = 0; step < length; ++step) {
    const int index = how.reverse ? length - 1 - step : step;
    const auto before = sum;
    sum += in[0](index);
    out.set(how.exclusive ? before : sum, index);
  }
}

template <typename Input, typename Output, typename Team>
SACCADE_HOST_DEVICE void run(Blend /*blend*/, const Input* in, const Output& out, Team /*team*/) {
  decltype(in[0]()) sum = 0;
  for (int row = 0; row < in[1].size(0); row += 2) {
    const auto y = static_cast<int>(in[1](row));
    for (int column = 0; column < in[2].size(0); column += 2) {
      const auto weight = in[1](row + 1) * in[2](column + 1);
      sum += weight != 0 ? weight * in[0](y, static_cast<int>(in[2](column))) : 0;
    }
  }
  out.set(sum);
}

template <typename Input, typename Output, typename Team>
SACCADE_HOST_DEVICE void run(Expect /*expect*/, const Input* in, const Output& out, Team /*team*/) {
  const int length = in[0].size(0);
  auto largest = in[0](0);
  for (int index = 1; index < length; ++index) {
    largest = combine(Reduce::Kind::maximum, largest, in[0](index));
  }
  decltype(largest) total = 0;
  decltype(largest) sum = 0;
  for (int index = 0; index < length; ++index) {
    const auto share = std::exp(in[0](index) - largest);
    total += share;
    sum += share * in[1](index);
  }
  out.set(sum / total);
}

// The two pixels beside a point along one axis. One outside the picture has no weight.
struct Neighbours {
  int index[2];
  float weight[2];
};

SACCADE_HOST_DEVICE inline Neighbours find_neighbours(GridSample sample, float point, int pixels) {
  const auto last = static_cast<float>(pixels - 1);
  const float span = sample.align_corners ? last : last + 1;
  const float edge = sample.align_corners ? 0 : -0.5F;
  float place = (point + 1) * span / 2;
  if (sample.padding == GridSample::Padding::reflection) {
    place = fabsf(place - 2 * span * floorf(place / (2 * span) + 0.5F));
  }
  // Clamping also makes a number of a NaN, so the conversion below is defined.
  const float margin = sample.padding == GridSample::Padding::zeros ? 1 : 0;
  place = fminf(fmaxf(place + edge, -margin), last + margin);
  const float before = sample.nearest ? rintf(place) : floorf(place);
  const float fraction = sample.nearest ? 0 : place - before;
  const auto index = static_cast<int>(before);
  return {{index, index + 1},
          {index >= 0 && index < pixels ? 1 - fraction : 0, index + 1 < pixels ? fraction : 0}};
}

template <typename Input, typename Output, typename Team>
SACCADE_HOST_DEVICE void run(GridSample sample, const Input* in, const Output& out, Team team) {
  // A lone thread uses each point's arithmetic for several channels.
  constexpr int at_once = Team::size == 1 ? 8 : 1;
  const int channels = in[0].size(0);
  for (int first = team.rank * at_once; first < channels; first += Team::size * at_once) {
    float sums[at_once] = {};
    for (int point = 0; point < in[1].size(1); ++point) {
      const Neighbours x = find_neighbours(sample, in[1](0, point), in[0].size(2));
      const Neighbours y = find_neighbours(sample, in[1](1, point), in[0].size(1));
      const float share = sample.weighted ? in[2](point) : 1;
      for (int corner = 0; corner < 4; ++corner) {
        const float weight = y.weight[corner / 2] * x.weight[corner % 2];
        for (int item = 0; item < at_once; ++item) {
          if (weight != 0 && first + item < channels) {
            sums[item] +=
                share * weight * in[0](first + item, y.index[corner / 2], x.index[corner % 2]);
          }
        }
      }
    }
    for (int item = 0; item < at_once; ++item) {
      if (first + item < channels) {
        out.set(sums[item], first + item);
      }
    }
  }
}

}  // namespace saccade
