#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <string>
#include <vector>

#include "app/commands.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "config/config.h"
#include "graph/features.h"
#include "model/inspection.h"
#include "model/store/model_store.h"

namespace saccade::app {
namespace {

void print_line(const std::string& line) {
  if (std::puts(line.c_str()) == EOF || std::fflush(stdout) != 0) {
    throw Error(fmt::format("standard output: cannot write: {}", system_message(errno)));
  }
}

const char* role(const model::Catalog& catalog, const model::CatalogEntry& entry) {
  if (entry.name == catalog.default_name) {
    return "default";
  }
  return entry.name == catalog.fallback_name ? "fallback" : "";
}

int list_models() {
  constexpr const char* row = "{:<12}{:<8}{:<9}{:>7}{:>10}  {:<12}{:<8}{}";
  const model::ModelStore store = model::default_store();
  print_line(
      fmt::format(row, "NAME", "FAMILY", "INPUT", "COCO AP", "SIZE", "LICENCE", "CACHED", "ROLE"));
  for (const model::CatalogEntry& entry : store.catalog().entries) {
    print_line(std::string(trim(
        fmt::format(row, entry.name, entry.family, entry.input,
                    fmt::format("{:.1f}", entry.coco_ap), format_bytes(entry.bytes), entry.licence,
                    store.holds(entry) ? "yes" : "no", role(store.catalog(), entry)))));
  }
  return 0;
}

int get_models(const std::vector<std::string>& names) {
  const model::ModelStore store = model::default_store();
  if (names.empty()) {
    print_line(store.fetch({}).path.string());
  }
  // A mistyped name is reported before any long download.
  for (const std::string& name : names) {
    store.catalog().find(name);
  }
  for (const std::string& name : names) {
    print_line(store.fetch(name).path.string());
  }
  return 0;
}

// With commas between its thousands.
std::string grouped(std::int64_t number) {
  std::string digits = std::to_string(number);
  for (auto at = std::ssize(digits) - 3; at > 0; at -= 3) {
    digits.insert(at, ",");
  }
  return digits;
}

std::string describe_family(const model::Inspection& found) {
  if (!found.family.empty()) {
    return fmt::format("{} ({})", found.family, found.kind);
  }
  return found.kind.empty() ? "unknown" : "none: it is " + found.kind;
}

std::string describe_labels(std::span<const std::string> labels) {
  constexpr std::size_t most_shown = 100;
  if (labels.size() > most_shown) {
    return fmt::format("{}: {}, ...", labels.size(), join(labels.first(most_shown), ", "));
  }
  return labels.empty() ? "none in the file"
                        : fmt::format("{}: {}", labels.size(), join(labels, ", "));
}

std::string describe_operators(const model::Inspection& found) {
  std::vector<std::string> counts;
  counts.reserve(found.operators.size());
  for (const auto& [type, count] : found.operators) {
    counts.push_back(fmt::format("{} {}", type, count));
  }
  return fmt::format("opset {}: {}", found.opset, join(counts, ", "));
}

int show_model(const config::Flags& flags) {
  const model::Inspection found = model::inspect_model(config::load_config(flags).model);
  const auto print = [](std::string_view key, const std::string& value) {
    print_line(fmt::format("{:<13}{}", key, printable(value)));
  };
  print("file", found.path.string());
  print("sha256", found.sha256);
  print("family", describe_family(found));
  print("inputs", graph::describe_ports(found.inputs));
  print("outputs", graph::describe_ports(found.outputs));
  if (found.size) {
    print("size", fmt::format("{}x{}", found.size->width, found.size->height));
  }
  if (!found.pixels.empty()) {
    print("pixels", found.pixels);
  }
  for (const std::string& remark : found.remarks) {
    print("note", remark);
  }
  print("labels", describe_labels(found.labels));
  if (found.confidence) {
    print("confidence", fmt::format("{} by default", *found.confidence));
  }
  print("parameters", grouped(found.parameters));
  print("FLOPs", found.flops ? fmt::format("{:.3g} GFLOPs for each picture", *found.flops / 1e9)
                             : "unknown");
  print("operators", describe_operators(found));
  for (const std::string& fault : found.faults) {
    print("unsupported", fault);
  }
  if (found.faults.empty()) {
    print("unsupported", "nothing");
  }
  return 0;
}

}  // namespace

void add_catalog_commands(CLI::App& model, Action& chosen) {
  CLI::App* list = model.add_subcommand("list", "List the catalog's models");
  list->callback([&chosen] { chosen = list_models; });

  CLI::App* get = model.add_subcommand("get", "Download models and print their ONNX files' paths");
  const auto names = std::make_shared<std::vector<std::string>>();
  get->add_option("NAME", *names, "Models from the catalog; with none, the default model");
  get->callback([&chosen, names] { chosen = [names] { return get_models(*names); }; });

  CLI::App* show =
      model.add_subcommand("show", "Describe a model, and say what keeps it from running");
  const auto flags = std::make_shared<config::Flags>();
  show->add_option("MODEL", flags->model, "A name from the catalog, or an ONNX file")
      ->type_name("NAME|FILE")
      ->required();
  show->add_option("--set", flags->assignments,
                   "Set a model key, such as model.size; may be repeated")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  show->callback([&chosen, flags] { chosen = [flags] { return show_model(*flags); }; });
}

}  // namespace saccade::app
