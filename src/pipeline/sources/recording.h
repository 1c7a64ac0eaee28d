#pragma once

#include <optional>
#include <string>

#include "pipeline/options.h"

// What a source's `start`, `end` and `recorded_at` mean for each kind of source.
namespace saccade::pipeline {

// By its name, before it is opened.
bool is_still_picture(const SourceOptions& source);

// Why those keys cannot hold for this source, starting with the key.
std::optional<std::string> recording_problem(const SourceOptions& source);

// For a source that is named as a recording is, and has proved to be live.
SourceOptions as_camera(SourceOptions source);

// Without `interrupted` and `packets`.
video::ReaderOptions reader_options_of(const SourceOptions& source);

// When a recording's first frame was filmed, if that is known.
std::optional<WallTime> recorded_at(const SourceOptions& source, const video::Reader& reader);

WallTime time_of_frame(WallTime recorded_at, double pts);

}  // namespace saccade::pipeline
