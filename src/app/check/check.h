#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "app/run/run_plan.h"
#include "model/model.h"
#include "pipeline/inference/demand.h"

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

struct CheckedDevices {
  std::vector<gpu::Device> gpus;
  video::DecodeResources decoding;  // On the first whose NVDEC can be used, or else on the CPU.
};

CheckedDevices check_devices(const config::Config& config, CheckReport& report);

// A detector, at each input that a source turns out to need.
class CheckedDetector {
 public:
  explicit CheckedDetector(model::Model own) : own_(std::move(own)) {}

  const model::Model& own() const { return own_; }
  const model::Model& fitted_to(const pipeline::Demand& demand);

 private:
  model::Model own_;
  std::map<std::pair<int, int>, model::Model> by_input_;
};

// The networks that could be read.
struct CheckedModels {
  std::map<pipeline::SourceModel, std::shared_ptr<CheckedDetector>> detectors;
  std::vector<model::Model> second_stages;
};

// The run's and the sources' own. Also holds each source's rules to its model's labels.
CheckedModels check_model(const config::Config& config, Sources sources, CheckReport& report);

// `labels` are those of all the models, unless some are not known.
std::vector<model::Model> check_classifiers(const config::Config& config,
                                            const std::optional<std::vector<std::string>>& labels,
                                            CheckReport& report);

void check_outputs(const config::Flags& flags, const RunPlan& plan, CheckReport& report);
void check_http(const config::HttpOptions& options, CheckReport& report);

// Decodes a frame of each, many at once, and gives the sizes of their pictures.
pipeline::PictureSizes check_sources(Sources sources, const video::DecodeResources& resources,
                                     const CheckedModels& models, CheckReport& report);

// Whether the networks and the sources' decoders would fit in each GPU's free memory.
void check_memory(const config::Config& config, const CheckedDevices& devices,
                  const CheckedModels& models, pipeline::PictureSizes sizes, CheckReport& report);

}  // namespace saccade::app
