#include "tasks/segment/segment.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/encoding/json.h"
#include "base/error.h"
#include "graph/features.h"
#include "graph/onnx/onnx_model.h"
#include "tasks/extra_columns.h"
#include "tasks/segment/decoding.h"
#include "tasks/segment/mask.h"

namespace saccade::tasks {
namespace {

[[noreturn]] void refuse(std::string_view cause) {
  throw UsageError(fmt::format(
      "it looks like a segmentation model, but {}; export it with the package of Ultralytics or "
      "of RF-DETR",
      cause));
}

bool is_stack_of_maps(const graph::Shape& shape) {
  return shape.size() == 4;
}

// A map for each query, and no prototypes.
bool names_masks(std::string_view output) {
  return output == "masks" || output == "pred_masks";
}

bool names_boxes(std::string_view output) {
  return output == "dets" || output == "pred_boxes";
}

bool is_segmentation_model(const graph::OnnxModel& model) {
  if (const std::string task = stated_task(model); !task.empty()) {
    return task == "segment";
  }
  const std::vector<graph::Shape>& shapes = model.output_shapes;
  if (shapes.size() == 2) {
    return std::ranges::any_of(shapes, is_stack_of_maps) &&
           shapes[0].size() + shapes[1].size() == 7;
  }
  return std::ranges::any_of(model.outputs, names_masks) &&
         std::ranges::any_of(model.outputs, names_boxes);
}

void check_logits(const graph::Graph& graph, graph::ValueId maps) {
  if (graph::Tracer(graph).trace(maps, 0).only(graph::Term::Kind::share) != nullptr) {
    refuse("its masks have been through a sigmoid");
  }
}

ExtraOutput split_off_maps(graph::Graph& graph, graph::ValueId maps, ExtraFormat format) {
  const std::int64_t rows = graph.shape(maps)[1];
  const auto has_those_rows = [&](graph::ValueId output) {
    return names_boxes(graph.values[output].name) &&
           graph.shape(output) == graph::Shape{1, rows, 4};
  };
  if (std::ranges::none_of(graph.outputs, has_those_rows)) {
    refuse("it has no box for each of its masks");
  }
  check_logits(graph, maps);
  std::erase(graph.outputs, maps);
  format.columns = format.map_width * format.map_height;
  return {maps, format};
}

ExtraOutput split_off_weights(graph::Graph& graph, const graph::OnnxModel& model,
                              graph::ValueId maps, ExtraFormat format) {
  const graph::Shape shape = graph.shape(maps);
  const graph::ValueId rows = graph.outputs[graph.outputs[0] == maps ? 1 : 0];
  if (!is_table(graph.shape(rows))) {
    refuse("it gives no table of boxes");
  }
  ExtraColumns table(graph, model, rows);
  format.columns = static_cast<int>(shape[1]);
  format.has_prototypes = true;
  if (!table.can_spare(format.columns) || table.is_probability(table.columns() - format.columns)) {
    refuse(fmt::format("its rows do not end with a weight for each of its {} prototypes",
                       format.columns));
  }
  const graph::ValueId weights = table.split_off("mask weights", format.columns);
  return {weights, format,
          graph.add_node("prototypes", graph::Transpose{{0, 2, 3, 1}}, {maps},
                         {1, shape[2], shape[3], shape[1]})};
}

ExtraOutput split_off_masks(graph::Graph& graph, const graph::OnnxModel& model) {
  const std::vector<graph::Port> outputs = output_ports(graph);
  const bool has_prototypes = outputs.size() == 2;
  const auto found = std::ranges::find_if(outputs, [&](const graph::Port& port) {
    return is_stack_of_maps(port.shape) && (has_prototypes || names_masks(port.name));
  });
  if (found == outputs.end() || found->shape[0] != 1 || found->shape[2] > most_map_rows) {
    refuse(fmt::format("it gives {}, and not boxes with maps of up to {} rows for their masks",
                       describe_ports(outputs), most_map_rows));
  }
  const graph::ValueId maps = graph.outputs[found - outputs.begin()];
  const ExtraFormat format{.kind = result::ExtraKind::mask,
                           .map_width = static_cast<int>(found->shape[3]),
                           .map_height = static_cast<int>(found->shape[2])};
  return has_prototypes ? split_off_weights(graph, model, maps, format)
                        : split_off_maps(graph, maps, format);
}

void write_mask(std::string& out, const result::Extras& extras, const result::Extra& extra) {
  const MaskView mask(extras.mask(extra));
  append_integer(out += R"(,"mask":{"size":[)", mask.height());
  append_integer(out += ',', mask.width());
  mask.append_compressed(out += R"(],"counts":")");
  out += R"("})";
}

void draw_mask(Canvas& canvas, const result::Extras& extras, const result::Extra& extra,
               Colour colour) {
  canvas.tint(MaskView(extras.mask(extra)).strips(), colour);
}

}  // namespace

constinit const Task segment{.name = "segment",
                             .kind = result::ExtraKind::mask,
                             .claims = is_segmentation_model,
                             .split = split_off_masks,
                             .write = write_mask,
                             .draw = draw_mask};

}  // namespace saccade::tasks
