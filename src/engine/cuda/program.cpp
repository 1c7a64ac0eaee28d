#include "engine/cuda/program.h"

#include <algorithm>
#include <future>
#include <set>
#include <utility>

#include "base/log.h"
#include "base/threads/cores.h"
#include "base/threads/parallel.h"
#include "base/timing/phase.h"
#include "engine/cuda/matmul.h"
#include "graph/plan/adapt.h"
#include "graph/plan/precision.h"
#include "kernels/conv/tiled_conv.h"
#include "kernels/layers/attention.h"
#include "kernels/layers/chain.h"
#include "kernels/layers/excitation.h"
#include "kernels/layers/pyramid.h"
#include "kernels/layers/routines.h"
#include "kernels/layers/rows.h"
#include "kernels/layers/splice.h"

namespace saccade::engine::cuda {
namespace {

kernels::ImageShape image_shape(const graph::Plan& plan, const graph::View& view) {
  const auto size = [&](int axis) { return static_cast<int>(view.shape[axis]); };
  return {size(0),
          size(2),
          size(3),
          size(1),
          static_cast<int>(view.strides[3]),
          plan.storages[view.storage].element};
}

kernels::ConvShape conv_shape(const graph::Plan& plan, const graph::ConvStep& step) {
  const graph::Conv& conv = step.conv;
  kernels::ConvShape shape{
      .input = image_shape(plan, step.input),
      .output = image_shape(plan, step.output),
      .residual_pitch = step.residual ? image_shape(plan, *step.residual).pitch : 0,
      .window = conv.window,
      .groups = conv.groups,
      .group_channels = static_cast<int>(conv.weights->shape[1]),
      .group_filters = static_cast<int>(conv.weights->shape[0]) / conv.groups,
      .epilogue = conv.epilogue};
  // Padded channels join the one group, or get a group each.
  if (conv.groups == 1) {
    shape.group_channels = shape.input.channels;
    shape.group_filters = shape.output.channels;
  } else if (shape.is_depthwise()) {
    shape.groups = shape.input.channels;
  }
  return shape;
}

kernels::Excitation excitation(const graph::Plan& plan, const graph::ExcitationStep& step) {
  kernels::Excitation block{
      .input = image_shape(plan, step.input),
      .output_pitch = image_shape(plan, step.output).pitch,
      .squeezed = static_cast<int>(step.squeeze.weights->shape[0] + 3) / 4 * 4,
      .squeeze_epilogue = step.squeeze.epilogue,
      .expand_epilogue = step.expand.epilogue,
      .link_count = static_cast<int>(step.gate.size())};
  std::ranges::copy(step.gate, block.gate.begin());
  return block;
}

std::size_t workspace_for(const graph::Plan& plan, const graph::Step& step,
                          const Convolutions& convolutions) {
  if (const auto* conv = std::get_if<graph::ConvStep>(&step.work)) {
    return convolutions.at(to_string(conv_shape(plan, *conv))).workspace_bytes;
  }
  const auto* block = std::get_if<graph::ExcitationStep>(&step.work);
  return block != nullptr ? kernels::workspace_bytes(excitation(plan, *block)) : 0;
}

// Where a view starts: at a constant, or in whichever arena the program runs on.
struct Address {
  std::byte* constant = nullptr;
  std::size_t offset = 0;

  void* in(std::byte* arena) const { return (constant != nullptr ? constant : arena) + offset; }
};

// Turns each kind of step into its launch.
struct Lowering {
  Address address(const graph::View& view) const {
    const graph::Storage& storage = plan.storages[view.storage];
    const std::size_t offset = view.offset * element_size(storage.element);
    if (storage.constant) {
      return {reinterpret_cast<std::byte*>(weights.constant(storage.constant)), offset};
    }
    return {nullptr, storage.arena_offset + offset};
  }

  kernels::ChainOperand operand(const graph::View& view) const {
    kernels::ChainOperand result{.element = plan.storages[view.storage].element};
    std::copy(view.strides.begin(), view.strides.end(), result.strides.begin());
    return result;
  }

  kernels::RoutineOperand routine_operand(const graph::View& view) const {
    kernels::RoutineOperand result{.element = plan.storages[view.storage].element};
    std::copy(view.strides.begin(), view.strides.end() - max_own_axes, result.strides.begin());
    std::copy_n(view.shape.end() - max_own_axes, max_own_axes, result.own_sizes.begin());
    std::copy_n(view.strides.end() - max_own_axes, max_own_axes, result.own_strides.begin());
    return result;
  }

