#include "config/sections.h"

namespace saccade::config {
namespace {

using sink::HistoryOptions;

void read_max_mb(const Value& value, HistoryOptions& options) {
  options.max_mb = value.integer(1, 1'000'000'000, "a positive whole number of megabytes");
}

// Some would mean 0 as "for ever" and some as "at once", so it is refused.
void read_keep_days(const Value& value, HistoryOptions& options) {
  options.keep_days =
      value.number(1e-5, 36500, "days above 0 and up to 36500, or nothing for no limit");
}

Fields<HistoryOptions> history_fields() {
  return {
      {"enabled", [](const Value& in, HistoryOptions& out) { out.enabled = in.boolean(); }},
      {"max_mb", read_max_mb},
      {"keep_days", read_keep_days},
  };
}

}  // namespace

void read_history(const Value& value, Config& config) {
  read_fields(value, history_fields(), config.history);
}

std::vector<std::string> history_keys() {
  return keys_under("history.", history_fields());
}

}  // namespace saccade::config
