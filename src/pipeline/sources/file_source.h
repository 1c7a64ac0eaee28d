#pragma once

#include <atomic>

#include "pipeline/sources/route.h"

namespace saccade::pipeline {

// What a thread that reads one file after another keeps.
struct FileThread {
  Window::Account& account;
  std::atomic<double>& progress;  // The share of its file that is read.
  DecodeCounts& decoded;
  Recorder* recorder;
};

// Reads it to its end on this thread, waiting whenever the window is full, and posts that end.
void read_file_source(const Route& route, const FileThread& thread);

}  // namespace saccade::pipeline
