#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "server/api/source_store.h"
#include "service/saved_rules.h"

namespace saccade::server {

// The rules that were saved from the page or the API: stored first, and then run in place of their
// sources' own. Safe on any thread.
class RuleStore {
 public:
  // As Service::set_saved_rules().
  using Apply = std::function<void(const std::string&, const std::optional<service::SavedRules>&)>;
  // The rules that the config or the API gives a source, or nothing when there is no such source.
  using FindOwn = std::function<std::optional<Shared<result::RuleOptions>>(const std::string&)>;

  // A file that cannot be read is logged, and left alone.
  RuleStore(const std::filesystem::path& state_folder, int shard_index);

  // It waits for no change in progress.
  std::shared_ptr<const service::SavedRulesByName> snapshot() const;

  // These two throw HttpError, and then nothing has changed.
  void put(const std::string& name, std::string_view body, const Shared<result::RuleOptions>& own,
           const Apply& apply);
  void remove(const std::string& name, const Apply& apply);

  // For when sources may have changed. Saved rules end for good once their source's own are others
  // than those that they replaced. They stay in the file, marked, until that source's next save.
  void review(const FindOwn& find_own, const Apply& apply);
  void review(const std::string& name, const FindOwn& find_own, const Apply& apply);

 private:
  void load();
  void supersede_if_stale(const std::string& name, const FindOwn& find_own, const Apply& apply);
  void commit(const std::string& name, const std::optional<service::SavedRules>& saved,
              const Apply& apply);
  void publish(const std::string& name, const std::optional<service::SavedRules>& saved);

  SourceStore store_;
  std::mutex change_mutex_;
  std::string fault_;
  mutable std::mutex snapshot_mutex_;
  std::shared_ptr<const service::SavedRulesByName> saved_ =
      std::make_shared<const service::SavedRulesByName>();
};

}  // namespace saccade::server
