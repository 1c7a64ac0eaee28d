#include "base/log.h"

#include <fmt/chrono.h>
#include <spdlog/details/os.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <nlohmann/json.hpp>

#include "base/log_output.h"
#include "base/secrets/secret_registry.h"
#include "base/text.h"

namespace saccade::log {
namespace {

struct Look {
  std::string_view name;
  std::string_view colour;
};

std::atomic<Level> least_level = Level::info;
std::atomic<Format> line_format = Format::text;

Look look_of(Level level) {
  constexpr std::array looks{Look{"debug", "\033[36m"}, Look{"info", "\033[32m"},
                             Look{"warning", "\033[33m\033[1m"}, Look{"error", "\033[31m\033[1m"}};
  return looks.at(static_cast<std::size_t>(level));
}

std::string text_line(Level level, const std::string& message) {
  static const bool coloured = on_terminal() && spdlog::details::os::is_color_terminal();
  const Look look = look_of(level);
  return fmt::format("{:%T} {}{}{}: {}\n", spdlog::details::os::localtime(),
                     coloured ? look.colour : "", look.name, coloured ? "\033[m" : "",
                     printable(message));
}

std::string json_line(Level level, const std::string& message) {
  using namespace std::chrono;
  const auto now = floor<microseconds>(system_clock::now());
  const auto second = floor<seconds>(now);
  // Bytes that are not UTF-8, as in a file's name, become U+FFFD.
  const std::string quoted =
      nlohmann::json(message).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  const std::string_view name = look_of(level).name;
  return fmt::format(R"({{"time":"{:%FT%T}.{:06}Z","level":"{}","message":{}}})",
                     fmt::gmtime(system_clock::to_time_t(second)), (now - second).count(), name,
                     quoted) +
         '\n';
}

std::string line_of(Level level, const std::string& message) {
  return line_format == Format::json ? json_line(level, message) : text_line(level, message);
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
  line_format = format;
}

void set_level(Level level) {
  least_level = level;
}

bool enabled(Level level) {
  return level >= least_level;
}

bool on_terminal() {
  static const bool terminal = isatty(STDERR_FILENO) != 0;
  return terminal;
}

void write(Level level, std::string_view message) {
  if (enabled(level)) {
    print(line_of(level, redact(message, Author::own)));
  }
}

std::string dropped_notice(std::int64_t count) {
  return line_of(Level::warning,
                 fmt::format("the log's reader did not keep up; lines dropped here: {}", count));
}

void set_status_line(std::string line) {
  if (on_terminal() && (line_format == Format::text || line.empty())) {
    line = printable(line);
    fit_to_terminal(line);
    show_status_line(std::move(line));
  }
}

}  // namespace saccade::log
