#include "app/check/check.h"
#include "model/classifier.h"
#include "service/classifiers.h"

namespace saccade::app {

void check_classifiers(const config::Config& config,
                       const std::optional<std::vector<std::string>>& labels, CheckReport& report) {
  for (const model::ClassifierOptions& options : config.classifiers) {
    const std::string subject = "classifier " + options.name;
    report.attempt(Finding::Kind::refusal, subject,
                   [&] { report.fine(subject, model::load_classifier(options).description); });
    if (labels) {
      const bool is_fatal = !service::may_have_other_models(config);
      report.attempt(is_fatal ? Finding::Kind::refusal : Finding::Kind::warning, subject,
                     [&] { model::check_classes(options, *labels); });
    }
  }
}

}  // namespace saccade::app
