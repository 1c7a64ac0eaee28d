#pragma once

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <charconv>
#include <string>

#include "base/error.h"

namespace saccade::app {

// Its default is the value that `target` has now.
template <typename Number>
void add_number_flag(CLI::App& command, const std::string& name, Number& target, double least,
                     double most, const std::string& description) {
  const auto store = [&target, name, least, most](const CLI::results_t& values) {
    const std::string& text = values.back();
    double value = 0;
    const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), value);
    const bool in_range = value >= least && value <= most;
    if (fault != std::errc() || end != text.data() + text.size() || !in_range) {
      throw UsageError(
          fmt::format("{}: expected a number from {} to {}, got {}", name, least, most, text));
    }
    target = static_cast<Number>(value);
    return true;
  };
  command.add_option(name, CLI::callback_t(store), description)
      ->type_name("F")
      ->default_str(fmt::format("{}", target));
}

}  // namespace saccade::app
