#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "app/run/run_plan.h"

// The parts of `saccade check`. None writes a file or downloads anything.
namespace saccade::app {

struct Finding {
  // A failure would make `run` exit with 1, and a refusal with 2.
  enum class Kind { fine, warning, failure, refusal };

  Kind kind = Kind::fine;
  std::string subject;
  std::string text;
};

// Prints each finding at once, on standard output.
class CheckReport {
 public:
  void add(const Finding& finding);
  void fine(std::string subject, std::string text);
  void warn(std::string subject, std::string text);

  // Gives whether the step threw nothing. Otherwise the message is a finding of this kind.
  bool attempt(Finding::Kind kind, const std::string& subject, const std::function<void()>& step);

  // Prints the totals, and gives the exit status.
  int finish() const;

 private:
  int warnings_ = 0;
  int problems_ = 0;
  int status_ = 0;
};

using Sources = std::span<const pipeline::SourceOptions>;

// Gives what decodes on the first device that can be used, or else on the CPU.
video::DecodeResources check_devices(const config::Config& config, CheckReport& report);

// Of the networks that could be read, by the keys of a source's `model`.
using InputSizes = std::map<pipeline::SourceModel, model::InputSize>;

// The run's and the sources' own. Also holds each source's rules to its model's labels.
InputSizes check_model(const config::Config& config, Sources sources, CheckReport& report);

// `labels` are those of all the models, unless some are not known.
void check_classifiers(const config::Config& config,
                       const std::optional<std::vector<std::string>>& labels, CheckReport& report);

void check_outputs(const config::Flags& flags, const RunPlan& plan, CheckReport& report);
void check_http(const config::HttpOptions& options, CheckReport& report);

// Decodes a frame of each, many at once.
void check_sources(Sources sources, const video::DecodeResources& resources,
                   const InputSizes& inputs, CheckReport& report);

}  // namespace saccade::app
