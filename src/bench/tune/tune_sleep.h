#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "pipeline/pipeline.h"

namespace saccade::bench::tune {

// What a camera that is asleep costs the decoders.
struct Keyframes {
  double rate = 0;      // Decoded in a second, with nothing else to do.
  double interval = 0;  // Seconds between those of one source.
};

// Of the sources that have `sleep`, with `readers` open at once. Nothing when none has it, or when
// they have only one keyframe each. Throws Error.
std::optional<Keyframes> measure_keyframes(std::span<const pipeline::SourceOptions> sources,
                                           const pipeline::ReaderFactory& open_reader,
                                           std::size_t readers, double seconds);

}  // namespace saccade::bench::tune
