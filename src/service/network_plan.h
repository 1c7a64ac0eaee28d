#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/model.h"
#include "service/engines.h"

namespace saccade::service {

// Finds the networks that some sources need, reads those that are new, and holds each source to its
// network's labels. It compiles nothing, so a mistake is found before anything slow is done.
class NetworkPlan {
 public:
  struct Draft {
    NetworkKey key;
    std::shared_ptr<const CompiledNetwork> kept;  // Either this,
    std::optional<model::Model> detector;         // or this, which is still to be compiled.
    std::string source;                           // The first to need it. Empty for the run's.
  };

  struct Choice {
    model::ModelOptions options;
    std::size_t draft = 0;
    std::vector<std::string> reported;  // The labels that a rule can meet.
  };

  // With the run's model, as the first draft. Networks of `earlier`, which may be null, are kept
  // where they fit; with `rereads`, only if their files have not changed. Throws UsageError.
  NetworkPlan(const config::Config& config, const Engines* earlier, bool rereads);

  // Throws UsageError, which starts with the source's name, and then the plan is as it was.
  void add(const pipeline::SourceOptions& source);

  // With the choices that need it.
  void drop(std::size_t draft);

  std::vector<Draft>& drafts() { return drafts_; }
  const std::map<pipeline::SourceModel, Choice>& choices() const { return choices_; }

 private:
  Choice choose(const pipeline::SourceModel& keys);
  std::size_t draft_for(const NetworkKey& key, const model::ModelOptions& options);
  bool fits(const NetworkKey& wanted, const NetworkKey& key, const std::string& name) const;
  void make_room(const Choice& choice);

  const config::Config& config_;
  const Engines* earlier_;
  bool rereads_;
  std::vector<Draft> drafts_;
  std::map<pipeline::SourceModel, Choice> choices_;
};

}  // namespace saccade::service
