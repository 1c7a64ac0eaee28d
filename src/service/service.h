#pragma once

#include <atomic>
#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/timing/recorder.h"
#include "config/config.h"
#include "gpu/pool.h"
#include "pipeline/pipeline.h"
#include "pipeline/sizing/bottleneck.h"
#include "pipeline/sizing/resources.h"
#include "pipeline/sources/source_status.h"
#include "service/classifiers.h"
#include "service/engines.h"
#include "service/monitor.h"
#include "service/saved_rules.h"
#include "service/sink_set.h"
#include "service/source_checks.h"
#include "service/wanted_sources.h"
#include "sink/records/records.h"
#include "sink/remote/stranded_spools.h"

namespace saccade::service {

struct ServiceOptions {
  config::Config config;  // With its folders expanded: see expand().
  std::filesystem::path state_folder;
  std::vector<std::shared_ptr<sink::Sink>> sinks;  // Beside the config's.
  std::shared_ptr<Recorder> recorder;              // Null makes one that keeps totals only.
  // It goes on when no source is left, until stop(). Removing an added source sets this too, as
  // does a reload that changes the cameras.
  bool keep_running = false;
  bool expects_cameras = false;  // Though the config may have none.
  bool resume = false;
  // Called once the model is ready, before any output is opened. It may add some of its own.
  std::function<void(const pipeline::Resources&, sink::Outputs&)> before_outputs;
  SavedRulesByName saved_rules;
};

struct DeviceStatus {
  std::string name;  // Such as "cpu" or "cuda:0 (NVIDIA L4)".
  std::size_t total_memory = 0;
  std::size_t free_memory = 0;
  gpu::PoolUsage host_pool;
  gpu::PoolUsage device_pool;
};

struct Status {
  sink::RunInfo run;  // With the model that runs now.
  std::vector<std::shared_ptr<const result::ModelInfo>>
      models;  // One for each network, the run's first.
  pipeline::Statistics statistics;
  StageTotals stages;
  std::vector<DeviceStatus> devices;
  std::vector<sink::SinkStatus> sinks;
  std::optional<pipeline::Verdict> verdict;  // Lately. Nothing before any frame is analysed.
  std::int64_t reloads = 0;
};

// A config at work: its models, sources and sinks. Safe on any thread.
class Service {
 public:
  // Loads the model and starts the sources. Throws UsageError, or Error when no output opens.
  explicit Service(ServiceOptions options);
  ~Service();

  std::shared_ptr<const config::Config> config() const;

  // Restarts only what differs. A new model is compiled first, which takes seconds and holds up no
  // other call. When it throws, nothing has changed.
  void reload(config::Config config);

  // The sources beside the config's, which win where both have a name. Restarts only what differs,
  // and waits only for a new model to be compiled. When it throws UsageError, nothing has changed.
  void set_added_sources(const std::vector<pipeline::SourceOptions>& sources);

  // The same for a few of them, at a cost that does not depend on how many others there are. One
  // that goes and comes in the same change starts afresh.
  void change_added_sources(SourceChange change);

  // With nothing, the source's own rules return. It restarts nothing. When it throws UsageError,
  // nothing has changed. Rules that a later model cannot serve are logged and passed over.
  void set_saved_rules(const std::string& name, const std::optional<SavedRules>& saved);

  // As those of the options, from now on.
  void add_sinks(const std::vector<std::shared_ptr<sink::Sink>>& sinks);

  // Every camera, the files that are open, and the nearest 1,000 each that have ended or wait.
  // With a name, that source alone. These two are quick, and wait for no source, sink or reload.
  std::vector<pipeline::SourceStatus> sources(const std::optional<std::string>& name = {}) const;
  Status status() const;

  // It looks at the disk, and waits for that only a moment.
  std::vector<sink::StrandedSpool> stranded_spools() const;

  // Why the process should be restarted: the device has failed, or a lane or a daemon's
  // delivery hangs.
  std::optional<std::string> fatal_fault() const;

  // Whether it has ended within that time.
  bool wait_for(std::chrono::milliseconds timeout);

  // Batches in flight are finished and written, and open sources end as `stopped`.
  void stop();

  // After the end: closes the sinks. Gives whether every source and sink did its work.
  bool finish();

  // The first device's.
  std::shared_ptr<const pipeline::Resources> resources() const;

 private:
  using Sources = std::vector<pipeline::SourceOptions>;

  std::shared_ptr<const Engines> engines() const;
  void refuse_if_finished() const;
  std::shared_ptr<const Engines> load(EngineRequest request) const;
  Sources merge(const config::Config& config, const Sources& added) const;
  Sources with_saved_rules(Sources sources, const config::Config& config,
                           const std::shared_ptr<const Engines>& engines) const;

  std::shared_ptr<const Engines> load_for(const Sources& sources) const;
  void renew(const Engines& engines, ReloadScope scope, const Sources& sources);
  void publish(std::shared_ptr<const config::Config> config,
               std::shared_ptr<const Engines> engines);

  // Gets the outputs ready for the sources that come, and moves to the engines while `change` tells
  // the pipeline of the sources. That gives whether any has changed.
  void switch_sources(std::shared_ptr<const Engines> engines, const Sources& coming,
                      std::size_t added_count, const std::function<bool()>& change);

  void open_outputs(const ServiceOptions& options, const Sources& sources);
  void change_sinks(const config::Config& after, const Sources& sources,
                    const result::ModelInfo& model, const Classifiers& classifiers);

  // The sinks of a run of files make their sources wait, which a camera cannot.
  void prepare_for(const Sources& sources, std::span<const sink::SinkOptions> sinks);

  std::atomic<bool> daemon_;
  const std::filesystem::path state_folder_;
  const std::shared_ptr<Recorder> recorder_;
  std::set<std::string> finished_;  // By the run that this one resumes.
  std::shared_ptr<sink::Origins> origins_;

  std::mutex reload_mutex_;  // Held for a whole reload, which may compile a model.
  std::mutex change_mutex_;  // Held while sources or sinks change.
  Classifiers classifiers_;  // Changed under both.
  WantedSources wanted_;
  SavedRulesByName saved_rules_;
  bool sources_changed_ = false;
  bool has_finished_ = false;

  mutable std::mutex mutex_;  // Held only for a moment.
  std::shared_ptr<const config::Config> config_;
  std::shared_ptr<const Engines> engines_;
  sink::RunInfo run_;
  std::int64_t reloads_ = 0;

  mutable sink::StrandedSpoolWatch stranded_;
  SinkSet sinks_;
  sink::Outputs outputs_;
  std::optional<pipeline::Pipeline> pipeline_;
  std::optional<Monitor> monitor_;
  std::optional<Repeater> showing_cameras_;
};

}  // namespace saccade::service
