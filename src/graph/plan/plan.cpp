#include "graph/plan/plan.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "graph/attention.h"
#include "graph/plan/arena.h"
#include "graph/plan/excitation.h"
#include "graph/plan/placement.h"
#include "graph/plan/schedule.h"
#include "graph/plan/separable.h"
#include "graph/plan/step_fusion.h"
#include "graph/routine.h"

namespace saccade::graph {
namespace {

int last_axis(const Shape& shape) {
  return static_cast<int>(shape.size() - 1);
}

Shape with_front(std::int64_t first, Shape rest) {
  rest.insert(rest.begin(), first);
  return rest;
}

// Broadcasts a sample's axes by NumPy's rules, keeping the batch in front.
View broadcast_samples(View view, const Shape& shape) {
  const std::size_t missing = shape.size() - view.shape.size();
  view.shape.insert(view.shape.begin() + 1, missing, 1);
  view.strides.insert(view.strides.begin() + 1, missing, 0);
  return broadcast(view, shape);
}

// Folds all the axes but the last `kept` into one.
Shape flattened(const Shape& shape, int kept) {
  return with_front(element_count({shape.begin(), shape.end() - kept}),
                    {shape.end() - kept, shape.end()});
}

// For a chain whose second input is the residual.
std::vector<Link> links_of(const Epilogue& epilogue) {
  std::vector<Link> links{{epilogue.activation, -1, epilogue.slope}};
  if (epilogue.residual != Residual::none) {
    links.insert(epilogue.residual == Residual::before_activation ? links.begin() : links.end(),
                 {Function::add, 1});
  }
  return links;
}

// Turns each node into steps, copying a value only when a step cannot read it where it lies.
class Planner {
 public:
  Planner(const Graph& graph, int batch, const Layout& layout, Feed feed)
      : graph_(graph),
        layout_(layout),
        plan_{.batch = batch},
        placement_(graph, layout, plan_),
        views_(graph.values.size()) {
    for (std::size_t index = 0; index < graph.inputs.size(); ++index) {
      add_input(index, feed);
    }
    plan_.feed_steps = plan_.steps.size();
    if (layout.element == Element::f16) {
      separable_ = find_separable_layers(graph);
      attentions_ = find_attentions(graph, placement_);
      excitations_ = find_excitations(graph, placement_);
    }
    for (const Node& node : graph.nodes) {
      if (separable_.contains(node.output) || attentions_.inner.contains(node.output) ||
          excitations_.inner.contains(node.output)) {
        continue;
      }
      name_ = node.name;
      views_[node.output] = std::visit(
          [&](const auto& operation) { return lay_out(operation, node); }, node.operation);
    }
    for (std::size_t index = 0; index < graph.outputs.size(); ++index) {
      name_ = graph.values[graph.outputs[index]].name;
      copy(view_of(graph.outputs[index]), plan_.outputs[index]);
    }
    if (layout.strided_images) {
      fuse_pool_pyramids(plan_);
      splice_chains(plan_);
    }
    assign_arena(plan_, kept_, schedule(plan_, layout.streams));
  }

  Plan take() { return std::move(plan_); }

 private:
  void add_input(std::size_t index, Feed feed) {
    const ValueId value = graph_.inputs[index];
    name_ = graph_.values[value].name;
    if (feed == Feed::tensors) {
      const Shape shape = with_front(plan_.batch, graph_.input_shapes[index]);
      plan_.inputs.push_back(placement_.allocate(shape, Element::f32, last_axis(shape)));
      kept_.push_back(plan_.inputs.back().storage);
      views_[value] = plan_.inputs.back();
      if (index > 0 || !is_convolved(value)) {
        return;
      }
    }
    const View image = allocate_pixels(placement_.shape(value), image_channel_axis);
    const int block = graph_.input_block;
    plan_.image = {image.storage, block, static_cast<int>(image.strides.back())};
    kept_.push_back(image.storage);
    if (feed == Feed::tensors) {
      const Shape& size = graph_.input_shapes[index];
      const std::int64_t samples = plan_.batch * size[0];
      const Shape from{samples, size[1], size[2] / block, block, size[3] / block, block};
      const View blocks = transposed(reshaped(*views_[value], from).value(), {0, 3, 5, 1, 2, 4});
      clear_padding(image);
      copy(blocks, reshaped(image, blocks.shape).value());
    }
    views_[value] = image;
  }

  bool is_convolved(ValueId value) const {
    return std::any_of(graph_.nodes.begin(), graph_.nodes.end(), [&](const Node& node) {
      return std::holds_alternative<Conv>(node.operation) && node.inputs[0] == value;
    });
  }

