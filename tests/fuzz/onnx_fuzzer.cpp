// Any bytes are either refused with a message, or become a plan for each back end.

#include <algorithm>
#include <cstdint>

#include "base/error.h"
#include "graph/import/importer.h"
#include "graph/onnx/inner_nms.h"
#include "graph/onnx/quantised.h"
#include "graph/passes/passes.h"
#include "graph/plan/plan.h"

namespace saccade::graph {
namespace {

void compile(std::string_view bytes) {
  OnnxModel model = parse_onnx(bytes);
  dequantise(model);
  drop_needless_clamps(model);
  model = cut_before_nms(model).value_or(model);
  check_operators(model);
  std::vector<Shape> shapes;
  for (const Port& input : model.inputs) {
    Shape& shape = shapes.emplace_back(input.shape);
    std::replace(shape.begin(), shape.end(), -1, 1);
  }
  Graph graph = import_graph(model, shapes);
  optimise(graph);
  make_plan(graph, 1, Layout{}, Feed::tensors);
  const bool takes_image = shapes.size() == 1 && shapes[0].size() == 4 && shapes[0][0] == 1;
  make_plan(graph, 2, Layout{Element::f16, 8, true}, takes_image ? Feed::image : Feed::tensors);
}

}  // namespace
}  // namespace saccade::graph

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    saccade::graph::compile({reinterpret_cast<const char*>(data), size});
  } catch (const saccade::UsageError&) {
    return 0;
  }
  return 0;
}
