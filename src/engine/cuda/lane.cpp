#include "engine/cuda/lane.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/frame_copy.h"
#include "base/log.h"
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

CudaLane::CudaLane(const LaneSetup& setup, const std::string& name, BatchCosts costs)
    : device_index_(setup.device.index),
      input_(setup.detector.input),
      score_output_(setup.detector.score_output),
      box_output_(setup.detector.box_output),
      largest_batch_(setup.programs.all().back().plan.batch),
      alone_(setup.lane_count == 1),
      as_graph_(setup.options.graph),
      programs_(setup.programs.all()),
      references_(setup.references),
      timekeeper_(setup.timekeeper),
      row_{RowKind::lane, name},
      compute_row_{RowKind::stream, name + " compute"},
      costs_(std::move(costs)),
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
    add_size(program);
  }
  context_.stream.synchronize();
}

void CudaLane::add_size(const Program& program) {
  Size& size = sizes_.emplace_back(Size{&program});
  const auto capture = [&](std::optional<gpu::GraphExec>& graph, bool timed) {
    if (as_graph_ && !graph) {
      graph.emplace(context_.stream.view(), [&] { enqueue(program, timed); });
    }
  };
  // Libraries load a kernel on its first launch, which must not happen inside a capture.
  enqueue(program, false);
  capture(size.timed, true);
  if (costs_.timing.size() < sizes_.size()) {
    capture(size.plain, false);
    measure_costs(size);
  }
  size.timing_period = timing_period(costs_.timing[sizes_.size() - 1], timekeeper_.recorder());
  if (size.timing_period > 1) {
    capture(size.plain, false);
  } else {
    size.plain.reset();
  }
}

void CudaLane::measure_costs(const Size& size) {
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
  costs_.milliseconds.push_back(fastest[0]);
  costs_.timing.push_back(std::max(fastest[1] / fastest[0] - 1, 0.0F));
}

std::vector<std::vector<Detection>> CudaLane::detect(std::span<const Frame> frames) {
  const std::lock_guard lock(in_use_);
  gpu::use_device(device_index_);
  const auto count = static_cast<int>(frames.size());
  Size& size = size_for(frames.size());
  const bool timed = size.until_timed == 0;
  size.until_timed = (timed ? size.timing_period : size.until_timed) - 1;
  std::vector<std::vector<Detection>> detections;
  {
    const StageTimer timer(timekeeper_.recorder(), row_, Stage::batch, count);
    run(frames, size.program->plan.batch, size.last_compute, [&] { launch(size, timed); });
    detections = read_results(count);
  }
  report(frames, size.program->plan.batch, timed);
  return detections;
}

Findings CudaLane::detect_changed(std::span<const Frame> frames,
                                  std::span<const Comparison> comparisons, ComparisonTurn turn) {
  std::unique_lock lock(in_use_);
  gpu::use_device(device_index_);
  const auto count = static_cast<int>(frames.size());
  size_for(frames.size());  // Refuses too many.
  if (!prepare_filter()) {
    // Other lanes must not go on comparing with frames older than these.
    turn.wait();
    for (const Comparison& comparison : comparisons) {
      if (comparison.reference) {
        comparison.reference->period = Reference().period;
      }
    }
    lock.unlock();
    return Lane::detect_changed(frames, comparisons, std::move(turn));
  }
  Findings findings(count);
  {
    const StageTimer timer(timekeeper_.recorder(), row_, Stage::batch, count);
    Milliseconds unknown{};
    run(frames, count, unknown, [&] { launch_changed(comparisons, turn); });
    const std::span<const int> places = filter_->places();
    std::vector<std::vector<Detection>> packed = read_results(std::ranges::max(places) + 1);
    for (int index = 0; index < count; ++index) {
      if (places[index] >= 0) {
        findings[index] = std::move(packed[places[index]]);
      }
    }
  }
  report(frames, count, true);
  return findings;
}

void CudaLane::prepare_comparisons() {
  const std::lock_guard lock(in_use_);
  gpu::use_device(device_index_);
  prepare_filter();
}

bool CudaLane::prepare_filter() {
  if (filter_ || filter_failed_) {
    return !filter_failed_;
  }
  const auto analyse = [this](const Program& program, const FrameSlot* slots, const int* origins,
                              int first) {
    preprocess(program, slots);
    program.launch(context_);
    postprocess(program, slots, origins, first);
  };
  try {
    filter_.emplace(ChangeFilter::Setup{programs_, costs_.milliseconds, references_,
                                        context_.stream, most_cells(input_), as_graph_, analyse});
  } catch (const Error& error) {
    log::warning("skip_still: {} analyses every frame: {}", row_.name, error.what());
    filter_failed_ = true;
  }
  return !filter_failed_;
}

// A branch can hold no events. So the comparison is timed as preprocessing, and all the work on
// the frames that changed as the network.
void CudaLane::launch_changed(std::span<const Comparison> comparisons, ComparisonTurn& turn) {
  const ProfilerRange range(Stage::compute);
  const gpu::StreamView stream = context_.stream.view();
  const auto count = static_cast<int>(comparisons.size());
  stage_starts_[0].record(stream);
  send_slots(count);
  filter_->compare(slots_.data<FrameSlot>(), comparisons, turn);
  stage_starts_[1].record(stream);
  filter_->analyse();
  stage_starts_[2].record(stream);
  stage_starts_[3].record(stream);
  download(count);
}

