#include <CLI/App.hpp>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "app/commands.h"
#include "app/device_flag.h"
#include "base/text.h"
#include "bench/model_bench.h"
#include "engine/engine.h"
#include "sink/overwrite_guard.h"

namespace saccade::app {
namespace {

struct BenchModelArguments {
  std::string model;
  std::string device = "auto";
  std::vector<int> batch_sizes;
  std::string json;
};

model::ModelOptions model_options(const std::string& name_or_file) {
  std::error_code ignored;
  if (name_or_file.find('/') != std::string::npos || lower_case(name_or_file).ends_with(".onnx") ||
      std::filesystem::is_regular_file(name_or_file, ignored)) {
    return {.path = name_or_file};
  }
  return {.name = name_or_file};
}

int bench_model(const BenchModelArguments& arguments) {
  const model::ModelOptions options = model_options(arguments.model);
  if (!options.path.empty() && !arguments.json.empty()) {
    sink::OverwriteGuard guard;
    guard.add_input(options.path, "the model");
    guard.add_output(arguments.json, "--json");
  }
  const std::optional<gpu::Device> device = gpu::select_device(parse_device_flag(arguments.device));
  const model::Detector detector = model::load_detector(options);
  bench::publish(bench::measure_model(detector, device, arguments.batch_sizes), arguments.json);
  return 0;
}

}  // namespace

void add_bench_model_command(CLI::App& bench, Action& chosen) {
  CLI::App* command = bench.add_subcommand("model", "Time a detector's network alone");
  const auto arguments = std::make_shared<BenchModelArguments>();
  command->add_option("--model", arguments->model, "A name from the catalog, or an ONNX file")
      ->type_name("NAME|FILE");
  command->add_option("--device", arguments->device, "auto, cpu, cuda or cuda:N");
  command->add_option("--batch", arguments->batch_sizes, "Sizes; 1 on the CPU, 1 8 32 on a GPU")
      ->check(CLI::Range(1, engine::max_batch));
  command->add_option("--json", arguments->json, "Also write the figures here")->type_name("FILE");
  command->callback(
      [&chosen, arguments] { chosen = [arguments] { return bench_model(*arguments); }; });
}

}  // namespace saccade::app
