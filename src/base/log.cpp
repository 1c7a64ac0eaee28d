#include "base/log.h"

#include <fmt/chrono.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/ansicolor_sink.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <memory>
#include <mutex>
#include <nlohmann/json.hpp>

#include "base/secret_registry.h"
#include "base/shutdown.h"
#include "base/text.h"

namespace saccade::log {
namespace {

constexpr std::string_view erase_line = "\r\033[K";

struct Console {
  Console() { logger.set_pattern("%H:%M:%S %^%l%$: %v"); }

  // A reader that has stalled must not keep an interrupted run from closing its files.
  bool writable() {
    stalled = stalled || !wait_until_writable(STDERR_FILENO);
    return !stalled;
  }

  spdlog::logger logger{"saccade", std::make_shared<spdlog::sinks::ansicolor_stderr_sink_st>()};
  std::mutex mutex;
  std::string status_line;
  Format format = Format::text;
  bool stalled = false;
};

Console& console() {
  static Console instance;
  return instance;
}

spdlog::level::level_enum to_spdlog(Level level) {
  switch (level) {
    case Level::debug:
      return spdlog::level::debug;
    case Level::info:
      return spdlog::level::info;
    case Level::warning:
      return spdlog::level::warn;
    case Level::error:
      break;
  }
  return spdlog::level::err;
}

void print(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stderr);
}

std::string json_line(Level level, const std::string& message) {
  using namespace std::chrono;
  const auto now = floor<microseconds>(system_clock::now());
  const auto second = floor<seconds>(now);
  // Bytes that are not UTF-8, as in a file's name, become U+FFFD.
  const std::string quoted =
      nlohmann::json(message).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  const spdlog::string_view_t name = spdlog::level::to_string_view(to_spdlog(level));
  return fmt::format(R"({{"time":"{:%FT%T}.{:06}Z","level":"{}","message":{}}})",
                     fmt::gmtime(system_clock::to_time_t(second)), (now - second).count(), name,
                     quoted) +
         '\n';
}

// A status line that wrapped could not be erased.
void fit_to_terminal(std::string& line) {
  winsize size{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) {
    return;
  }
  int columns = 0;
  for (std::size_t index = 0; index < line.size(); ++index) {
    const bool starts_character = (line[index] & 0xC0) != 0x80;
    if (starts_character && ++columns == size.ws_col) {
      line.resize(index);
    }
  }
}

}  // namespace

void set_format(Format format) {
  if (format == Format::json) {
    set_status_line("");
  }
  Console& out = console();
  const std::lock_guard lock(out.mutex);
  out.format = format;
}

void set_level(Level level) {
  console().logger.set_level(to_spdlog(level));
}

bool enabled(Level level) {
  return console().logger.should_log(to_spdlog(level));
}

bool on_terminal() {
  static const bool terminal = isatty(STDERR_FILENO) != 0;
  return terminal;
}

void write(Level level, std::string_view message) {
  if (!enabled(level)) {
    return;
  }
  const std::string text = redact(message, Author::own);
  Console& out = console();
  const std::lock_guard lock(out.mutex);
  if (!out.writable()) {
    return;
  }
  if (out.format == Format::json) {
    print(json_line(level, text));
    return;
  }
  if (!out.status_line.empty()) {
    print(erase_line);
  }
  out.logger.log(to_spdlog(level), spdlog::string_view_t(printable(text)));
  print(out.status_line);
}

void set_status_line(std::string line) {
  if (!on_terminal()) {
    return;
  }
  line = printable(line);
  fit_to_terminal(line);
  Console& out = console();
  const std::lock_guard lock(out.mutex);
  if (out.format == Format::text && line != out.status_line && out.writable()) {
    out.status_line = std::move(line);
    print(std::string(erase_line) + out.status_line);
  }
}

}  // namespace saccade::log
