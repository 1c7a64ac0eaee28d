#include "engine/cuda/lane.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/timing/stage_timer.h"

namespace saccade::engine::cuda {

CudaLane::CudaLane(const LaneSetup& setup, const std::string& name, BatchCosts costs)
    : device_index_(setup.device.index),
      alone_(setup.lane_count == 1),
      as_graph_(setup.options.graph),
      programs_(setup.programs.all()),
      references_(setup.references),
      timekeeper_(setup.timekeeper),
      row_{RowKind::lane, name},
      compute_row_{RowKind::stream, name + " compute"},
      work_(setup.detector, setup.programs, device_index_, setup.options.transfer),
      uploader_(setup.options.transfer, device_index_, programs_.back().plan.batch, name,
                setup.upload_order),
      graphs_(work_, programs_, setup.options, std::move(costs)) {
  if (setup.options.fetch_frames) {
    fetch_.emplace(setup.options.transfer, device_index_, name);
  }
  if (setup.options.completion == Completion::callback) {
    signal_.emplace();
  }
}

std::vector<result::Prediction> CudaLane::predict(std::span<const InferenceRequest> requests) {
  const std::lock_guard lock(in_use_);
  gpu::use_device(device_index_);
  const auto count = static_cast<int>(requests.size());
  std::size_t slots = 0;
  for (const InferenceRequest& request : requests) {
    slots += request.tiles.slots();
  }
  BatchGraphs::Size& size = graphs_.size_for(slots);
  const bool timed = size.take_timing_turn();
  std::vector<result::Prediction> predictions;
  {
    const StageTimer timer(timekeeper_.recorder(), row_, Stage::batch, count);
    do {
      run(requests, size.program->plan.batch, size.last_compute,
          [&] { graphs_.launch(size, timed); });
    } while (work_.make_room());
    predictions = work_.read(count, timekeeper_.recorder(), row_);
  }
  report(requests, size.program->plan.batch, timed);
  return predictions;
}

BatchResults CudaLane::predict_changed(std::span<const InferenceRequest> requests,
                                       std::span<const Comparison> comparisons,
                                       ComparisonTurn turn) {
  std::unique_lock lock(in_use_);
  gpu::use_device(device_index_);
  const auto count = static_cast<int>(requests.size());
  graphs_.size_for(requests.size());  // Refuses too many.
  if (!prepare_filter()) {
    // Other lanes must not go on comparing with frames older than these.
    turn.wait();
    for (const Comparison& comparison : comparisons) {
      if (comparison.reference) {
        comparison.reference->period = Reference().period;
      }
    }
    lock.unlock();
    return Lane::predict_changed(requests, comparisons, std::move(turn));
  }
  BatchResults results(count);
  {
    const StageTimer timer(timekeeper_.recorder(), row_, Stage::batch, count);
    Milliseconds unknown{};
    run(requests, count, unknown, [&] { launch_changed(comparisons, turn); });
    while (work_.make_room()) {
      run(requests, count, unknown, [&] { analyse_changed(count); });
    }
    const std::span<const int> places = filter_->places();
    std::vector<result::Prediction> packed =
        work_.read(std::ranges::max(places) + 1, timekeeper_.recorder(), row_);
    for (int index = 0; index < count; ++index) {
      if (places[index] >= 0) {
        results[index] = std::move(packed[places[index]]);
      }
    }
  }
  report(requests, count, true);
  return results;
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
                              int first) { work_.analyse(program, slots, origins, first); };
  try {
    filter_.emplace(ChangeFilter::Setup{programs_, costs().milliseconds, references_,
                                        work_.stream(), most_cells(work_.input()), as_graph_,
                                        analyse});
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
  const auto count = static_cast<int>(comparisons.size());
  work_.mark_start(0);
  filter_->compare(work_.send_slots(count), comparisons, turn);
  analyse_changed(count);
}

void CudaLane::analyse_changed(int count) {
  work_.mark_start(1);
  filter_->analyse();
  work_.mark_start(2);
  work_.mark_start(3);
  work_.download(count);
}

void CudaLane::run(std::span<const InferenceRequest> requests, int slots,
                   Milliseconds& last_compute, const std::function<void()>& launch) {
  const std::vector<const std::uint8_t*> addresses = uploader_.send(requests, timekeeper_);
  const gpu::StreamView stream = work_.stream().view();
  work_.open(requests, addresses, slots);
  uploader_.precede(work_.stream(), requests);
  const TimePoint enqueued_from = std::chrono::steady_clock::now();
  began_.record(stream);
  launch();
  work_.close();
  finished_.record(stream);
  if (fetch_) {
    uploader_.precede(fetch_->stream(), requests);
    fetch_->start(requests, addresses);
  }
  if (signal_) {
    signal_->await(stream);
  } else if (alone_) {
    wait_alone(last_compute, enqueued_from);
  } else {
    finished_.synchronize();
  }
  if (fetch_) {
    fetch_->finish(requests, timekeeper_);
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

void CudaLane::report(std::span<const InferenceRequest> requests, int slots, bool timed) {
  uploader_.report(requests, work_.slots(), timekeeper_);
  const auto count = static_cast<int>(requests.size());
  timekeeper_.record(compute_row_, Stage::compute, began_, finished_, count);
  if (timed) {
    work_.report_stages(timekeeper_, compute_row_, finished_, count, slots);
  }
}

}  // namespace saccade::engine::cuda
