#pragma once

#include <cstdint>
#include <string>

// How the log's text gets to standard error. Safe on any thread.
namespace saccade::log {

// From now on a thread of the log's own does the writing, and no caller waits for the reader. When
// the queue is full, its oldest lines are dropped and counted. exit() calls drain().
void start_queue();

// Gives the queued lines a moment to be written, which a stalled reader cannot prolong. Call it
// before std::_Exit().
void drain();

std::int64_t dropped_lines();

// Whole lines, as they are. They go above the status line.
void print(const std::string& lines);

// For log.cpp, which formats what it gives to the first and makes the lines for the second.
void show_status_line(std::string line);
std::string dropped_notice(std::int64_t count);

}  // namespace saccade::log
