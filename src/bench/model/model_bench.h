#pragma once

#include <optional>
#include <vector>

#include "bench/measurement.h"
#include "gpu/device.h"
#include "model/model.h"

namespace saccade::bench {

// Times the network alone, without preprocessing, copies or box decoding. With no batch sizes it
// takes 1 on the CPU, and 1, 8 and 32 on a GPU. Each figure's key starts with "batch_N_".
// A size that fails is left out with a note, unless they all do. With `by_layer`, each size also
// gets the tables of report_layers.
Report measure_model(model::Model detector, const std::optional<gpu::Device>& device,
                     std::vector<int> batch_sizes, double seconds_each, bool by_layer = false);

}  // namespace saccade::bench
