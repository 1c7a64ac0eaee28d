#pragma once

#include <functional>

namespace CLI {
class App;
}

namespace saccade::app {

// What the chosen command does once the arguments are parsed. Returns the exit status.
using Action = std::function<int()>;

// Each adds its subcommands to the parent, and sets `chosen` when one of them is parsed.
void add_run_command(CLI::App& parent, Action& chosen);
void add_check_command(CLI::App& parent, Action& chosen);
void add_track_command(CLI::App& parent, Action& chosen);
void add_replay_command(CLI::App& parent, Action& chosen);
void add_dataset_commands(CLI::App& parent, Action& chosen);
void add_catalog_commands(CLI::App& model, Action& chosen);
void add_eval_command(CLI::App& model, Action& chosen);
void add_bench_decode_command(CLI::App& bench, Action& chosen);
void add_bench_model_command(CLI::App& bench, Action& chosen);
void add_bench_transfer_command(CLI::App& bench, Action& chosen);
void add_tune_command(CLI::App& parent, Action& chosen);
void add_bench_pipeline_command(CLI::App& bench, Action& chosen);

}  // namespace saccade::app
