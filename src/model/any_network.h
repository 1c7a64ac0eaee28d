#pragma once

#include "model/model.h"

namespace saccade::model {

// For measuring a network of any task that takes a picture. A detector is loaded as such. Any other
// keeps all its outputs, gets levels from 0 to 1, and has no head. Throws UsageError.
Model load_any_network(const ModelOptions& options);

// The size at which a network that is no detector is compiled, unless its file has its own.
InputSize size_of_other_network(const graph::OnnxFile& file, std::optional<InputSize> wanted);

}  // namespace saccade::model
