#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/engine.h"
#include "gpu/device.h"
#include "model/options.h"
#include "pipeline/options.h"
#include "pipeline/pipeline.h"
#include "sink/records.h"

namespace saccade::pipeline {

// What takes long to make and can serve one pipeline after another.
struct Resources {
  std::optional<gpu::Device> device;
  std::string model_name;
  std::string model_sha256;
  std::vector<std::string> labels;
  std::unique_ptr<engine::Engine> engine;
  ReaderFactory open_reader;
  Limits limits;
};

// Opens the device, and loads and compiles the model. Throws UsageError.
Resources load_resources(const model::ModelOptions& model, gpu::DeviceChoice device,
                         PipelineOptions options, std::size_t source_count);

// Such as "cpu" or "cuda:0 (NVIDIA L4)".
std::string device_name(const Resources& resources);

// Such as "500 frames on NVDEC, 50 frames on the CPU".
std::string decoders_used(const Statistics& statistics);

// With a new id.
sink::RunInfo describe_run(const Resources& resources);

}  // namespace saccade::pipeline
