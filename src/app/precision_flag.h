#pragma once

#include <CLI/CLI.hpp>
#include <map>
#include <string>

#include "compute/precision.h"

namespace saccade::app {

// For the commands that take no config, and so have no `model.precision`.
inline void add_precision_flag(CLI::App& command, Precision& precision) {
  static const std::map<std::string, Precision> known{{"fp16", Precision::fp16},
                                                      {"fp32", Precision::fp32}};
  const auto store = [&precision](const std::string& name) { precision = known.at(name); };
  command.add_option_function<std::string>("--precision", store, "Of the layers on a GPU")
      ->transform(CLI::IsMember({"fp16", "fp32"}, CLI::ignore_case).description(""))
      ->type_name("fp16|fp32");
}

}  // namespace saccade::app
