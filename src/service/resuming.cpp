#include "service/resuming.h"

#include <map>
#include <vector>

#include "base/log.h"
#include "base/threads/shutdown.h"
#include "pipeline/sources/recording.h"
#include "service/result_settings.h"
#include "sink/resume/progress_file.h"
#include "sink/resume/resume.h"

namespace saccade::service {
namespace {

namespace fs = std::filesystem;
using pipeline::SourceOptions;

sink::Settings settings_of(const config::Config& config, const SourceOptions& source,
                           const Engines* engines, LoadedModels loaded) {
  if (engines != nullptr && engines->assignments->contains(source.model)) {
    const std::size_t network = engines->assignments->at(source.model).detector;
    loaded.default_confidence = engines->networks[network]->default_confidence;
  }
  return result_settings(config, source, loaded);
}

bool gives_a_frame(const SourceOptions& source, const pipeline::Resources& resources) {
  // What is read from a pipe is gone.
  if (std::error_code absent; fs::is_other(source.url, absent)) {
    return true;
  }
  try {
    video::ReaderOptions options = pipeline::reader_options_of(source);
    options.interrupted = shutting_down;
    return resources.open_reader(options)->next().has_value();
  } catch (const std::exception&) {
    // The source's own run gives the cause.
    return false;
  }
}

}  // namespace

std::shared_ptr<sink::Origins> find_origins(const config::Config& config, const Engines* engines,
                                            const sink::RunInfo& run,
                                            const std::string& appearance_hash) {
  const LoadedModels loaded{.classifier_hashes = run.classifiers,
                            .appearance_hash = appearance_hash};
  auto origins = std::make_shared<sink::Origins>();
  origins->settings = settings_of(config, config.source_defaults, engines, loaded);
  const SourceOptions* before = nullptr;
  std::shared_ptr<const sink::Settings> settings;
  for (const SourceOptions& source : config.sources) {
    if (before == nullptr || !share_result_settings(source, *before)) {
      settings =
          std::make_shared<const sink::Settings>(settings_of(config, source, engines, loaded));
      before = &source;
    }
    sink::Origin& origin = origins->sources[source.name];
    origin.settings = settings;
    std::error_code not_plain;
    if (const std::uintmax_t size = fs::file_size(source.url, not_plain); !not_plain) {
      origin.path = fs::canonical(source.url, not_plain);
      origin.size = size;
    }
  }
  return origins;
}

std::set<std::string> resume(const config::Config& config, const Engines& engines,
                             const sink::SinkContext& context, SinkSet& sinks,
                             sink::Outputs& outputs) {
  std::map<std::string_view, const SourceOptions*> sources;
  for (const SourceOptions& source : config.sources) {
    sources.emplace(source.name, &source);
  }
  sink::Resumption resumption(
      config.sinks, context.run, *context.origins,
      [&](const std::string& name) { return engines.model_of(*sources.at(name)).get(); });
  std::vector<sink::SinkOptions> remote = config.sinks;
  std::erase_if(remote, [](const sink::SinkOptions& options) { return !options.is_remote(); });
  sinks.open(outputs, remote, context);
  context.origins->kept = resumption.remove_unfinished([&](const std::string& name) {
    return gives_a_frame(*sources.at(name), engines.devices.front());
  });
  for (const sink::SinkOptions& options : config.sinks) {
    if (!options.path.empty()) {
      sink::mark_as_resumed(options.path, context.run.id);
    }
  }
  log::info("resuming: {} sources are already done", resumption.finished().size());
  return resumption.finished();
}

void check_resume(const config::Config& config) {
  sink::RunInfo run{.has_speeds = config::has_ground(config)};
  for (const model::ClassifierOptions& classifier : config.classifiers) {
    run.classifiers.emplace_back(classifier.name, "");
  }
  const sink::Resumption resumption(config.sinks, run, *find_origins(config, nullptr, run, ""));
}

}  // namespace saccade::service
