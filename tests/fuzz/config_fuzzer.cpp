// Any text is either refused with a message, or gives a config that a reload finds unchanged. Lines
// after a form feed are --set assignments.

#include <cstdint>
#include <cstdlib>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "config/override.h"
#include "config/schema.h"

namespace saccade::config {
namespace {

Config load(std::string_view text) {
  const std::size_t end = std::min(text.find('\f'), text.size());
  Node root = parse_document(std::string(text.substr(0, end)), {"fuzz.yaml", true});
  for (const std::string& line : split_lines(text.substr(std::min(end + 1, text.size())))) {
    apply_override(root, parse_assignment(line));
  }
  return read_config(root);
}

}  // namespace
}  // namespace saccade::config

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace saccade;
  log::set_level(log::Level::error);
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  config::Config first;
  try {
    first = config::load(text);
  } catch (const UsageError&) {
    return 0;
  }
  // A NaN that got through would fail here.
  if (first != config::load(text)) {
    std::abort();
  }
  return 0;
}
