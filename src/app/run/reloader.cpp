#include "app/run/reloader.h"

#include <condition_variable>
#include <csignal>
#include <exception>
#include <filesystem>
#include <mutex>
#include <utility>

#include "app/run/systemd.h"
#include "base/error.h"
#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "config/document.h"

namespace saccade::app {
namespace {

constexpr std::chrono::milliseconds tick(25);
constexpr int ticks_between_looks = 40;

std::atomic<bool> hung_up = false;

}  // namespace

void catch_hangups() {
  struct sigaction action{};
  action.sa_handler = [](int) { hung_up = true; };
  action.sa_flags = SA_RESTART;
  sigaction(SIGHUP, &action, nullptr);
}

std::optional<std::string> text_of_config(const std::optional<std::string>& path) {
  std::error_code absent;
  // Reading a pipe here would leave nothing for the loader.
  if (!path || !std::filesystem::is_regular_file(*path, absent)) {
    return std::nullopt;
  }
  try {
    return read_file(*path, config::file_size_limit);
  } catch (const Error&) {
    return std::nullopt;
  }
}

Reloader::Reloader(Options options)
    : options_(std::move(options)), thread_([this](const std::stop_token& stop) { work(stop); }) {}

bool Reloader::stop() {
  thread_.request_stop();
  return phase_.exchange(Phase::stopped) == Phase::reloading;
}

void Reloader::work(const std::stop_token& stop) {
  std::mutex unshared;
  std::unique_lock lock(unshared);
  std::condition_variable_any never;
  for (int ticks = 0; !stop.stop_requested(); ticks = (ticks + 1) % ticks_between_looks) {
    const bool due =
        hung_up.exchange(false) || (ticks == 0 && options_.watching() && file_has_changed());
    if (Phase idle = Phase::idle; due && phase_.compare_exchange_strong(idle, Phase::reloading)) {
      reload();
      Phase reloading = Phase::reloading;
      phase_.compare_exchange_strong(reloading, Phase::idle);
    }
    never.wait_for(lock, stop, tick, [&] { return stop.stop_requested(); });
  }
}

// A file that is being written may be valid halfway, so it must look the same twice.
bool Reloader::file_has_changed() {
  const std::optional<std::string> text = text_of_config(options_.path);
  return std::exchange(last_seen_, text) == text && text && text != options_.text;
}

void Reloader::reload() {
  notify_systemd_of_reload();
  options_.text = text_of_config(options_.path);
  try {
    if (options_.path && !options_.text && std::filesystem::exists(*options_.path)) {
      throw Error(fmt::format("{}: it cannot be read again", *options_.path));
    }
    options_.reload();
    log::info("reloaded {}", options_.path.value_or("the sources"));
  } catch (const std::exception& error) {
    for (const std::string& line : split_lines(error.what())) {
      log::write(log::Level::error, line);
    }
    log::error("the reload is refused, and the running config stays");
  }
  if (phase_ != Phase::stopped) {
    notify_systemd("READY=1");
  }
}

}  // namespace saccade::app
