#include "app/inputs.h"

#include <fmt/core.h>

#include <utility>

#include "base/error.h"
#include "base/secrets/secrets.h"
#include "pipeline/output_name.h"
#include "server/api/rule_store.h"
#include "video/file/playlist.h"

namespace saccade::app {
namespace {

void guard_source(sink::OverwriteGuard& guard, const std::string& path) {
  guard.add_input(path, "the source");
  // A folder may hold a million pictures, too many to look into before the run starts.
  if (!pipeline::has_media_extension(path)) {
    for (const std::filesystem::path& file : video::files_named_by(path)) {
      guard.add_input(file, fmt::format("a part of the playlist {},", path));
    }
  }
}

}  // namespace

void require_sources(const config::Config& config) {
  if (config.sources.empty()) {
    throw UsageError(
        "there is no source: name a video, a folder or a camera, or use --sources-from or a "
        "config's "
        "`sources`");
  }
}

std::vector<pipeline::SourceOptions> list_sources(const config::Config& config) {
  require_sources(config);
  return pipeline::expand_sources(config.sources);
}

std::vector<std::string> apply_saved_rules(const config::Flags& flags, config::Config& config) {
  const auto saved =
      server::RuleStore(config::find_state_folder(config, flags), config.shard.index).snapshot();
  std::vector<std::string> names;
  for (pipeline::SourceOptions& source : config.sources) {
    if (service::apply_saved_rules(*saved, config.privacy, source)) {
      names.push_back(source.name);
    }
  }
  return names;
}

void guard_inputs(sink::OverwriteGuard& guard, const config::Flags& flags,
                  const config::Config& config, std::span<const pipeline::SourceOptions> sources) {
  guard.add_input(flags.config.value_or(""), "the config");
  guard.add_input(flags.sources_from == "-" ? "/dev/stdin" : flags.sources_from.value_or(""),
                  "the list of sources");
  guard.add_input(config.model.path, "the model");
  guard.add_input(config.model.labels, "the labels");
  guard.add_input(config.tracker.appearance, "the tracker's embedder");
  for (const model::ClassifierOptions& classifier : config.classifiers) {
    guard.add_input(classifier.path, "the classifier");
    guard.add_input(classifier.labels, "the labels");
  }
  const pipeline::SourceModel none;
  const pipeline::SourceModel* guarded = &none;
  for (const pipeline::SourceOptions& source : sources) {
    if (source.model != *std::exchange(guarded, &*source.model)) {
      guard.add_input(source.model->path, "the model");
      guard.add_input(source.model->labels, "the labels");
    }
    if (!is_url(source.url)) {
      guard_source(guard, source.url);
    }
  }
}

void guard_text_output(sink::OverwriteGuard& guard, const std::filesystem::path& path,
                       sink::OutputKind kind, const std::string& role) {
  guard.add_output(path, role);
  std::error_code absent;
  for (const std::filesystem::path& name : {path, std::filesystem::canonical(path, absent)}) {
    pipeline::check_output_name(name, kind, role);
  }
}

}  // namespace saccade::app
