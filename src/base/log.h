#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>

// Logging to standard error. Only log.cpp includes spdlog, which is slow to compile.
namespace saccade::log {

enum class Level { debug, info, warning, error };

enum class Format { text, json };

void set_level(Level level);
void set_format(Format format);
bool enabled(Level level);

// Control characters in the message are escaped, so a file's name cannot forge a line.
void write(Level level, std::string_view message);

// Keeps one line, such as a progress bar, below the log. An empty line removes it. Does nothing
// unless standard error is a terminal.
void set_status_line(std::string line);
bool on_terminal();

template <typename... Args>
void debug(fmt::format_string<Args...> format, Args&&... args) {
  if (enabled(Level::debug)) {
    write(Level::debug, fmt::format(format, std::forward<Args>(args)...));
  }
}

template <typename... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::info, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void warning(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::warning, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void error(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::error, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace saccade::log