  View view_of(ValueId value) {
    if (!views_[value]) {
      const TensorPtr& constant = graph_.values[value].constant;
      plan_.storages.push_back({Element::f32, element_count(constant->shape), constant});
      const auto storage = static_cast<int>(plan_.storages.size() - 1);
      views_[value] = broadcast(dense_view(storage, constant->shape), placement_.shape(value));
    }
    return *views_[value];
  }

  template <typename Work>
  void add_step(Work work) {
    plan_.steps.push_back({name_, std::move(work)});
  }

  void add_chain(ChainStep chain) {
    std::vector<View*> views{&chain.output};
    for (View& input : chain.inputs) {
      views.push_back(&input);
    }
    simplify(views);
    add_step(std::move(chain));
  }

  void copy(const View& from, const View& to) {
    if (!same_elements(from, to)) {
      add_chain({{}, {from}, to});
    }
  }

  Element element_of(const View& view) const { return plan_.storages[view.storage].element; }

  // Whether a layer may use the memory that the view starts at.
  bool suits_layers(const View& view) const {
    return !plan_.storages[view.storage].constant && view.offset % layout_.channel_multiple == 0;
  }

  // Pixels: views in the form that ConvStep describes.

  View allocate_pixels(const Shape& shape, int axis) {
    View view = placement_.allocate(shape, layout_.element, axis, layout_.channel_multiple);
    padded_channels_[view.storage] = shape[axis];
    return view;
  }

  // Padding is multiplied by zero weights, so it only has to be finite. Layers leave it so.
  void clear_padding(const View& view) {
    const std::int64_t elements = plan_.storages[view.storage].elements;
    if (elements != element_count(view.shape)) {
      add_chain({{}, {}, dense_view(view.storage, {elements})});
    }
  }

  std::optional<View> as_pixels(const View& view, int axis) const {
    const View turned = transposed(view, moving_to_end(axis, view.shape.size()));
    const std::optional<View> rows = reshaped(turned, flattened(turned.shape, 1));
    if (!rows || !suits_layers(view) || element_of(view) != layout_.element) {
      return std::nullopt;
    }
    const int multiple = layout_.channel_multiple;
    const std::int64_t used = rows->shape[1];
    const std::int64_t channels = (used + multiple - 1) / multiple * multiple;
    const std::int64_t pitch = rows->shape[0] == 1 ? channels : rows->strides[0];
    const auto padded = padded_channels_.find(view.storage);
    const bool has_padding = padded != padded_channels_.end() && padded->second == used &&
                             pitch == channels && view.offset % pitch == 0;
    const bool spaced = layout_.strided_images && pitch > channels && pitch % multiple == 0;
    if ((used > 1 && rows->strides[1] != 1) || (channels != used && !has_padding) ||
        (pitch != channels && !spaced)) {
      return std::nullopt;
    }
    const bool is_image = axis != last_axis(view.shape);
    const std::int64_t height = is_image ? view.shape[3] : rows->shape[0];
    const std::int64_t width = is_image ? view.shape[4] : 1;
    return View{view.storage,
                view.offset,
                {rows->shape[0] / height / width, channels, height, width},
                {height * width * pitch, 1, width * pitch, pitch}};
  }

  View read_pixels(ValueId value, int axis) {
    const View view = view_of(value);
    if (std::optional<View> pixels = as_pixels(view, axis)) {
      return std::move(*pixels);
    }
    const View copied = allocate_pixels(view.shape, axis);
    clear_padding(copied);
    copy(view, copied);
    return as_pixels(copied, axis).value();
  }

  View place_pixels(ValueId value, int axis) {
    const std::optional<View>& wish = placement_.wish(value);
    return wish && as_pixels(*wish, axis) ? *wish : allocate_pixels(placement_.shape(value), axis);
  }

  // Matrices: dense views of the last `rank` axes, one after another.

  std::optional<View> as_dense(const View& view, int rank) const {
    if (!suits_layers(view) || !is_dense(view)) {
      return std::nullopt;
    }
    const Shape shape = flattened(view.shape, rank);
    return View{view.storage, view.offset, shape, dense_strides(shape)};
  }

  View read_dense(const View& view, int rank, Element element) {
    if (std::optional<View> dense = as_dense(view, rank); dense && element_of(view) == element) {
      return std::move(*dense);
    }
    const View copied = placement_.allocate(view.shape, element, last_axis(view.shape));
    copy(view, copied);
    return as_dense(copied, rank).value();
  }

