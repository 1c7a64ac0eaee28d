#pragma once

// To how many decimals records give each kind of number.
namespace saccade::tasks {

constexpr int score_decimals = 4;
constexpr int pixel_decimals = 1;
constexpr int speed_decimals = 2;

}  // namespace saccade::tasks
