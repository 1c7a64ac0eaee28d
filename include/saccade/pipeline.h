#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "saccade/export.h"
#include "saccade/results.h"

namespace saccade {

// A bad config, model or source. Any other failure is a plain std::runtime_error.
class SACCADE_EXPORT ConfigError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A config in the parts that the command line has. Each may be left out.
struct Settings {
  std::optional<std::string> file = {};
  std::optional<std::string> model = {};  // A name from the catalog, or an ONNX file.
  std::vector<std::string> sources = {};  // They replace the file's.
  // Keys and values as for `--set`. A key of `model`, `source_defaults` or `pipeline` needs no
  // section before it.
  std::vector<std::pair<std::string, std::string>> values = {};
};

// A checked config, with the keys that `saccade run` takes. All ways throw ConfigError.
class Configuration {
 public:
  SACCADE_EXPORT static Configuration from_file(const std::filesystem::path& path);

  // Its paths are relative to the working folder.
  SACCADE_EXPORT static Configuration from_yaml(const std::string& text);

  SACCADE_EXPORT static Configuration from_settings(const Settings& settings);

 private:
  friend class Classifier;
  friend class FrameReader;
  friend class Model;
  friend class Pipeline;
  struct Contents;

  explicit Configuration(std::shared_ptr<const Contents> contents);

  std::shared_ptr<const Contents> contents_;
};

// Any may be left empty. They run one at a time, on a thread of the pipeline's, in order for each
// source. While one is slow, files wait and cameras drop frames. One that throws stops the
// pipeline, and is the last to be called.
struct Callbacks {
  std::function<void(const AnalysedFrame&)> on_frame = {};
  std::function<void(const RuleEvent&)> on_event = {};
  std::function<void(const SourceUpdate&)> on_source = {};
};

// A model at work on sources. Safe on any thread. A callback may add sources, remove them and stop
// the pipeline, but not wait for it, finish it or destroy it.
class Pipeline {
 public:
  // Loads the model, and starts the config's sources. Callbacks may begin before this returns.
  SACCADE_EXPORT Pipeline(const Configuration& configuration, Callbacks callbacks);

  // As finish(), but throws nothing.
  SACCADE_EXPORT ~Pipeline();

  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;

  // A file, a folder or a URL, with the config's `source_defaults`. A name is free again once its
  // source has ended. Throws ConfigError, and then nothing has changed.
  SACCADE_EXPORT void add_source(const std::string& name, const std::string& url);

  // The same for one entry of `sources`, such as "{name: door, url: door.mp4, fps: 5}".
  SACCADE_EXPORT void add_source_yaml(const std::string& text);

  // False when there is no such source. Its last results and its end may still follow.
  SACCADE_EXPORT bool remove_source(const std::string& name);

  // Until every source has ended, or the pipeline has stopped, and the callbacks have had it all.
  // More sources can be added afterwards. Throws what a callback threw, or that the device failed.
  SACCADE_EXPORT void wait();

  // The same, and false if that time passes first.
  SACCADE_EXPORT bool wait_for(std::chrono::milliseconds timeout);

  // Ends every source, for good. Does not wait.
  SACCADE_EXPORT void stop();

  // Stops, waits, and closes the config's sinks. False if any source or sink has failed.
  SACCADE_EXPORT bool finish();

 private:
  class State;

  std::unique_ptr<State> state_;
};

}  // namespace saccade
