#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/timing/recorder.h"
#include "engine/engine.h"
#include "gpu/device.h"
#include "gpu/pool.h"
#include "model/options.h"
#include "pipeline/options.h"
#include "pipeline/pipeline.h"
#include "sink/records/records.h"

namespace saccade::pipeline {

using EngineFactory = std::function<std::unique_ptr<engine::Engine>(const model::Model&,
                                                                    const engine::EngineOptions&)>;

struct Resources;

struct ResourceOptions {
  PipelineOptions pipeline;
  std::size_t source_count = 1;
  std::shared_ptr<Recorder> recorder;               // Null makes one that keeps totals only.
  bool fetch_frames = false;                        // As in EngineOptions.
  EngineFactory make_engine;                        // Empty for engine::make_engine.
  track::TrackerOptions tracker{.enabled = false};  // With it, the engine gives weak boxes too.
  int devices = 1;                                  // That share the host's memory and cores.
  int networks = 1;                                 // That share a device's memory for engines.
  // For a swap or another network: the resources whose decoders and pools stay in use.
  const Resources* decoding_of = nullptr;
  std::string row_prefix;       // As in EngineOptions.
  std::string first_file;       // Its decoder is opened while the network loads. May be empty.
  std::vector<TileGrid> tiles;  // As in EngineOptions.
  std::vector<Demand> demands;  // As for an EngineSet.
};

// What takes long to make and can serve one pipeline after another.
struct Resources {
  std::optional<gpu::Device> device;
  std::shared_ptr<const result::ModelInfo> model;
  track::TrackerOptions tracker;
  PipelineOptions options;             // With the decoder `cpu` where NVDEC cannot be used.
  std::shared_ptr<Recorder> recorder;  // Never null. The engine has it; give it to the Pipeline.
  std::shared_ptr<gpu::BufferPool> host_pool;
  std::shared_ptr<gpu::BufferPool> device_pool;  // Null on the CPU.
  std::shared_ptr<video::DecodeCapacity> capacity;
  std::shared_ptr<EngineSet> engines;
  ReaderFactory open_reader;
  CameraFactory open_camera;
  Limits limits;

  std::shared_ptr<engine::Engine> engine() const { return engines->first(); }
};

// Compiles the detector, which need not outlive the call. Budgets come from the memory that is free
// now, so let go of earlier resources first. Throws UsageError.
Resources make_resources(const model::Model& detector, const std::optional<gpu::Device>& device,
                         const ResourceOptions& options);

// What lanes must keep for these to be reported: with the tracker, weak boxes too.
ClassThresholds scores_for_lanes(ClassThresholds reported, const track::TrackerOptions& tracker);

// Throws UsageError for a choice that the device cannot meet.
PipelineOptions settle_options(PipelineOptions options, const std::optional<gpu::Device>& device);

// For a pipeline on these devices, with no run id yet.
PipelineSetup plan_pipeline(std::span<const Resources> devices);

// Such as "cpu" or "cuda:0 (NVIDIA L4)".
std::string device_name(const Resources& resources);

// Such as "500 frames on the GPU, 50 frames on the CPU".
std::string decoders_used(const Statistics& statistics);

// With a new id.
sink::RunInfo describe_run(const Resources& resources);

}  // namespace saccade::pipeline
