#include "engine/cpu/conv/onednn_convolution.h"

#include <algorithm>
#include <oneapi/dnnl/dnnl.hpp>

#include "base/error.h"
#include "engine/cpu/chain.h"

// The only file that knows how oneDNN 2 and 3 differ.
namespace saccade::engine::cpu {
namespace {

using Dims = dnnl::memory::dims;
using Description = dnnl::memory::desc;
using Tag = dnnl::memory::format_tag;
using Choice = dnnl::convolution_forward::primitive_desc;

const dnnl::engine& host() {
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  return engine;
}

Description describe(const Dims& dims, Tag tag) {
  return {dims, dnnl::memory::data_type::f32, tag};
}

Description describe_image(const graph::View& view) {
  return describe(Dims(view.shape.begin(), view.shape.end()), Tag::nhwc);
}

Dims weight_dims(const graph::Conv& conv) {
  Dims dims(conv.weights->shape.begin(), conv.weights->shape.end());
  if (conv.groups > 1) {
    dims[0] /= conv.groups;
    dims.insert(dims.begin(), conv.groups);
  }
  return dims;
}

void append_eltwise(dnnl::post_ops& steps, dnnl::algorithm algorithm, float alpha) {
#if DNNL_VERSION_MAJOR >= 3
  steps.append_eltwise(algorithm, alpha, 0);
#else
  steps.append_eltwise(1, algorithm, alpha, 0);
#endif
}

// oneDNN's fast kernels can add the output's old values, but only before the activation.
dnnl::post_ops post_ops_for(const Epilogue& epilogue) {
  dnnl::post_ops steps;
  if (epilogue.residual == Residual::before_activation) {
    steps.append_sum();
  }
  switch (epilogue.activation) {
    case Function::identity:
      break;
    case Function::relu:
      append_eltwise(steps, dnnl::algorithm::eltwise_relu, 0);
      break;
    case Function::leaky_relu:
      append_eltwise(steps, dnnl::algorithm::eltwise_relu, epilogue.slope);
      break;
    case Function::sigmoid:
      append_eltwise(steps, dnnl::algorithm::eltwise_logistic, 0);
      break;
    case Function::silu:
      append_eltwise(steps, dnnl::algorithm::eltwise_swish, 1);
      break;
    default:
      throw Error("the CPU cannot fuse this activation into a convolution");
  }
  return steps;
}

Choice choose(const graph::ConvStep& step) {
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(post_ops_for(step.conv.epilogue));
  // With scratch memory of its own, a primitive could not serve two lanes at once.
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);

  const Window& window = step.conv.window;
  const Description input = describe_image(step.input);
  const Description output = describe_image(step.output);
  const Description weights = describe(weight_dims(step.conv), Tag::any);
  const Description bias = describe({step.output.shape[1]}, Tag::x);
  const Dims stride{window.stride[0], window.stride[1]};
  const Dims gaps{window.dilation[0] - 1, window.dilation[1] - 1};
  const Dims before{window.pad_before[0], window.pad_before[1]};
  const Dims after{window.pad_after[0], window.pad_after[1]};
  constexpr auto kind = dnnl::prop_kind::forward_inference;
  constexpr auto direct = dnnl::algorithm::convolution_direct;
#if DNNL_VERSION_MAJOR >= 3
  return Choice(host(), kind, direct, input, weights, bias, output, stride, gaps, before, after,
                attributes);
#else
  const dnnl::convolution_forward::desc operation(kind, direct, input, weights, bias, output,
                                                  stride, gaps, before, after);
  return {operation, attributes, host()};
#endif
}

dnnl::memory reordered(const graph::Tensor& tensor, const Description& from,
                       const Description& to) {
  dnnl::memory source(from, host(), const_cast<float*>(tensor.reals.data()));
  dnnl::memory result(to, host());
  dnnl::stream stream(host());
  dnnl::reorder(source, result).execute(stream, source, result);
  stream.wait();
  return result;
}

Task primitive_task(const graph::ConvStep& step, const Choice& choice) {
  const graph::Conv& conv = step.conv;
  const Description plain = describe(weight_dims(conv), conv.groups > 1 ? Tag::goihw : Tag::oihw);
  auto run = [primitive = dnnl::convolution_forward(choice),
              weights = reordered(*conv.weights, plain, choice.weights_desc()),
              bias = reordered(*conv.bias, choice.bias_desc(), choice.bias_desc()), choice,
              input = step.input, output = step.output](const Bindings& bindings) {
    dnnl::stream stream(host());
    primitive.execute(
        stream,
        {{DNNL_ARG_SRC, dnnl::memory(choice.src_desc(), host(), bindings.at(input))},
         {DNNL_ARG_WEIGHTS, weights},
         {DNNL_ARG_BIAS, bias},
         {DNNL_ARG_DST, dnnl::memory(choice.dst_desc(), host(), bindings.at(output))},
         {DNNL_ARG_SCRATCHPAD, dnnl::memory(choice.scratchpad_desc(), host(), bindings.scratch)}});
    stream.wait();
  };
  return {std::move(run), choice.scratchpad_desc().get_size()};
}

graph::View flattened(const graph::View& dense) {
  return {dense.storage, dense.offset, {graph::element_count(dense.shape)}, {1}};
}

Task in_turn(const Task& first, const Task& second) {
  const auto run = [first, second](const Bindings& bindings) {
    first.run(bindings);
    second.run(bindings);
  };
  return {run, std::max(first.scratch_bytes, second.scratch_bytes)};
}

Task with_residual(const graph::ConvStep& step, const Task& convolve) {
  const graph::View output = flattened(step.output);
  const graph::View residual = flattened(*step.residual);
  if (step.conv.epilogue.residual == Residual::before_activation) {
    return in_turn(compile_chain({{}, {residual}, output}), convolve);
  }
  return in_turn(convolve, compile_chain({{{Function::add, 1}}, {output, residual}, output}));
}

Convolution with_separate_epilogue(const graph::ConvStep& step) {
  graph::ConvStep bare = step;
  bare.conv.epilogue = {};
  const Choice choice = choose(bare);
  const Epilogue& epilogue = step.conv.epilogue;
  const graph::View output = flattened(step.output);
  const Task finish =
      compile_chain({{{Function::add, 1}, {epilogue.activation, -1, epilogue.slope}},
                     {output, flattened(*step.residual)},
                     output});
  return {in_turn(primitive_task(bare, choice), finish), choice.impl_info_str()};
}

}  // namespace

Convolution compile_onednn_convolution(const graph::ConvStep& step) {
  // oneDNN's depthwise kernel for SSE crashes adding old values that are not aligned to 16 bytes.
  if (step.conv.groups > 1 && step.conv.epilogue.residual == Residual::before_activation) {
    return with_separate_epilogue(step);
  }
  const Choice choice = choose(step);
  const Task convolve = primitive_task(step, choice);
  return {step.residual ? with_residual(step, convolve) : convolve, choice.impl_info_str()};
}

}  // namespace saccade::engine::cpu
