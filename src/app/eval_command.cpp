#include <fmt/core.h>

#include <CLI/App.hpp>
#include <algorithm>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "app/commands.h"
#include "app/precision_flag.h"
#include "app/report_flags.h"
#include "base/error.h"
#include "base/log.h"
#include "config/config.h"
#include "engine/engine.h"
#include "engine/network.h"
#include "graph/onnx/onnx_file.h"
#include "model/npy.h"
#include "sink/resume/overwrite_guard.h"

namespace saccade::app {
namespace {

struct EvalArguments {
  std::string model;
  std::vector<std::string> inputs;
  std::string folder;
  std::string device = "auto";
  Precision precision = Precision::fp16;
  bool overwrite = false;
};

std::vector<graph::Tensor> read_inputs(const EvalArguments& arguments,
                                       const std::vector<graph::Port>& ports) {
  if (arguments.inputs.size() != ports.size()) {
    std::string names;
    for (const graph::Port& port : ports) {
      names += fmt::format(" '{}' {},", port.name, graph::to_string(port.shape));
    }
    throw UsageError(fmt::format("{} takes{} in that order, but --input names {} file(s)",
                                 arguments.model, names, arguments.inputs.size()));
  }
  std::vector<graph::Tensor> tensors;
  tensors.reserve(ports.size());
  for (const std::string& path : arguments.inputs) {
    tensors.push_back(model::read_npy(path));
  }
  return tensors;
}

// The first dimension, if all inputs share it and the file has 1 or an open one there. Otherwise 1.
int count_samples(const std::vector<graph::Tensor>& inputs, const std::vector<graph::Port>& ports) {
  for (std::size_t index = 0; index < ports.size(); ++index) {
    const graph::Shape& given = inputs[index].shape;
    const graph::Shape& wanted = ports[index].shape;
    if (given.empty() || wanted.empty() || wanted[0] > 1 || given[0] != inputs[0].shape[0]) {
      return 1;
    }
  }
  const std::int64_t samples = inputs[0].shape[0];
  if (samples > engine::max_batch) {
    throw UsageError(
        fmt::format("--input: a batch of {} is past the limit of {}", samples, engine::max_batch));
  }
  return static_cast<int>(samples);
}

graph::Shape sample_shape(const std::string& path, const graph::Tensor& input,
                          const graph::Port& port, int samples) {
  graph::Shape shape = input.shape;
  if (samples > 1) {
    shape[0] = 1;
  }
  const auto fits = [](std::int64_t given, std::int64_t wanted) {
    return wanted < 0 || given == wanted;
  };
  if (!std::ranges::equal(shape, port.shape, fits)) {
    throw UsageError(fmt::format("{}: its shape is {}, but the input '{}' takes {}", path,
                                 graph::to_string(input.shape), port.name,
                                 graph::to_string(port.shape)));
  }
  return shape;
}

std::vector<std::filesystem::path> output_paths(const EvalArguments& arguments, std::size_t count) {
  sink::OverwriteGuard guard;
  guard.add_input(arguments.model, "the model");
  for (const std::string& input : arguments.inputs) {
    guard.add_input(input, "an input");
  }
  std::vector<std::filesystem::path> paths;
  for (std::size_t index = 0; index < count; ++index) {
    paths.push_back(std::filesystem::path(arguments.folder) / fmt::format("{}.npy", index));
    guard_result(guard, paths.back(), sink::OutputKind::tensor, "an output", arguments.overwrite);
  }
  return paths;
}

// The samples' outputs joined on their first axis. Scalars gain one.
graph::Shape joined_shape(graph::Shape shape, int samples) {
  if (shape.empty()) {
    return samples == 1 ? shape : graph::Shape{samples};
  }
  shape[0] *= samples;
  return shape;
}

int evaluate(const EvalArguments& arguments) {
  const gpu::DeviceChoice choice = config::load_config({.device = arguments.device}).device;
  const graph::OnnxFile file(arguments.model);
  const std::vector<graph::Tensor> inputs = read_inputs(arguments, file.inputs());
  const int samples = count_samples(inputs, file.inputs());
  std::vector<graph::Shape> shapes(inputs.size());
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    shapes[index] =
        sample_shape(arguments.inputs[index], inputs[index], file.inputs()[index], samples);
  }
  graph::Graph graph = file.compile(shapes);
  graph.precision = arguments.precision;
  const std::vector<std::filesystem::path> paths = output_paths(arguments, graph.outputs.size());

  std::vector<graph::Tensor> outputs =
      engine::make_network(graph, samples, gpu::select_device(choice))->run(inputs);
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    const graph::Value& value = graph.values[graph.outputs[index]];
    outputs[index].shape = joined_shape(value.shape, samples);
    model::write_npy(paths[index], outputs[index]);
    log::info("{}: '{}' {}", paths[index].string(), value.name,
              graph::to_string(outputs[index].shape));
  }
  return 0;
}

}  // namespace

void add_eval_command(CLI::App& model, Action& chosen) {
  CLI::App* command = model.add_subcommand("eval", "Run an ONNX file on raw tensors");
  const auto arguments = std::make_shared<EvalArguments>();
  command->add_option("FILE", arguments->model, "An ONNX file")->required();
  command->add_option("--input", arguments->inputs, "A .npy file for each input, in order")
      ->type_name("X.npy")
      ->required();
  command->add_option("--output", arguments->folder, "The folder for 0.npy, 1.npy, ...")
      ->type_name("DIR")
      ->required();
  command->add_option("--device", arguments->device, "auto, cpu, cuda or cuda:N");
  add_overwrite_flag(*command, arguments->overwrite);
  add_precision_flag(*command, arguments->precision);
  command->callback(
      [&chosen, arguments] { chosen = [arguments] { return evaluate(*arguments); }; });
}

}  // namespace saccade::app
