#include <CLI/App.hpp>
#include <memory>
#include <string>
#include <vector>

#include "app/commands.h"
#include "bench/model_bench.h"
#include "config/config.h"
#include "engine/engine.h"
#include "sink/overwrite_guard.h"

namespace saccade::app {
namespace {

struct BenchModelArguments {
  config::Flags flags;
  std::vector<int> batch_sizes;
  std::string json;
};

int bench_model(const BenchModelArguments& arguments) {
  const config::Config config = config::load_config(arguments.flags);
  if (!config.model.path.empty() && !arguments.json.empty()) {
    sink::OverwriteGuard guard;
    guard.add_input(config.model.path, "the model");
    guard.add_output(arguments.json, "--json");
  }
  const std::optional<gpu::Device> device = gpu::select_device(config.device);
  const model::Detector detector = model::load_detector(config.model);
  bench::publish(bench::measure_model(detector, device, arguments.batch_sizes), arguments.json);
  return 0;
}

}  // namespace

void add_bench_model_command(CLI::App& bench, Action& chosen) {
  CLI::App* command = bench.add_subcommand("model", "Time a detector's network alone");
  const auto arguments = std::make_shared<BenchModelArguments>();
  command->add_option("--model", arguments->flags.model, "A name from the catalog, or an ONNX file")
      ->type_name("NAME|FILE");
  command->add_option("--device", arguments->flags.device, "auto, cpu, cuda or cuda:N");
  command->add_option("--batch", arguments->batch_sizes, "Sizes; 1 on the CPU, 1 8 32 on a GPU")
      ->check(CLI::Range(1, engine::max_batch));
  command->add_option("--json", arguments->json, "Also write the figures here")->type_name("FILE");
  command->callback(
      [&chosen, arguments] { chosen = [arguments] { return bench_model(*arguments); }; });
}

}  // namespace saccade::app