  View place_dense(ValueId value) {
    const std::optional<View>& wish = placement_.wish(value);
    const Shape shape = placement_.shape(value);
    const Element element = placement_.element(value);
    return wish && as_dense(*wish, 1) && element_of(*wish) == element
               ? *wish
               : placement_.allocate(shape, element, last_axis(shape));
  }

  View read_rows(ValueId value) {
    const View view = view_of(value);
    return read_dense(view, 1, element_of(view));
  }

  View read_matrices(ValueId value, Shape shape) {
    const View given = view_of(value);
    std::copy(given.shape.end() - 2, given.shape.end(), shape.end() - 2);
    const View view = broadcast_samples(given, shape);
    const int rows = last_axis(shape) - 1;
    if (view.strides[rows] != 1 || view.strides.back() == 1) {
      return read_dense(view, 2, layout_.element);
    }
    return transposed(
        read_dense(transposed(view, moving_to_end(rows, shape.size())), 2, layout_.element),
        {0, 2, 1});
  }

  // Heads: views in the form that AttentionStep describes.

  View read_heads(ValueId value, bool turned) {
    const View given = view_of(value);
    const int rows = last_axis(given.shape) - 1;
    const View view = turned ? transposed(given, moving_to_end(rows, given.shape.size())) : given;
    const Shape shape = flattened(view.shape, 3);
    const auto aligned = [&](std::int64_t stride) {
      return stride % layout_.channel_multiple == 0;
    };
    std::optional<View> heads = reshaped(view, shape);
    if (heads && suits_layers(view) && element_of(view) == layout_.element &&
        heads->strides[3] == 1 &&
        std::ranges::all_of(std::span(heads->strides).first(3), aligned)) {
      return std::move(*heads);
    }
    return read_dense(view, 3, layout_.element);
  }

  // Each of these returns where the node's output lies.

  View convolve(Conv conv, const Node& node, int axis) {
    ConvStep step{std::move(conv), read_pixels(node.inputs[0], axis)};
    const bool widens = placement_.element(node.output) != layout_.element;
    const Epilogue later = widens ? std::exchange(step.conv.epilogue, {}) : Epilogue{};
    if (step.conv.epilogue.residual != Residual::none) {
      step.residual = read_pixels(node.inputs[1], axis);
    }
    View written = place_pixels(node.output, axis);
    step.output = as_pixels(written, axis).value();
    add_step(std::move(step));
    if (!widens) {
      return written;
    }
    View output = placement_.anywhere(node.output);
    ChainStep chain{links_of(later), {written}, output};
    if (later.residual != Residual::none) {
      chain.inputs.push_back(view_of(node.inputs[1]));
    }
    add_chain(std::move(chain));
    return output;
  }

  View lay_out(const Conv& conv, const Node& node) {
    const auto depthwise = separable_.find(node.inputs[0]);
    if (depthwise == separable_.end()) {
      return convolve(conv, node, image_channel_axis);
    }
    View output = place_pixels(node.output, image_channel_axis);
    add_step(SeparableStep{std::get<Conv>(depthwise->second->operation), conv,
                           read_pixels(depthwise->second->inputs[0], image_channel_axis),
                           as_pixels(output, image_channel_axis).value()});
    return output;
  }

  View lay_out(const Linear& linear, const Node& node) {
    return convolve({linear.weights, linear.bias, {}, 1, linear.epilogue}, node,
                    last_axis(placement_.shape(node.output)));
  }

  View lay_out(const MaxPool& pool, const Node& node) {
    View output = place_pixels(node.output, image_channel_axis);
    add_step(MaxPoolStep{pool.window, read_pixels(node.inputs[0], image_channel_axis),
                         as_pixels(output, image_channel_axis).value()});
    return output;
  }

  View attend(const Attention& attention, const Node& node) {
    AttentionStep step{attention.scale, read_heads(attention.queries, false),
                       read_heads(attention.keys, true),
                       read_heads(attention.values, attention.turned)};
    step.bias = attention.bias;
    // The layer after it takes all the heads of one place together.
    const Shape& size = step.queries.shape;
    const Shape stored{size[0], size[2], size[1], step.values.shape[3]};
    step.output = transposed(placement_.allocate(stored, layout_.element, 3), {0, 2, 1, 3});
    const View output = attention.turned ? transposed(step.output, {0, 1, 3, 2}) : step.output;
    add_step(std::move(step));
    return reshaped(output, placement_.shape(node.output)).value();
  }

