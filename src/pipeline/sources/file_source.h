#pragma once

#include <atomic>

#include "pipeline/sources/destination.h"

namespace saccade::pipeline {

// What a thread that reads one file after another keeps.
struct FileThread {
  InFlightLimiter::Account& account;
  std::atomic<double>& progress;  // The share of its file that is read.
  DecodeCounts& decoded;
  Recorder* recorder;
};

// Reads it to its end on this thread, waiting whenever the window is full, and posts that end. If
// its server answers with a live stream, nothing is posted, and this gives the answer.
std::shared_ptr<video::HttpAnswer> read_file_source(const Destination& destination,
                                                    const FileThread& thread);

}  // namespace saccade::pipeline
