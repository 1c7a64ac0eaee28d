#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "base/named_list.h"
#include "config/config.h"
#include "server/api/source_store.h"
#include "service/wanted_sources.h"

namespace saccade::server {

struct AddedSource {
  std::string name;
  config::Node settings;                           // As given, so with its credentials.
  std::optional<pipeline::SourceOptions> options;  // Nothing while it may not run.
  std::string refusal;                             // Why not.
  WallTime since;
};

// Throws HttpError.
void refuse_if_read_only(const config::HttpOptions& options);

// The sources that the API has added: stored first, and then run. Safe on any thread.
class AddedSources {
 public:
  // Runs these and no others, or throws UsageError and changes nothing.
  using ApplyAll = std::function<void(std::vector<pipeline::SourceOptions>)>;
  // Likewise for a change of one.
  using Apply = std::function<void(service::SourceChange)>;
  using Entry = std::shared_ptr<const AddedSource>;
  using Names = std::unordered_set<std::string>;

  struct Snapshot {
    std::vector<Entry> entries;
    std::shared_ptr<const Names> configured;  // These win.
  };

  // A store that cannot be read is logged, and left alone.
  explicit AddedSources(SourceStore store);

  // These two wait for no change in progress. The second has that source alone, if it is there.
  Snapshot snapshot() const;
  Snapshot snapshot(const std::string& name) const;

  // The rules that the config or the API gives the source. Nothing unless it runs. It may wait for
  // a change in progress.
  std::optional<Shared<result::RuleOptions>> own_rules(const std::string& name);

  // Judges every source anew, and runs those that may run. It comes before any change.
  void configure(std::shared_ptr<const config::Config> config, const ApplyAll& apply);

  // Each throws HttpError, and then nothing has changed. `add` gives the name, and `put` whether
  // the source is new.
  std::string add(std::string_view body, const Apply& apply);
  bool put(const std::string& name, std::string_view body, const Apply& apply);
  void patch(const std::string& name, std::string_view body, const Apply& apply);
  void remove(const std::string& name, const Apply& apply);

 private:
  void load();
  Entry judge(const AddedSource& stored, const Names& configured, std::size_t running) const;
  void run_those_accepted(Snapshot& next, const ApplyAll& apply) const;
  Entry find(const std::string& name) const;
  Entry changeable(const std::string& name) const;
  Entry existing(const std::string& name) const;
  Entry accept(config::Node settings) const;
  void commit(const std::string& name, const Entry& entry, bool must_be_new, const Apply& apply);
  void publish(Snapshot next);

  SourceStore store_;
  std::mutex change_mutex_;
  std::shared_ptr<const config::Config> config_;
  std::string store_fault_;
  mutable std::mutex snapshot_mutex_;
  // These are changed under both mutexes, so either is enough to read them.
  NamedList<Entry> entries_;
  std::size_t running_ = 0;  // The entries that have options.
  std::shared_ptr<const Names> configured_ = std::make_shared<const Names>();
};

}  // namespace saccade::server