  auto rows(const graph::View& input, const graph::View& output) const {
    const kernels::Rows unbound{.count = static_cast<int>(input.shape[0]),
                                .length = static_cast<int>(input.shape[1]),
                                .input_element = plan.storages[input.storage].element,
                                .output_element = plan.storages[output.storage].element};
    return [unbound, from = address(input), to = address(output)](std::byte* arena) {
      kernels::Rows bound = unbound;
      bound.input = from.in(arena);
      bound.output = to.in(arena);
      return bound;
    };
  }

  auto heads(const graph::View& view) const {
    return [start = address(view), strides = operand(view).strides](std::byte* arena) {
      return kernels::Heads{start.in(arena), strides[0], strides[1], strides[2]};
    };
  }

  auto chain(const graph::ChainStep& step) const {
    kernels::Chain unbound{.rank = static_cast<int>(step.output.shape.size()),
                           .output = operand(step.output),
                           .link_count = static_cast<int>(step.links.size())};
    std::copy(step.output.shape.begin(), step.output.shape.end(), unbound.shape.begin());
    std::copy(step.links.begin(), step.links.end(), unbound.links.begin());
    std::vector<Address> inputs;
    for (const graph::View& input : step.inputs) {
      unbound.inputs.at(unbound.input_count++) = operand(input);
      inputs.push_back(address(input));
    }
    return [unbound, inputs, output = address(step.output)](std::byte* arena) {
      kernels::Chain bound = unbound;
      bound.output.data = output.in(arena);
      for (std::size_t index = 0; index < inputs.size(); ++index) {
        bound.inputs[index].data = inputs[index].in(arena);
      }
      return bound;
    };
  }

  Launch operator()(const graph::ConvStep& step) const {
    const kernels::ConvShape shape = conv_shape(plan, step);
    const Convolution& chosen = convolutions.at(to_string(shape));
    // What was written last is likeliest to be in the cache still, so layers go to and fro.
    const bool backwards = chosen.can_run_backwards && !written_backwards[step.input.storage];
    written_backwards[step.output.storage] = backwards;
    return [convolution = chosen, backwards, input = address(step.input),
            filters = weights.filters(step.conv, shape), bias = weights.bias(step.conv, shape),
            residual = step.residual ? std::optional(address(*step.residual)) : std::nullopt,
            output = address(step.output)](std::byte* arena, const Queue& queue) {
      convolution.launch({input.in(arena), filters, bias, residual ? residual->in(arena) : nullptr,
                          output.in(arena), backwards},
                         queue);
    };
  }

  Launch operator()(const graph::SeparableStep& step) const {
    kernels::Separable layer{image_shape(plan, step.input), image_shape(plan, step.output),
                             step.depthwise.window, step.depthwise.epilogue,
                             step.pointwise.epilogue};
    layer.weights = weights.separable(step, layer);
    return [layer, input = address(step.input), output = address(step.output)](std::byte* arena,
                                                                               const Queue& queue) {
      kernels::Separable bound = layer;
      bound.input = input.in(arena);
      bound.output = output.in(arena);
      kernels::launch_separable_conv(bound, queue.stream.view());
    };
  }

  Launch operator()(const graph::ExcitationStep& step) const {
    kernels::Excitation block = excitation(plan, step);
    block.weights = weights.excitation(step, block);
    return [block, input = address(step.input), output = address(step.output)](std::byte* arena,
                                                                               const Queue& queue) {
      kernels::launch_excitation(block, input.in(arena), output.in(arena),
                                 queue.workspace.data<float>(), queue.stream.view());
    };
  }

  Launch operator()(const graph::MaxPoolStep& step) const {
    return [window = step.window, levels = step.levels, from = image_shape(plan, step.input),
            to = image_shape(plan, step.output), input = address(step.input),
            output = address(step.output)](std::byte* arena, const Queue& queue) {
      if (levels > 1) {
        kernels::launch_pool_pyramid(window, levels, from, input.in(arena), to.pitch,
                                     output.in(arena), queue.stream.view());
      } else {
        kernels::launch_max_pool(window, from, input.in(arena), to, output.in(arena),
                                 queue.stream.view());
      }
    };
  }

