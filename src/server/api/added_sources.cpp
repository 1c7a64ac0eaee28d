#include "server/api/added_sources.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "server/api/json_tree.h"
#include "server/api/source_body.h"
#include "server/http/http.h"

namespace saccade::server {
namespace {

using config::Node;
using Entry = AddedSources::Entry;
using Entries = std::vector<Entry>;

constexpr std::string_view shadowed = "the config has a source of this name, which runs instead";

std::vector<pipeline::SourceOptions> running(const Entries& entries) {
  std::vector<pipeline::SourceOptions> sources;
  for (const Entry& entry : entries) {
    if (entry->options) {
      sources.push_back(*entry->options);
    }
  }
  return sources;
}

bool runs(const Entry& entry) {
  return entry && entry->options;
}

Entry refused(const AddedSource& source, std::string_view cause) {
  if (cause.starts_with("body: ")) {
    cause.remove_prefix(6);
  }
  return std::make_shared<const AddedSource>(AddedSource{
      source.name, source.settings, std::nullopt, std::string(cause), WallTime::clock::now()});
}

// What is wrong with a body is the client's fault.
template <typename Action>
auto as_request(Action action) {
  try {
    return action();
  } catch (const UsageError& error) {
    throw HttpError(400, error.what());
  }
}

Node named_settings(const std::string& name, std::string_view body) {
  Node settings = as_request([&] { return parse_settings(body); });
  const Node* given = find_member(settings, "name");
  if (given != nullptr && given->kind != Node::Kind::null && public_name(given->text) != name) {
    throw HttpError(400,
                    "body: name: it differs from the name in the URL; to rename a source, "
                    "delete it and add it again");
  }
  set_member(settings, "name", name);
  return settings;
}

[[noreturn]] void refuse_taken(const std::string& name) {
  throw HttpError(409, fmt::format("there is already a source named {}; change it with PUT or "
                                   "PATCH, or give another name",
                                   name));
}

}  // namespace

void refuse_if_read_only(const config::HttpOptions& options) {
  if (options.max_sources == 0) {
    throw HttpError(403, "the API changes nothing here, as http.max_sources is 0");
  }
}

AddedSources::AddedSources(SourceStore store) : store_(std::move(store)) {
  load();
}

AddedSources::Snapshot AddedSources::snapshot() const {
  const std::lock_guard lock(snapshot_mutex_);
  return {{entries_.begin(), entries_.end()}, configured_};
}

AddedSources::Snapshot AddedSources::snapshot(const std::string& name) const {
  const std::lock_guard lock(snapshot_mutex_);
  const Entry entry = find(name);
  return {entry ? Entries{entry} : Entries{}, configured_};
}

std::optional<Shared<result::RuleOptions>> AddedSources::own_rules(const std::string& name) {
  const std::lock_guard lock(change_mutex_);
  if (configured_->contains(name)) {
    return std::ranges::find(config_->sources, name, &pipeline::SourceOptions::name)->rules;
  }
  const Entry entry = find(name);
  return entry && entry->options ? std::optional(entry->options->rules) : std::nullopt;
}

void AddedSources::configure(std::shared_ptr<const config::Config> config, const ApplyAll& apply) {
  const std::lock_guard lock(change_mutex_);
  config_ = std::move(config);
  if (!store_fault_.empty()) {
    load();
  }
  auto names = std::make_shared<Names>();
  for (const pipeline::SourceOptions& source : config_->sources) {
    names->insert(source.name);
  }
  Snapshot next{.configured = std::move(names)};
  std::size_t running = 0;
  for (const Entry& entry : entries_) {
    running += runs(next.entries.emplace_back(judge(*entry, *next.configured, running))) ? 1 : 0;
  }
  run_those_accepted(next, apply);
  for (const Entry& entry : next.entries) {
    const AddedSource& source = *entry;
    if (!source.options && source.refusal != find(source.name)->refusal) {
      log::warning("{}: this source from the API is kept, but not started: {}",
                   public_name(source.name), source.refusal);
    }
  }
  publish(std::move(next));
}

std::string AddedSources::add(std::string_view body, const Apply& apply) {
  const std::lock_guard lock(change_mutex_);
  const Entry entry = accept(as_request([&] { return parse_settings(body); }));
  if (changeable(entry->name)) {
    refuse_taken(entry->name);
  }
  commit(entry->name, entry, true, apply);
  return entry->name;
}

bool AddedSources::put(const std::string& name, std::string_view body, const Apply& apply) {
  const std::lock_guard lock(change_mutex_);
  const Entry old = changeable(name);
  const Node given = named_settings(name, body);
  commit(name, accept(old ? replaced_settings(old->settings, given) : given), false, apply);
  return !old;
}

void AddedSources::patch(const std::string& name, std::string_view body, const Apply& apply) {
  const std::lock_guard lock(change_mutex_);
  const Entry old = existing(name);
  commit(name, accept(patched_settings(old->settings, named_settings(name, body))), false, apply);
}

void AddedSources::remove(const std::string& name, const Apply& apply) {
  const std::lock_guard lock(change_mutex_);
  existing(name);
  commit(name, nullptr, false, apply);
}

void AddedSources::load() {
  try {
    Snapshot next = snapshot();
    for (Node& settings : store_.read()) {
      next.entries.push_back(std::make_shared<const AddedSource>(
          AddedSource{.name = member_text(settings, "name"), .settings = std::move(settings)}));
    }
    publish(std::move(next));
    store_fault_.clear();
  } catch (const Error& error) {
    const std::string fault = fmt::format(
        "{}. The API's sources cannot run or change until that file is mended or removed, and the "
        "config is reloaded",
        error.what());
    if (std::exchange(store_fault_, fault) != fault) {
      log::error("{}", fault);
    }
  }
}

Entry AddedSources::judge(const AddedSource& stored, const Names& configured,
                          std::size_t running) const {
  if (configured.contains(stored.name)) {
    return refused(stored, shadowed);
  }
  if (running >= config_->http.max_sources) {
    return refused(stored, fmt::format("http.max_sources is {}", config_->http.max_sources));
  }
  try {
    return accept(stored.settings);
  } catch (const Error& error) {
    return refused(stored, error.what());
  }
}

// When the service refuses the lot, they go in one by one, so that one's fault stops no other.
void AddedSources::run_those_accepted(Snapshot& next, const ApplyAll& apply) const {
  const auto attempt = [&](const Entries& entries) -> std::optional<std::string> {
    try {
      apply(running(entries));
      return std::nullopt;
    } catch (const Error& error) {
      return error.what();
    }
  };
  // Even an unchanged source may not fit a new model. Such a fault starts with the source's name.
  while (true) {
    const std::optional<std::string> fault = attempt(next.entries);
    if (!fault) {
      return;
    }
    const auto named = std::ranges::find_if(next.entries, [&](const Entry& entry) {
      return entry->options && fault->starts_with(entry->options->name + ": ");
    });
    if (named == next.entries.end()) {
      break;
    }
    *named = refused(**named, *fault);
  }
  Entries accepted = next.entries;
  std::vector<std::size_t> untried;
  for (std::size_t index = 0; index < accepted.size(); ++index) {
    if (accepted[index]->options &&
        accepted[index]->options != find(accepted[index]->name)->options) {
      accepted[index] = refused(*accepted[index], "");
      untried.push_back(index);
    }
  }
  for (const std::size_t index : untried) {
    accepted[index] = next.entries[index];
    if (const std::optional<std::string> fault = attempt(accepted)) {
      accepted[index] = refused(*accepted[index], *fault);
    }
  }
  // If every attempt failed, those that should stop are still running.
  attempt(accepted);
  next.entries = std::move(accepted);
}

Entry AddedSources::find(const std::string& name) const {
  const Entry* entry = entries_.find(name);
  return entry != nullptr ? *entry : nullptr;
}

Entry AddedSources::changeable(const std::string& name) const {
  if (configured_->contains(name)) {
    throw HttpError(409, fmt::format("{} is a source of the config, which the API cannot change; "
                                     "edit the file and reload it",
                                     name));
  }
  refuse_if_read_only(config_->http);
  if (!store_fault_.empty()) {
    throw HttpError(503, store_fault_);
  }
  return find(name);
}

Entry AddedSources::existing(const std::string& name) const {
  Entry entry = changeable(name);
  if (!entry) {
    throw HttpError(404, "there is no source named " + name);
  }
  return entry;
}

Entry AddedSources::accept(Node settings) const {
  pipeline::SourceOptions options = as_request([&] { return read_settings(settings, *config_); });
  std::string name = options.name;
  set_member(settings, "name", name);
  return std::make_shared<const AddedSource>(AddedSource{
      std::move(name), std::move(settings), std::move(options), "", WallTime::clock::now()});
}

void AddedSources::commit(const std::string& name, const Entry& entry, bool must_be_new,
                          const Apply& apply) {
  const std::size_t running = running_ - (runs(find(name)) ? 1 : 0) + (entry ? 1 : 0);
  if (entry && running > config_->http.max_sources) {
    throw HttpError(409, fmt::format("the API has added {} sources, which is http.max_sources",
                                     config_->http.max_sources));
  }
  std::optional<Node> before;
  try {
    store_.update(name, [&](std::optional<Node>& stored) {
      before = std::exchange(stored, entry ? std::optional(entry->settings) : std::nullopt);
      if (before && must_be_new) {
        throw HttpError(409, fmt::format("another process with this state folder has a source "
                                         "named {}",
                                         name));
      }
    });
  } catch (const HttpError&) {
    throw;
  } catch (const Error& error) {
    log::error("{}", error.what());
    throw HttpError(503, error.what());
  }
  try {
    as_request([&] {
      apply(entry ? service::SourceChange{.put = {entry->options.value()}}
                  : service::SourceChange{.gone = {name}});
    });
  } catch (...) {
    store_.update(name, [&](std::optional<Node>& stored) { stored = before; });
    throw;
  }
  log::info("{}: {} through the API", name, !entry ? "removed" : before ? "changed" : "added");
  const std::lock_guard lock(snapshot_mutex_);
  running_ = running;
  if (entry) {
    entries_.put(name, entry);
  } else {
    entries_.erase(name);
  }
}

void AddedSources::publish(Snapshot next) {
  const std::lock_guard lock(snapshot_mutex_);
  entries_ = {};
  for (const Entry& entry : next.entries) {
    entries_.put(entry->name, entry);
  }
  running_ = std::ranges::count_if(next.entries, runs);
  configured_ = std::move(next.configured);
}

}  // namespace saccade::server
