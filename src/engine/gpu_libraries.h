#pragma once

namespace saccade::engine {

// Loads the libraries that an engine on a GPU would otherwise load as it is made. It is for another
// thread to call while the driver starts, does nothing without a driver, and reports no failure.
void preload_gpu_libraries();

}  // namespace saccade::engine