  Launch operator()(const graph::AttentionStep& step) const {
    const auto size = [](const graph::View& view, int axis) {
      return static_cast<int>(view.shape[axis]);
    };
    const float* const bias = step.bias ? weights.constant(step.bias) : nullptr;
    const std::int64_t scores =
        std::int64_t{size(step.queries, 1)} * size(step.queries, 2) * size(step.keys, 2);
    const kernels::Attention unbound{
        .samples = size(step.queries, 0),
        .heads = size(step.queries, 1),
        .query_count = size(step.queries, 2),
        .key_count = size(step.keys, 2),
        .widths = {size(step.keys, 3), size(step.values, 3)},
        .scale = step.scale,
        .bias = bias,
        .windows = step.bias ? static_cast<int>(std::ssize(step.bias->reals) / scores) : 1};
    const int multiprocessors = device.multiprocessors;
    const bool on_hopper = device.has_hopper_features() && kernels::has_tiled_conv();
    return [unbound, multiprocessors, on_hopper, queries_in = heads(step.queries),
            keys_in = heads(step.keys), values_in = heads(step.values),
            output_in = heads(step.output)](std::byte* arena, const Queue& queue) {
      kernels::Attention bound = unbound;
      bound.queries = queries_in(arena);
      bound.keys = keys_in(arena);
      bound.values = values_in(arena);
      bound.output = output_in(arena);
      if (on_hopper && kernels::suits_hopper(bound, multiprocessors)) {
        kernels::launch_hopper_attention(bound, multiprocessors, queue.stream.view());
      } else {
        kernels::launch_attention(bound, queue.stream.view());
      }
    };
  }

  Launch operator()(const graph::MatMulStep& step) const {
    blas = blas ? blas : make_blas_handle();
    return [product = std::make_shared<const MatMul>(blas, step,
                                                     plan.storages[step.output.storage].element),
            left = address(step.left), right = address(step.right),
            output = address(step.output)](std::byte* arena, const Queue& queue) {
      product->launch(left.in(arena), right.in(arena), output.in(arena), queue.stream.view());
    };
  }

  Launch operator()(const graph::SoftmaxStep& step) const {
    return [rows_in = rows(step.input, step.output)](std::byte* arena, const Queue& queue) {
      kernels::launch_softmax(rows_in(arena), queue.stream.view());
    };
  }

  Launch operator()(const graph::LayerNormStep& step) const {
    return [rows_in = rows(step.input, step.output), scale = weights.constant(step.norm.scale),
            bias = weights.constant(step.norm.bias),
            epsilon = step.norm.epsilon](std::byte* arena, const Queue& queue) {
      kernels::launch_layer_norm(rows_in(arena), scale, bias, epsilon, queue.stream.view());
    };
  }

  Launch operator()(const graph::ChainStep& step) const {
    return [chain_in = chain(step)](std::byte* arena, const Queue& queue) {
      kernels::launch_chain(chain_in(arena), queue.stream.view());
    };
  }

  Launch operator()(const graph::SpliceStep& step) const {
    std::vector<decltype(chain(step.parts[0]))> parts;
    parts.reserve(step.parts.size());
    for (const graph::ChainStep& part : step.parts) {
      parts.push_back(chain(part));
    }
    return [parts](std::byte* arena, const Queue& queue) {
      kernels::Splice splice;
      for (const auto& part_in : parts) {
        splice.parts.at(splice.part_count++) = part_in(arena);
      }
      kernels::launch_splice(splice, queue.stream.view());
    };
  }

  Launch operator()(const graph::RoutineStep& step) const {
    kernels::RoutineOperands operands{
        .rank = static_cast<int>(step.output.shape.size()) - max_own_axes,
        .output = routine_operand(step.output)};
    std::copy_n(step.output.shape.begin(), operands.rank, operands.shape.begin());
    std::vector<Address> inputs;
    for (const graph::View& input : step.inputs) {
      operands.inputs.at(inputs.size()) = routine_operand(input);
      inputs.push_back(address(input));
    }
    return [routine = step.routine, operands, inputs, output = address(step.output)](
               std::byte* arena, const Queue& queue) {
      kernels::RoutineOperands bound = operands;
      bound.output.data = output.in(arena);
      for (std::size_t index = 0; index < inputs.size(); ++index) {
        bound.inputs[index].data = inputs[index].in(arena);
      }
      kernels::launch_routine(routine, bound, queue.stream.view());
    };
  }

