#pragma once

#include <optional>
#include <span>

#include "graph/onnx/onnx_file.h"
#include "model/options.h"
#include "tasks/text/recognition.h"

// What a second stage's file and keys say of its task, before the network is compiled.
namespace saccade::model {

// `detect` or `text`, unless the options name another. Nothing for a network that gives one row.
std::optional<CropTask> find_task(const graph::OnnxFile& file, const ClassifierOptions& options);

// Throws UsageError for a key that means nothing to that task.
void check_keys(const ClassifierOptions& options, CropTask task);

// By its outputs' names.
bool names_features(std::span<const graph::Port> outputs);

// From `alphabet`, `labels` or PaddleOCR's metadata. Throws UsageError.
tasks::Alphabet find_alphabet(const graph::OnnxFile& file, const ClassifierOptions& options);

}  // namespace saccade::model
