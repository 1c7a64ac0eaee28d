#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <string>
#include <thread>

namespace saccade::app {

// Makes SIGHUP a request to reload. One that comes before there is a Reloader waits for it.
void catch_hangups();

// A config file's text, or nothing when there is none to read.
std::optional<std::string> text_of_config(const std::optional<std::string>& path);

// Reloads at SIGHUP, or when a watched file changes, on a thread of its own.
class Reloader {
 public:
  struct Options {
    std::optional<std::string> path;
    std::optional<std::string> text;  // What the file held before it was first loaded.
    std::function<bool()> watching;
    std::function<void()> reload;  // What it throws is logged.
  };

  explicit Reloader(Options options);

  // Starts no more. Returns whether one is under way, which the destructor would wait for.
  bool stop();

 private:
  enum class Phase { idle, reloading, stopped };

  void work(const std::stop_token& stop);
  bool file_has_changed();
  void reload();

  Options options_;
  std::optional<std::string> last_seen_;
  std::atomic<Phase> phase_ = Phase::idle;
  std::jthread thread_;
};

}  // namespace saccade::app