void CudaLane::run(std::span<const Frame> frames, int slots, Milliseconds& last_compute,
                   const std::function<void()>& work) {
  const std::vector<const std::uint8_t*> addresses = uploader_.send(frames, timekeeper_);
  fill_slots(frames, addresses, slots);
  const gpu::StreamView stream = context_.stream.view();
  postprocessor_.set_least_scores(frames, stream);
  results_.open(stream);
  uploader_.precede(context_.stream, frames);
  const TimePoint enqueued_from = std::chrono::steady_clock::now();
  began_.record(stream);
  work();
  results_.close(stream);
  finished_.record(stream);
  if (fetch_) {
    uploader_.precede(fetch_->stream(), frames);
    fetch_->start(frames, addresses);
  }
  if (signal_) {
    signal_->await(stream);
  } else if (alone_) {
    wait_alone(last_compute, enqueued_from);
  } else {
    finished_.synchronize();
  }
  if (fetch_) {
    fetch_->finish(frames, timekeeper_);
  }
}

// A thread that sleeps on an event can take 0.2 ms to wake, and with no other lane the card idles
// for all of that. So this one sleeps until shortly before the expected end, and then polls.
void CudaLane::wait_alone(Milliseconds& last_compute, TimePoint enqueued_from) const {
  constexpr auto margin = std::chrono::microseconds(600);
  // Enqueuing takes time, and a pageable download even waits for the batch. So work that has begun
  // is taken to have begun as early as it could.
  TimePoint began_at = enqueued_from;
  if (!began_.is_done()) {
    began_.synchronize();
    began_at = std::chrono::steady_clock::now();
  }
  const auto elapsed = std::chrono::steady_clock::now() - began_at;
  std::this_thread::sleep_for(last_compute - margin - elapsed);
  const auto give_up_at = std::chrono::steady_clock::now() + 2 * margin;
  while (!finished_.is_done() && std::chrono::steady_clock::now() < give_up_at) {
  }
  finished_.synchronize();
  last_compute = Milliseconds(finished_.milliseconds_since(began_));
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

void CudaLane::send_slots(int count) const {
  // A copy engine would make the whole graph wait behind other lanes' uploads.
  gpu::launch_copy(slots_.data(), host_slots_.data(), count * sizeof(FrameSlot),
                   context_.stream.view());
}

void CudaLane::preprocess(const Program& program, const FrameSlot* slots) const {
  const graph::Plan& plan = program.plan;
  kernels::launch_preprocess(slots, plan.batch, input_,
                             {program.address<void>(context_, plan.image.storage), plan.image.block,
                              plan.image.pitch, plan.storages[plan.image.storage].element},
                             context_.stream.view());
}

void CudaLane::postprocess(const Program& program, const FrameSlot* slots, const int* origins,
                           int first) const {
  const auto output = [&](int index) {
    return program.address<const float>(context_, program.plan.outputs[index].storage);
  };
  std::byte* results = results_.is_direct() ? reinterpret_cast<std::byte*>(results_.direct())
                                            : device_results_.data();
  postprocessor_.launch({output(score_output_), output(box_output_)}, slots, program.plan.batch,
                        results + postprocessor_.result_bytes(first), context_.stream.view(),
                        origins);
}

void CudaLane::download(int count) const {
  if (!results_.is_direct()) {
    results_.fill(device_results_.data(), postprocessor_.result_bytes(count),
                  context_.stream.view());
  }
}

void CudaLane::enqueue(const Program& program, bool timed) const {
  std::size_t next = 0;
  const auto stage = [&](const auto& work) {
    const ProfilerRange range(stages[next]);
    if (timed) {
      stage_starts_[next].record(context_.stream.view());
    }
    ++next;
    work();
  };
  stage([&] {
    send_slots(program.plan.batch);
    preprocess(program, slots_.data<FrameSlot>());
  });
  stage([&] { program.launch(context_); });
  stage([&] { postprocess(program, slots_.data<FrameSlot>(), nullptr, 0); });
  stage([&] { download(program.plan.batch); });
}

void CudaLane::launch(const Size& size, bool timed) const {
  const ProfilerRange range(Stage::compute);
  if (const std::optional<gpu::GraphExec>& graph = timed ? size.timed : size.plain) {
    graph->launch(context_.stream.view());
  } else {
    enqueue(*size.program, timed);
  }
}

void CudaLane::report(std::span<const Frame> frames, int slots, bool timed) {
  uploader_.report(frames, {host_slots_.data<FrameSlot>(), frames.size()}, timekeeper_);
  const auto count = static_cast<int>(frames.size());
  // What kernels write straight into host memory is only the boxes, which is less.
  const std::size_t bytes = postprocessor_.result_bytes(slots);
  timekeeper_.record(compute_row_, Stage::compute, began_, finished_, count);
  const std::size_t on_card = stages.size() - (results_.comes_by_faults() ? 1 : 0);
  for (std::size_t index = 0; timed && index < on_card; ++index) {
    const bool last = index + 1 == stages.size();
    timekeeper_.record(compute_row_, stages[index], stage_starts_[index],
                       last ? finished_ : stage_starts_[index + 1], count, last ? bytes : 0);
  }
}

}  // namespace saccade::engine::cuda