  View lay_out(const MatMul& /*product*/, const Node& node) {
    if (attentions_.by_result.contains(node.output)) {
      return attend(attentions_.by_result.at(node.output), node);
    }
    View output = place_dense(node.output);
    add_step(MatMulStep{read_matrices(node.inputs[0], output.shape),
                        read_matrices(node.inputs[1], output.shape), as_dense(output, 2).value()});
    return output;
  }

  View lay_out(const Softmax& /*softmax*/, const Node& node) {
    View output = place_dense(node.output);
    add_step(SoftmaxStep{read_rows(node.inputs[0]), as_dense(output, 1).value()});
    return output;
  }

  View lay_out(const LayerNorm& norm, const Node& node) {
    View output = place_dense(node.output);
    add_step(LayerNormStep{norm, read_rows(node.inputs[0]), as_dense(output, 1).value()});
    return output;
  }

  View excite(const Excitation& block, const Node& node) {
    View output = place_pixels(node.output, image_channel_axis);
    add_step(ExcitationStep{block.squeeze, block.expand, block.gate,
                            read_pixels(block.picture, image_channel_axis),
                            as_pixels(output, image_channel_axis).value()});
    return output;
  }

  View lay_out(const Elementwise& elementwise, const Node& node) {
    if (excitations_.by_result.contains(node.output)) {
      return excite(excitations_.by_result.at(node.output), node);
    }
    View output = placement_.anywhere(node.output);
    ChainStep chain{elementwise.links, {}, output};
    for (const ValueId input : node.inputs) {
      chain.inputs.push_back(broadcast_samples(view_of(input), output.shape));
    }
    add_chain(std::move(chain));
    return output;
  }

  View lay_out(const Reshape& /*reshape*/, const Node& node) {
    const View input = view_of(node.inputs[0]);
    const Shape shape = placement_.shape(node.output);
    if (std::optional<View> view = reshaped(input, shape)) {
      return std::move(*view);
    }
    View output = placement_.anywhere(node.output);
    if (!reshaped(output, input.shape)) {
      output = placement_.allocate(shape, plan_.storages[output.storage].element, last_axis(shape));
    }
    copy(input, reshaped(output, input.shape).value());
    return output;
  }

  View lay_out(const Transpose& transpose, const Node& node) {
    return transposed(view_of(node.inputs[0]), behind_batch(transpose.permutation));
  }

  View lay_out(const Slice& slice, const Node& node) {
    return sliced(view_of(node.inputs[0]), with_front(0, slice.starts), with_front(1, slice.steps),
                  placement_.shape(node.output));
  }

  View lay_out(const Concat& concat, const Node& node) {
    View output = placement_.anywhere(node.output);
    std::int64_t start = 0;
    for (const ValueId input : node.inputs) {
      const std::int64_t length = graph_.shape(input)[concat.axis];
      copy(view_of(input), narrowed(output, concat.axis + 1, start, length));
      start += length;
    }
    return output;
  }

  View lay_out(const Repeat& /*repeat*/, const Node& node) {
    const View input = view_of(node.inputs[0]);
    View output = placement_.anywhere(node.output);
    View repeated{input.storage, input.offset, {}, {}};
    for (std::size_t axis = 0; axis < input.shape.size(); ++axis) {
      repeated.shape.insert(repeated.shape.end(),
                            {input.shape[axis], output.shape[axis] / input.shape[axis]});
      repeated.strides.insert(repeated.strides.end(), {input.strides[axis], 0});
    }
    copy(repeated, reshaped(output, repeated.shape).value());
    return output;
  }

  View lay_out(const Apply& apply, const Node& node) {
    std::vector<View> inputs(node.inputs.size());
    std::ranges::transform(node.inputs, inputs.begin(), [&](ValueId id) { return view_of(id); });
    View output = placement_.anywhere(node.output);
    add_step(make_routine_step(apply, inputs, output, 1));
    return output;
  }

  const Graph& graph_;
  Layout layout_;
  Plan plan_;
  Placement placement_;
  std::vector<std::optional<View>> views_;
  std::map<int, std::int64_t> padded_channels_;  // For storages of whole pixels: channels in use.
  std::map<ValueId, const Node*> separable_;     // Laid out with the layer that reads them.
  Attentions attentions_;
  Excitations excitations_;
  std::vector<int> kept_;
  std::string name_;  // Of the steps being added.
};

}  // namespace

Plan make_plan(const Graph& graph, int batch, const Layout& layout, Feed feed) {
  return Planner(graph, batch, layout, feed).take();
}

}  // namespace saccade::graph
