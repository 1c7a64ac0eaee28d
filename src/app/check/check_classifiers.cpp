#include <map>

#include "app/check/check.h"
#include "model/classifier.h"
#include "service/classifiers.h"

namespace saccade::app {

std::vector<model::Model> check_classifiers(const config::Config& config,
                                            const std::optional<std::vector<std::string>>& labels,
                                            CheckReport& report) {
  std::map<std::string, std::pair<model::CropTask, std::vector<std::string>>> loaded;
  std::vector<model::Model> networks;
  for (const model::ClassifierOptions& options : service::second_stages(config)) {
    const std::string subject = model::subject_of(options);
    report.attempt(Finding::Kind::refusal, subject, [&] {
      const model::Classifier classifier = model::load_classifier(options);
      loaded[options.name] = {classifier.task, classifier.network.labels};
      report.fine(subject, classifier.description);
      networks.push_back(classifier.network);
    });
    if (const auto earlier = loaded.find(options.after); earlier != loaded.end()) {
      report.attempt(Finding::Kind::refusal, subject, [&] {
        model::check_after(options, earlier->second.first, earlier->second.second);
      });
    } else if (labels && options.after.empty()) {
      const bool is_fatal = !service::may_have_other_models(config);
      report.attempt(is_fatal ? Finding::Kind::refusal : Finding::Kind::warning, subject,
                     [&] { model::check_classes(options, *labels); });
    }
  }
  return networks;
}

}  // namespace saccade::app
