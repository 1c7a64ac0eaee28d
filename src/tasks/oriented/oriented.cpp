#include "tasks/oriented/oriented.h"

#include <fmt/core.h>

#include <array>

#include "base/encoding/json.h"
#include "base/error.h"
#include "graph/features.h"
#include "graph/onnx/onnx_model.h"
#include "tasks/decimals.h"
#include "tasks/extra_columns.h"
#include "tasks/oriented/decoding.h"

namespace saccade::tasks {
namespace {

[[noreturn]] void refuse(std::string_view cause) {
  throw UsageError(fmt::format(
      "it looks like a model of oriented boxes, but {}; export it with Ultralytics' own package",
      cause));
}

bool is_oriented_model(const graph::OnnxModel& model) {
  if (const std::string task = stated_task(model); !task.empty()) {
    return task == "obb";
  }
  const graph::GraphFeatures features = examine(model);
  return model.outputs.size() == 1 && features.tail_rotates &&
         (features.tail_ranks || features.appends_values);
}

// Its ranked rows have a centre and a size where a plain detector's have corners.
void give_corners(graph::Graph& graph, ExtraColumns& table) {
  const graph::ValueId centres = table.slice("centres", 0, 2);
  const graph::ValueId sizes = table.slice("sizes", 2, 2);
  const auto corner = [&](float share) {
    return graph.add_node("corner",
                          graph::Elementwise{{{Function::multiply, -1, share}, {Function::add, 1}}},
                          {sizes, centres}, graph.shape(sizes));
  };
  const std::vector parts{corner(-0.5F), corner(0.5F), table.slice("verdicts", 4, 2)};
  const graph::Value plain = graph.values[graph.outputs.front()];
  graph.outputs = {graph.add_node(plain.name, graph::Concat{2}, parts, plain.shape)};
}

ExtraOutput split_off_angles(graph::Graph& graph, const graph::OnnxModel& model) {
  const std::vector<graph::Port> outputs = output_ports(graph);
  if (outputs.size() != 1 || !is_table(outputs[0].shape)) {
    refuse(fmt::format("it gives {}, and not one table", describe_ports(outputs)));
  }
  ExtraColumns table(graph, model, graph.outputs.front());
  if (!table.can_spare(1)) {
    refuse(fmt::format("it gives {}, which is not a box, scores and an angle",
                       describe_ports(outputs)));
  }
  // A sigmoid's range is made half a turn wide.
  const graph::Formula angle = table.trace(table.columns() - 1);
  if (const graph::Term* share = angle.only(graph::Term::Kind::share);
      share != nullptr && (share->weight < 1.5F || share->weight > 7)) {
    refuse("its last column is not an angle in radians");
  }
  const graph::ValueId angles = table.split_off("angles", 1);
  if (table.is_ranked()) {
    give_corners(graph, table);
  }
  return {angles, {result::ExtraKind::corners, 1, corner_values}};
}

void write_corners(std::string& out, const result::Extras& extras, const result::Extra& extra) {
  const std::span<const float> values = extras[extra];
  out += R"(,"corners":[)";
  for (std::size_t at = 0; at < values.size(); at += 2) {
    append_separator(out);
    append_number(out += '[', values[at], pixel_decimals);
    append_number(out += ',', values[at + 1], pixel_decimals);
    out += ']';
  }
  out += ']';
}

void draw_corners(Canvas& canvas, const result::Extras& extras, const result::Extra& extra,
                  Colour colour) {
  const std::span<const float> values = extras[extra];
  std::array<Position, corner_values / 2> corners;
  for (std::size_t corner = 0; corner < corners.size(); ++corner) {
    corners.at(corner) = {values[2 * corner], values[2 * corner + 1]};
  }
  canvas.outline(corners, colour);
}

}  // namespace

constinit const Task oriented{.name = "oriented",
                              .kind = result::ExtraKind::corners,
                              .claims = is_oriented_model,
                              .split = split_off_angles,
                              .write = write_corners,
                              .draw = draw_corners};

}  // namespace saccade::tasks
