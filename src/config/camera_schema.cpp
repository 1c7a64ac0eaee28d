#include "config/sections.h"

// PLACEHOLDER
namespace saccade::config {

Fields<pipeline::SourceOptions> camera_fields() {
  return {};
}

}  // namespace saccade::config
