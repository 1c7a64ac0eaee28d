#include "embed/configuration.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/files.h"
#include "base/text.h"
#include "config/override.h"
#include "config/schema.h"
#include "config/sections.h"
#include "pipeline/sources/source_list.h"

namespace saccade {
namespace {

using config::Node;

// As a file in the working folder, so that it has line numbers and ${VARIABLES}.
Node parse_text(const std::string& text, const std::string& name) {
  if (text.size() > config::file_size_limit) {
    throw UsageError(fmt::format("{}: longer than {} bytes", name, config::file_size_limit));
  }
  return config::parse_document(text, {name, true});
}

bool is_set(const Node* node) {
  return node != nullptr && node->kind != Node::Kind::null;
}

// The host's standard output and error are its own, so the defaults are quieter than the program's.
void quieten(config::Config& config, Node& root) {
  if (!is_set(root.find("sinks"))) {
    config.sinks.clear();
  }
  if (Node* section = root.find("log"); section == nullptr || !is_set(section->find("level"))) {
    config.log_level = log::Level::warning;
  }
}

config::Config read_quietly(Node root) {
  config::Config config = config::read_config(root);
  quieten(config, root);
  config::choose_run_model(config);
  return config;
}

Node parse_file(const std::filesystem::path& path) {
  return parse_text(read_text_file(path, config::file_size_limit), path.string());
}

std::string with_section(const std::string& key) {
  const std::vector<std::string> known = config::known_keys();
  const std::string first = lower_case(key.substr(0, key.find_first_of(".[")));
  for (const char* section : {"", "model.", "source_defaults.", "pipeline."}) {
    const std::string start = section + first;
    if (std::ranges::any_of(known, [&](const std::string& each) {
          return each == start || each.starts_with(start + ".") || each.starts_with(start + "[");
        })) {
      return section + key;
    }
  }
  return "model." + key;
}

// The caller has used no flag, so a message names none.
config::Config load_without_flag_names(const config::Flags& flags) {
  try {
    Node root = flags.config ? parse_file(*flags.config) : Node();
    config::Config config = config::load_config(flags);
    for (const std::string& assignment : flags.assignments) {
      config::apply_override(root, config::parse_assignment(assignment));
    }
    quieten(config, root);
    return config;
  } catch (const UsageError& error) {
    const std::string message = error.what();
    const bool names_one = message.starts_with("--set: ") || message.starts_with("--model: ");
    throw UsageError(message.substr(names_one ? message.find(' ') + 1 : 0));
  }
}

}  // namespace

Configuration::Configuration(std::shared_ptr<const Contents> contents)
    : contents_(std::move(contents)) {}

Configuration Configuration::from_file(const std::filesystem::path& path) {
  return embed::with_public_errors([&] {
    const config::Config config = read_quietly(parse_file(path));
    return Configuration(std::make_shared<const Contents>(
        Contents{config, config::find_state_folder(config, {.config = path.string()})}));
  });
}

Configuration Configuration::from_yaml(const std::string& text) {
  return embed::with_public_errors([&] {
    const config::Config config = read_quietly(parse_text(text, "<config>"));
    return Configuration(
        std::make_shared<const Contents>(Contents{config, config::find_state_folder(config, {})}));
  });
}

Configuration Configuration::from_settings(const Settings& settings) {
  config::Flags flags{
      .config = settings.file, .sources = settings.sources, .model = settings.model};
  for (const auto& [key, value] : settings.values) {
    flags.assignments.push_back(with_section(key) + "=" + value);
  }
  return embed::with_public_errors([&] {
    const config::Config config = load_without_flag_names(flags);
    return Configuration(std::make_shared<const Contents>(
        Contents{config, config::find_state_folder(config, flags)}));
  });
}

namespace embed {

using pipeline::SourceOptions;

std::vector<SourceOptions> read_source(const std::string& name, const std::string& url,
                                       const SourceOptions& defaults) {
  if (name.empty() || url.empty()) {
    throw UsageError("a source needs a name and a URL or path");
  }
  SourceOptions source = defaults;
  source.name = name;
  source.url = url;
  return pipeline::expand_sources({&source, 1});
}

std::vector<SourceOptions> read_source(const std::string& yaml, config::Config config) {
  Node source = parse_text(yaml, "<source>");
  Node list{.kind = Node::Kind::list, .place = source.place};
  list.children.push_back(std::move(source));
  config.sources.clear();
  config::read_sources(config::Value(list, "sources"), config);
  if (config.sources.empty()) {
    throw UsageError("<source>: expected a source, such as {name: door, url: door.mp4}");
  }
  return pipeline::expand_sources(config.sources);
}

}  // namespace embed
}  // namespace saccade
