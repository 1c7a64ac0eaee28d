#include "config/sections.h"

namespace saccade::config {
namespace {

using sink::SinkOptions;

void read_sink_type(const Value& value, SinkOptions& options) {
  using Type = SinkOptions::Type;
  options.type = value.choice<Type>({{"file", Type::file}, {"stdout", Type::standard_output}});
}

Fields<SinkOptions> sink_fields() {
  return {{"type", read_sink_type},
          {"path", [](const Value& in, SinkOptions& out) { out.path = in.file_path(); }}};
}

}  // namespace

void read_sinks(const Value& value, Config& config) {
  config.sinks.clear();
  for (const Value& item : value.items()) {
    SinkOptions options{.type = SinkOptions::Type::file};
    read_fields(item, sink_fields(), options);
    const bool is_file = options.type == SinkOptions::Type::file;
    if (is_file == options.path.empty()) {
      item.refuse(is_file ? "a file sink needs a path" : "a stdout sink takes no path");
    }
    if (std::find(config.sinks.begin(), config.sinks.end(), options) != config.sinks.end()) {
      item.refuse("an earlier sink already writes there");
    }
    config.sinks.push_back(options);
  }
}

std::vector<std::string> sink_keys() {
  return keys_under("sinks[].", sink_fields());
}

}  // namespace saccade::config
