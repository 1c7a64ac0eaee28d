#include "engine/cuda/lane.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <thread>
#include <utility>

#include "base/frame_copy.h"
#include "base/stage_timer.h"
#include "kernels/preprocess.h"
#include "model/detector.h"

namespace saccade::engine::cuda {
namespace {

// The share of the card's time that timing the stages may take.
constexpr double affordable_cost = 0.01;

int timing_period(double cost, const Recorder* recorder) {
  const bool always = cost < affordable_cost || (recorder != nullptr && recorder->keeps_timeline());
  return always ? 1 : static_cast<int>(std::ceil(2 * cost / affordable_cost));
}

}  // namespace

CudaLane::CudaLane(const LaneSetup& setup, const std::string& name,
                   std::vector<double> timing_costs)
    : device_index_(setup.device.index),
      input_(setup.detector.input),
      score_output_(setup.detector.score_output),
      box_output_(setup.detector.box_output),
      largest_batch_(setup.programs.all().back().plan.batch),
      alone_(setup.lane_count == 1),
      timekeeper_(setup.timekeeper),
      row_{RowKind::lane, name},
      compute_row_{RowKind::stream, name + " compute"},
      timing_costs_(std::move(timing_costs)),
      context_(setup.programs.make_context()),
      uploader_(setup.options.transfer, device_index_, largest_batch_, name, setup.upload_order),
      postprocessor_(setup.detector.output, setup.detector.class_ids, largest_batch_,
                     setup.detector.least_scores),
      host_slots_(largest_batch_ * sizeof(FrameSlot)),
      slots_(host_slots_.size()),
      results_(setup.options.transfer, device_index_, postprocessor_.result_bytes(largest_batch_)) {
  std::uninitialized_fill_n(host_slots_.data<FrameSlot>(), largest_batch_, FrameSlot{});
  if (!results_.is_direct()) {
    device_results_ = gpu::DeviceBuffer(results_.size());
    // The rows past a frame's last box are downloaded too.
    gpu::check(cudaMemsetAsync(device_results_.data(), 0, results_.size(), context_.stream.view()),
               "clear memory");
  }
  if (setup.options.fetch_frames) {
    fetch_.emplace(setup.options.transfer, device_index_, name);
  }
  if (setup.options.completion == Completion::callback) {
    signal_.emplace();
  }
  std::generate_n(std::back_inserter(stage_starts_), stages.size(),
                  [] { return gpu::Event(gpu::Event::Use::timing); });
  for (const Program& program : setup.programs.all()) {
    add_size(program, setup.options.graph);
  }
  context_.stream.synchronize();
}

void CudaLane::add_size(const Program& program, bool as_graph) {
  Size& size = sizes_.emplace_back(Size{&program});
  const auto capture = [&](std::optional<gpu::GraphExec>& graph, bool timed) {
    if (as_graph && !graph) {
      graph.emplace(context_.stream.view(), [&] { enqueue(program, timed); });
    }
  };
  // Libraries load a kernel on its first launch, which must not happen inside a capture.
  enqueue(program, false);
  capture(size.timed, true);
  if (timing_costs_.size() < sizes_.size()) {
    capture(size.plain, false);
    timing_costs_.push_back(measure_timing_cost(size));
  }
  size.timing_period = timing_period(timing_costs_[sizes_.size() - 1], timekeeper_.recorder());
  if (size.timing_period > 1) {
    capture(size.plain, false);
  } else {
    size.plain.reset();
  }
}

double CudaLane::measure_timing_cost(const Size& size) const {
  constexpr int rounds = 5;
  std::array<float, 2> fastest{INFINITY, INFINITY};
  for (int round = 0; round < 2 * rounds; ++round) {
    const bool timed = round % 2 == 1;
    began_.record(context_.stream.view());
    launch(size, timed);
    finished_.record(context_.stream.view());
    finished_.synchronize();
    fastest[round % 2] = std::min(fastest[round % 2], finished_.milliseconds_since(began_));
  }
  return std::max(fastest[1] / fastest[0] - 1, 0.0F);
}

std::vector<std::vector<Detection>> CudaLane::detect(std::span<const Frame> frames) {
  gpu::use_device(device_index_);
  const auto count = static_cast<int>(frames.size());
  Size& size = size_for(frames.size());
  const bool timed = size.until_timed == 0;
  size.until_timed = (timed ? size.timing_period : size.until_timed) - 1;
  std::vector<std::vector<Detection>> detections;
  {
    const StageTimer timer(timekeeper_.recorder(), row_, Stage::batch, count);
    run(size, timed, frames);
    detections = read_results(count);
  }
  uploader_.report(frames, {host_slots_.data<FrameSlot>(), frames.size()}, timekeeper_);
  report(size, timed, count);
  return detections;
}

void CudaLane::run(Size& size, bool timed, std::span<const Frame> frames) {
  const std::vector<const std::uint8_t*> addresses = uploader_.send(frames, timekeeper_);
  fill_slots(frames, addresses, size.program->plan.batch);
  const gpu::StreamView stream = context_.stream.view();
  postprocessor_.set_least_scores(frames, stream);
  results_.open(stream);
  uploader_.precede(context_.stream, frames);
  const TimePoint enqueued_from = std::chrono::steady_clock::now();
  began_.record(stream);
  launch(size, timed);
  results_.close(stream);
  finished_.record(stream);
  if (fetch_) {
    uploader_.precede(fetch_->stream(), frames);
    fetch_->start(frames, addresses);
  }
  if (signal_) {
    signal_->await(stream);
  } else if (alone_) {
    wait_alone(size, enqueued_from);
  } else {
    finished_.synchronize();
  }
  if (fetch_) {
    fetch_->finish(frames, timekeeper_);
  }
}

// A thread that sleeps on an event can take 0.2 ms to wake, and with no other lane the card idles
// for all of that. So this one sleeps until shortly before the expected end, and then polls.
void CudaLane::wait_alone(Size& size, TimePoint enqueued_from) const {
  constexpr auto margin = std::chrono::microseconds(600);
  // Enqueuing takes time, and a pageable download even waits for the batch. So work that has begun
  // is taken to have begun as early as it could.
  TimePoint began_at = enqueued_from;
  if (!began_.is_done()) {
    began_.synchronize();
    began_at = std::chrono::steady_clock::now();
  }
  const auto elapsed = std::chrono::steady_clock::now() - began_at;
  std::this_thread::sleep_for(size.last_compute - margin - elapsed);
  const auto give_up_at = std::chrono::steady_clock::now() + 2 * margin;
  while (!finished_.is_done() && std::chrono::steady_clock::now() < give_up_at) {
  }
  finished_.synchronize();
  size.last_compute = decltype(size.last_compute)(finished_.milliseconds_since(began_));
}

std::vector<std::vector<Detection>> CudaLane::read_results(int frames) const {
  const TimePoint begin = std::chrono::steady_clock::now();
  std::vector<std::vector<Detection>> detections(frames);
  for (int index = 0; index < frames; ++index) {
    detections[index] =
        postprocessor_.read(reinterpret_cast<const std::byte*>(results_.host()), index);
  }
  if (Recorder* recorder = timekeeper_.recorder();
      recorder != nullptr && results_.comes_by_faults()) {
    recorder->record(row_, {Stage::download, begin, std::chrono::steady_clock::now(), frames,
                            postprocessor_.result_bytes(frames)});
  }
  return detections;
}

CudaLane::Size& CudaLane::size_for(std::size_t frames) {
  for (Size& size : sizes_) {
    if (std::cmp_greater_equal(size.program->plan.batch, frames)) {
      return size;
    }
  }
  throw Error("a lane was given more frames than its largest batch");
}

void CudaLane::fill_slots(std::span<const Frame> frames,
                          std::span<const std::uint8_t* const> addresses, int batch) {
  const std::span slots(host_slots_.data<FrameSlot>(), batch);
  std::fill(slots.begin() + std::ssize(frames), slots.end(), FrameSlot{});
  for (std::size_t index = 0; index < frames.size(); ++index) {
    slots[index] =
        make_slot(picture_in_copy(frames[index], addresses[index]), input_, frames[index].region);
  }
}

void CudaLane::enqueue(const Program& program, bool timed) const {
  const graph::Plan& plan = program.plan;
  const gpu::StreamView stream = context_.stream.view();
  const auto output = [&](int index) {
    return program.address<const float>(context_, plan.outputs[index].storage);
  };
  std::size_t next = 0;
  const auto stage = [&](const auto& work) {
    const ProfilerRange range(stages[next]);
    if (timed) {
      stage_starts_[next].record(stream);
    }
    ++next;
    work();
  };
  stage([&] {
    // A copy engine would make the whole graph wait behind other lanes' uploads.
    gpu::launch_copy(slots_.data(), host_slots_.data(), plan.batch * sizeof(FrameSlot), stream);
    kernels::launch_preprocess(
        slots_.data<FrameSlot>(), plan.batch, input_,
        {program.address<void>(context_, plan.image.storage), plan.image.block, plan.image.pitch,
         plan.storages[plan.image.storage].element},
        stream);
  });
  stage([&] { program.launch(context_); });
  stage([&] {
    std::byte* results = results_.is_direct() ? reinterpret_cast<std::byte*>(results_.direct())
                                              : device_results_.data();
    postprocessor_.launch({output(score_output_), output(box_output_)}, slots_.data<FrameSlot>(),
                          plan.batch, results, stream);
  });
  stage([&] {
    if (!results_.is_direct()) {
      results_.fill(device_results_.data(), postprocessor_.result_bytes(plan.batch), stream);
    }
  });
}

void CudaLane::launch(const Size& size, bool timed) const {
  const ProfilerRange range(Stage::compute);
  if (const std::optional<gpu::GraphExec>& graph = timed ? size.timed : size.plain) {
    graph->launch(context_.stream.view());
  } else {
    enqueue(*size.program, timed);
  }
}

void CudaLane::report(const Size& size, bool timed, int frames) const {
  // What kernels write straight into host memory is only the boxes, which is less.
  const std::size_t bytes = postprocessor_.result_bytes(size.program->plan.batch);
  timekeeper_.record(compute_row_, Stage::compute, began_, finished_, frames);
  const std::size_t on_card = stages.size() - (results_.comes_by_faults() ? 1 : 0);
  for (std::size_t index = 0; timed && index < on_card; ++index) {
    const bool last = index + 1 == stages.size();
    timekeeper_.record(compute_row_, stages[index], stage_starts_[index],
                       last ? finished_ : stage_starts_[index + 1], frames, last ? bytes : 0);
  }
}

}  // namespace saccade::engine::cuda