  const gpu::Device& device;
  const graph::Plan& plan;
  const Convolutions& convolutions;
  Weights& weights;
  BlasHandle& blas;  // Made on first use: most detectors need none, and it is slow to start.
  mutable std::map<int, bool> written_backwards;  // By storage.
};

// Marks where a launch begins, for side streams that have no step to wait for.
constexpr std::size_t fork_event = 0;

std::map<int, std::size_t> number_events(const graph::Plan& plan) {
  std::map<int, std::size_t> events;
  const auto add = [&](const std::vector<int>& steps) {
    for (const int step : steps) {
      events.emplace(step, fork_event + 1 + events.size());
    }
  };
  for (const graph::Step& step : plan.steps) {
    add(step.waits);
  }
  add(plan.joins);
  return events;
}

// Rounding and reordering them is most of the work, and cores can share that.
void upload_filters(const graph::Plan& plan, Weights& weights, const gpu::Device& device) {
  constexpr int most_workers = 4;
  in_parallel(plan.steps.size(), std::min(available_cores(), most_workers),
              [&](std::size_t index, std::size_t /*worker*/) {
                if (const auto* step = std::get_if<graph::ConvStep>(&plan.steps[index].work)) {
                  gpu::use_device(device.index);
                  const kernels::ConvShape shape = conv_shape(plan, *step);
                  weights.filters(step->conv, shape);
                  weights.bias(step->conv, shape);
                }
              });
  log_phase("the weights are on the card");
}

}  // namespace

void Program::launch(const Context& context, std::size_t first) const {
  // An event of a step before `first` may be from outside a capture, which must not wait for it.
  const auto await = [&](const Queue& queue, const std::vector<int>& steps) {
    bool waited = false;
    for (const int step : steps) {
      if (std::cmp_greater_equal(step, first)) {
        queue.stream.wait(context.events[events.at(step)].get());
        waited = true;
      }
    }
    return waited;
  };
  context.events[fork_event].record(context.stream.view());
  std::set<int> forked{0};
  for (std::size_t index = first; index < launches.size(); ++index) {
    const graph::Step& step = plan.steps[index];
    const Queue& queue = context.queue(step.stream);
    const bool waited = await(queue, step.waits);
    if (forked.insert(step.stream).second && !waited) {
      queue.stream.wait(context.events[fork_event].get());
    }
    launches[index](context.arena.data(), queue);
    if (const auto event = events.find(static_cast<int>(index)); event != events.end()) {
      context.events[event->second].record(queue.stream.view());
    }
  }
  await(context, plan.joins);
}

void Program::launch_step(const Context& context, std::size_t step) const {
  launches[step](context.arena.data(), context);
}

CardGraph::CardGraph(const graph::Graph& original) {
  const Precision precision = graph::layer_precision(original);
  if (precision != original.precision) {
    log::warning(
        "the model has weights that FP16 cannot hold, so it runs in FP32, which is slower");
  }
  layout = layout_for(precision);
  graph = graph::adapt(original, layout);
}

Programs::Programs(const CardGraph& model, std::span<const int> batches, graph::Feed feed,
                   const gpu::Device& device) {
  std::vector<kernels::ConvShape> shapes;
  for (const int batch : batches) {
    programs_.push_back({graph::make_plan(model.graph, batch, model.layout, feed)});
    for (const graph::Step& step : programs_.back().plan.steps) {
      if (const auto* conv = std::get_if<graph::ConvStep>(&step.work)) {
        shapes.push_back(conv_shape(programs_.back().plan, *conv));
      }
    }
  }
  log_phase("the network is laid out");
  std::future<void> uploading = std::async(
      std::launch::async, [&] { upload_filters(programs_.front().plan, weights_, device); });
  const Convolutions convolutions = choose_convolutions(shapes, device, [&] { uploading.get(); });
  BlasHandle blas;
  for (Program& program : programs_) {
    const Lowering lowering{device, program.plan, convolutions, weights_, blas};
    for (const graph::Step& step : program.plan.steps) {
      program.launches.push_back(std::visit(lowering, step.work));
    }
    program.events = number_events(program.plan);
    reserve_for(program, convolutions);
  }
}

void Programs::reserve_for(const Program& program, const Convolutions& convolutions) {
  arena_bytes_ = std::max(arena_bytes_, program.plan.arena_bytes);
  event_count_ = std::max(event_count_, fork_event + 1 + program.events.size());
  for (const graph::Step& step : program.plan.steps) {
    workspace_bytes_.resize(std::max<std::size_t>(workspace_bytes_.size(), step.stream + 1));
    const std::size_t bytes = workspace_for(program.plan, step, convolutions);
    // Any step may be launched alone, on stream 0.
    for (const int stream : {0, step.stream}) {
      workspace_bytes_[stream] = std::max(workspace_bytes_[stream], bytes);
    }
  }
}

Context Programs::make_context() const {
  return {arena_bytes_, workspace_bytes_[0], std::span(workspace_bytes_).subspan(1), event_count_};
}

}  // namespace saccade::engine::cuda
