#include "server/api/rule_store.h"

#include <fmt/core.h>

#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "server/api/json_tree.h"
#include "server/api/rules_json.h"
#include "server/http/http.h"

namespace saccade::server {
namespace {

using config::Node;
using service::SavedRules;

Node entry_of(const std::string& name, const SavedRules& saved) {
  const nlohmann::ordered_json entry{
      {"name", name}, {"rules", rules_json(saved.rules)}, {"replaced", rules_json(saved.replaced)}};
  return parse_json(entry.dump(), "the rules", {.values = source_store_limit});
}

result::RuleOptions rules_in(const Node& entry, std::string_view key) {
  const Node* rules = find_member(entry, key);
  if (rules == nullptr) {
    entry.place.refuse("", fmt::format("damaged: an entry has no `{}`", key));
  }
  return read_rules(*rules);
}

// A body replaces all of the shapes. The rest says how the camera stands and when it watches.
result::RuleOptions rules_of_body(std::string_view body, result::RuleOptions own) {
  Node map = parse_json(trim(body).empty() ? "null" : body, "body");
  if (map.kind != Node::Kind::map) {
    map.place.refuse("", R"(expected a JSON object, such as {"zones": [], "lines": []})");
  }
  erase_member(map, "origin");
  own.zones.clear();
  own.lines.clear();
  own.ignore.clear();
  return read_rules(map, std::move(own));
}

}  // namespace

RuleStore::RuleStore(const std::filesystem::path& state_folder, int shard_index)
    : store_(state_folder, shard_index, "rules") {
  load();
}

std::shared_ptr<const service::SavedRulesByName> RuleStore::snapshot() const {
  const std::lock_guard lock(snapshot_mutex_);
  return saved_;
}

void RuleStore::put(const std::string& name, std::string_view body,
                    const Shared<result::RuleOptions>& own, const Apply& apply) {
  const std::lock_guard lock(change_mutex_);
  try {
    commit(name, SavedRules{rules_of_body(body, own), own}, apply);
  } catch (const UsageError& error) {
    throw HttpError(400, error.what());
  }
  log::info("{}: its rules are saved through the API", name);
}

void RuleStore::remove(const std::string& name, const Apply& apply) {
  const std::lock_guard lock(change_mutex_);
  if (snapshot()->contains(name)) {
    commit(name, std::nullopt, apply);
    log::info("{}: its saved rules are removed through the API", name);
  }
}

void RuleStore::review(const FindOwn& find_own, const Apply& apply) {
  const std::lock_guard lock(change_mutex_);
  if (!fault_.empty()) {
    load();
  }
  for (const auto before = snapshot(); const auto& [name, saved] : *before) {
    try {
      apply(name, saved);
    } catch (const UsageError& error) {
      log::error("{}", error.what());
    }
    supersede_if_stale(name, find_own, apply);
  }
}

void RuleStore::review(const std::string& name, const FindOwn& find_own, const Apply& apply) {
  const std::lock_guard lock(change_mutex_);
  supersede_if_stale(name, find_own, apply);
}

void RuleStore::load() {
  try {
    auto all = std::make_shared<service::SavedRulesByName>();
    for (const Node& entry : store_.read()) {
      if (find_member(entry, "superseded") == nullptr) {
        (*all)[member_text(entry, "name")] = {rules_in(entry, "rules"),
                                              rules_in(entry, "replaced")};
      }
    }
    fault_.clear();
    const std::lock_guard lock(snapshot_mutex_);
    saved_ = std::move(all);
  } catch (const Error& error) {
    const std::string fault = fmt::format(
        "{}. No saved rules can run or change until that file is mended or removed, and the config "
        "is reloaded",
        error.what());
    if (std::exchange(fault_, fault) != fault) {
      log::error("{}", fault);
    }
  }
}

void RuleStore::supersede_if_stale(const std::string& name, const FindOwn& find_own,
                                   const Apply& apply) {
  const auto all = snapshot();
  const auto saved = all->find(name);
  const auto own = saved == all->end() ? std::nullopt : find_own(name);
  if (!own || saved->second.replaces(*own)) {
    return;
  }
  log::warning("{}: its own rules have changed, so they run. Those that were saved stay in {}",
               name, store_.path().string());
  publish(name, std::nullopt);
  try {
    apply(name, std::nullopt);
    store_.update(name, [](std::optional<Node>& stored) {
      if (stored) {
        set_member(*stored, "superseded", parse_json("true", ""));
      }
    });
  } catch (const Error& error) {
    log::error("{}", error.what());
  }
}

void RuleStore::commit(const std::string& name, const std::optional<SavedRules>& saved,
                       const Apply& apply) {
  if (!fault_.empty()) {
    throw HttpError(503, fault_);
  }
  std::optional<Node> other = saved ? std::optional(entry_of(name, *saved)) : std::nullopt;
  const auto swap_stored = [&] {
    try {
      store_.update(name, [&](std::optional<Node>& stored) { std::swap(stored, other); });
    } catch (const Error& error) {
      log::error("{}", error.what());
      throw HttpError(503, error.what());
    }
  };
  swap_stored();
  try {
    apply(name, saved);
  } catch (...) {
    swap_stored();
    throw;
  }
  publish(name, saved);
}

void RuleStore::publish(const std::string& name, const std::optional<SavedRules>& saved) {
  auto all = std::make_shared<service::SavedRulesByName>(*snapshot());
  if (saved) {
    (*all)[name] = *saved;
  } else {
    all->erase(name);
  }
  const std::lock_guard lock(snapshot_mutex_);
  saved_ = std::move(all);
}

}  // namespace saccade::server
