#include "bench/tune/tune_sleep.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "bench/feed.h"
#include "bench/tune/tune_rate.h"
#include "video/sleep/keyframe_decoders.h"

namespace saccade::bench::tune {

std::optional<Keyframes> measure_keyframes(std::span<const pipeline::SourceOptions> sources,
                                           const pipeline::ReaderFactory& open_reader,
                                           std::size_t readers, double seconds) {
  readers = std::min<std::size_t>(readers, video::KeyframeDecoders::most_at_once);
  std::vector<video::ReaderOptions> sleepers;
  double intervals = 0;
  for (const pipeline::SourceOptions& source : sources) {
    if (!source.camera.sleeps() || sleepers.size() == readers) {
      continue;
    }
    const video::ReaderOptions options{
        .name = source.name, .url = source.url, .camera = {.keyframes_only = true}};
    const std::unique_ptr<video::Reader> reader = open_reader(options);
    const std::optional<Frame> first = reader->next();
    if (const std::optional<Frame> second = reader->next(); first && second) {
      intervals += second->pts - first->pts;
      sleepers.push_back(options);
    }
  }
  if (sleepers.empty()) {
    return std::nullopt;
  }
  std::vector<std::unique_ptr<EndlessReader>> loops(readers);
  for (std::size_t index = 0; index < readers; ++index) {
    loops[index] = std::make_unique<EndlessReader>(open_reader, sleepers[index % sleepers.size()]);
  }
  return Keyframes{calls_per_second(readers, seconds, [&](std::size_t one) { loops[one]->next(); }),
                   intervals / static_cast<double>(sleepers.size())};
}

}  // namespace saccade::bench::tune
