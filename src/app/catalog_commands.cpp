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
#include "model/model_store.h"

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

}  // namespace

void add_catalog_commands(CLI::App& model, Action& chosen) {
  CLI::App* list = model.add_subcommand("list", "List the catalog's models");
  list->callback([&chosen] { chosen = list_models; });

  CLI::App* get = model.add_subcommand("get", "Download models and print their ONNX files' paths");
  const auto names = std::make_shared<std::vector<std::string>>();
  get->add_option("NAME", *names, "Models from the catalog; with none, the default model");
  get->callback([&chosen, names] { chosen = [names] { return get_models(*names); }; });
}

}  // namespace saccade::app
