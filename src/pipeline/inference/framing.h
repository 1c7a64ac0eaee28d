#pragma once

#include <optional>
#include <span>
#include <vector>

#include "compute/sampling.h"
#include "pipeline/options.h"

// What a source's `region` and `tiles` make of its frames.
namespace saccade::pipeline {

// Gives a request, which has its picture, the source's `region` and `tiles`.
void set_framing(InferenceRequest& request, const SourceOptions& options,
                 const engine::Engine& engine);

// The size of what a network with that input of its own sees of the picture, which decides the
// input that it gets. Nothing for a still picture and for one with tiles, which keep that one.
std::optional<model::InputSize> seen_size(const Picture& picture, const SourceOptions& options,
                                          const InputFormat& own);

// Each once.
std::vector<TileGrid> tiles_of(std::span<const SourceOptions> sources);

// Throws UsageError, which starts with the source's name if it has one, unless a picture and its
// tiles fit in one request to that engine.
void check_tiles(const SourceOptions& source, const engine::Engine& engine);

}  // namespace saccade::pipeline
