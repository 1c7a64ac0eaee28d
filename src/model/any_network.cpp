#include "model/any_network.h"

#include "base/error.h"
#include "base/log.h"
#include "base/storage/about_file.h"
#include "graph/features.h"
#include "graph/passes/passes.h"
#include "model/families/feeding.h"
#include "model/families/other_kinds.h"
#include "model/families/picture.h"

namespace saccade::model {

InputSize size_of_other_network(const graph::OnnxFile& file, std::optional<InputSize> wanted) {
  constexpr InputSize classifier_size{224, 224};
  constexpr InputSize detector_size{640, 640};
  const bool classifies =
      find_other_kind(file.model(), declared_outputs(file.model())) == classifier_kind;
  return exported_size(file, wanted, classifies ? classifier_size : detector_size);
}

Model load_any_network(const ModelOptions& options) {
  if (options.path.empty() || !options.family.empty()) {
    return load_detector(options);
  }
  const ModelOptions located = locate_model(options);
  const graph::OnnxFile file = open_detector(located.path);
  try {
    return read_detector(file, located);
  } catch (const UsageError& error) {
    log::debug("it is measured as a plain network: {}", error.what());
  }
  const graph::OnnxFile fed = with_planar_picture(file);
  const InputSize size =
      about_file(located.path, [&] { return size_of_other_network(fed, options.size); });
  Model network{.name = located.name,
                .sha256 = file.sha256(),
                .graph = compile_detector(fed, size, {}),
                .input = {.width = size.width, .height = size.height}};
  network.input.scale.fill(1.0F / 255);
  network.graph.precision = options.precision;
  graph::optimise(network.graph);
  return network;
}

}  // namespace saccade::model
