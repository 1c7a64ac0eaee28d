#include "engine/passes.h"

namespace saccade::engine {
namespace {

// Each choice is captured whole, so these keep them few and short.
constexpr std::size_t most_passes = 3;
constexpr float least_gain = 0.05F;

struct Choice {
  Passes passes;
  int frames = 0;
  float time = 0;
};

// Fewer passes come first, and within a choice the larger sizes do.
std::vector<Choice> list_choices(std::span<const int> sizes, std::span<const float> times) {
  std::vector<Choice> choices(1);
  for (std::size_t next = 0; next < choices.size(); ++next) {
    const Choice start = choices[next];
    const int largest =
        start.passes.empty() ? static_cast<int>(sizes.size()) - 1 : start.passes.back();
    for (int size = 0; size <= largest && start.passes.size() < most_passes; ++size) {
      if (start.frames + sizes[size] <= sizes.back()) {
        choices.push_back({start.passes, start.frames + sizes[size], start.time + times[size]});
        choices.back().passes.push_back(size);
      }
    }
  }
  return choices;
}

}  // namespace

std::vector<Passes> choose_passes(std::span<const int> sizes, std::span<const float> times) {
  const std::vector<Choice> choices = list_choices(sizes, times);
  std::vector<Passes> chosen;
  for (int frames = 0; frames <= sizes.back(); ++frames) {
    const Choice* best = nullptr;
    for (const Choice& choice : choices) {
      if (choice.frames >= frames &&
          (best == nullptr || choice.time < best->time * (1 - least_gain))) {
        best = &choice;
      }
    }
    chosen.push_back(best->passes);
  }
  return chosen;
}

}  // namespace saccade::engine
