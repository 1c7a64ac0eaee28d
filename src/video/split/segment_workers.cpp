#include "video/split/segment_workers.h"

#include <algorithm>
#include <utility>

#include "base/log.h"

namespace saccade::video {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// Other files free capacity, and sources are interrupted, with no notice.
constexpr auto poll_interval = 20ms;

constexpr auto wait_that_adds_a_worker = 4ms;

// A pool that could not grow has then given its last buffers to later segments.
constexpr auto longest_wait = 5s;

// That may wait in a segment for which no memory is set aside.
constexpr std::size_t least_ready_frames = 4;

}  // namespace

struct SegmentWorkers::Job {
  std::shared_ptr<const Segment> segment;
  std::shared_ptr<const SegmentPlan> plan;
  std::size_t next = 0;  // The place in the plan of the frame that the decoder is to give next.
  bool failed = false;
  Quota::Loan memory;
  std::size_t frame_bytes = 0;  // For which that was set aside.
  std::deque<Frame> ready;

  void expect_from(std::size_t place) {
    for (next = place; next < plan->shown.size() && !plan->shown[next].decoded; ++next) {
    }
  }

  bool is_full() const {
    return ready.size() >= least_ready_frames &&
           ready.size() * ready.back().buffer->size >= memory.amount();
  }
};

struct SegmentWorkers::Worker {
  int rank = 0;  // Among those that are not on spare cores.
  Quota::Loan spare_core;
  DecodeResources resources;
  bool opening = true;
  std::unique_ptr<Decoder> decoder;
  std::deque<std::shared_ptr<Job>> open;  // Their last frames are still in the decoder.
  std::thread thread;

  bool is_on_spare_core() const { return spare_core.amount() > 0; }
};

bool states_orientation(const AVFrame& frame, const VideoStream& stream) {
  return stream.orientation == Orientation{} &&
         av_frame_get_side_data(&frame, AV_FRAME_DATA_DISPLAYMATRIX) != nullptr;
}

SegmentWorkers::SegmentWorkers(Setup setup)
    : setup_(std::move(setup)), capacity_(*setup_.resources.capacity) {}

SegmentWorkers::~SegmentWorkers() {
  Lock lock(mutex_);
  stopping_ = true;
  // A worker may be waiting for their buffers.
  for (const std::shared_ptr<Job>& job : jobs_) {
    job->ready.clear();
  }
  lock.unlock();
  changed_.notify_all();
  for (Worker& worker : workers_) {
    if (worker.thread.joinable()) {
      worker.thread.join();
    }
  }
  if (workers_.size() > 1) {
    log::debug("a file was split among {} decoders", workers_.size());
  }
}

void SegmentWorkers::add(std::shared_ptr<const Segment> segment,
                         std::shared_ptr<const SegmentPlan> plan) {
  const auto job = std::make_shared<Job>();
  job->segment = std::move(segment);
  job->plan = std::move(plan);
  job->expect_from(0);
  const Lock lock(mutex_);
  jobs_.push_back(job);
  if (job->plan->picked > 0) {
    unstarted_.push_back(job);
    changed_.notify_all();
    if (workers_.empty()) {
      add_worker(false);
    }
  }
}

bool SegmentWorkers::needs_segments(std::size_t place) const {
  const Lock lock(mutex_);
  const bool must_wait = jobs_.front()->next <= place;
  return unstarted_.size() < (must_wait ? 1 + workers_.size() : 1);
}

bool SegmentWorkers::wait_for(std::size_t place) {
  Lock lock(mutex_);
  const Job& job = *jobs_.front();
  const auto is_settled = [&] { return job.failed || job.next > place; };
  for (Clock::duration waited{}; !is_settled();) {
    const Clock::time_point start = Clock::now();
    decoded_.wait_for(lock, wait_that_adds_a_worker, is_settled);
    const Clock::duration taken = Clock::now() - start;
    waited += taken;
    waited_ += taken;
    grow();
    const auto holds_frames = [](const auto& later) { return !later->ready.empty(); };
    if ((setup_.interrupted && setup_.interrupted()) ||
        (waited > longest_wait && setup_.kind.on_card &&
         std::ranges::any_of(jobs_, holds_frames))) {
      return false;
    }
  }
  return job.next > place;
}

Frame SegmentWorkers::take() {
  const Lock lock(mutex_);
  Job& job = *jobs_.front();
  if (job.is_full()) {
    changed_.notify_all();
  }
  Frame frame = std::move(job.ready.front());
  job.ready.pop_front();
  job.memory.give_back(job.frame_bytes);
  return frame;
}

void SegmentWorkers::finish_first() {
  const Lock lock(mutex_);
  started_ -= jobs_.front()->plan->picked > 0 ? 1 : 0;
  jobs_.pop_front();
  changed_.notify_all();
}

// The driver opens one decoder at a time, and each new worker keeps a segment waiting for that.
void SegmentWorkers::grow() {
  if (waited_ < wait_that_adds_a_worker || idle_workers_ > 0 || opening_workers_ > 0 ||
      unstarted_.empty()) {
    return;
  }
  if (own_workers_ < capacity_.decoders_for_file(setup_.kind.on_card, setup_.kind.bytes)) {
    add_worker(false);
  } else if (setup_.kind.on_card && capacity_.has_spare_core(static_cast<int>(workers_.size()))) {
    add_worker(true);
  }
}

void SegmentWorkers::add_worker(bool on_spare_core) {
  Worker& worker = workers_.emplace_back();
  if (on_spare_core && !worker.spare_core.try_take(capacity_.spare_cores(), 1)) {
    workers_.pop_back();
    return;
  }
  worker.resources = setup_.resources;
  worker.resources.cpu_threads = workers_.size() == 1 ? setup_.resources.cpu_threads : 1;
  if (on_spare_core) {
    worker.resources.decoder = DecoderChoice::cpu;
  } else {
    worker.rank = own_workers_++;
  }
  if (workers_.size() > 1) {
    capacity_.note_split();
  }
  ++opening_workers_;
  waited_ = {};
  worker.thread = std::thread([this, &worker] { work(worker); });
}

// A decoder goes straight on from one segment to the next where it can, which pushes the earlier
// one's last frames out at no cost.
void SegmentWorkers::work(Worker& worker) {
  std::shared_ptr<Job> job;
  try {
    while (true) {
      job = next_job(worker);
      if (!job || !job->plan->sent.front()->restarts) {
        end_stream(worker);
      }
      if (job) {
        worker.open.push_back(job);
        for (const CodedFrame* frame : job->plan->sent) {
          send(worker, frame->packet.get());
        }
      }
    }
  } catch (const std::exception& error) {
    const Lock lock(mutex_);
    if (!stopping_) {
      log::debug("a part of a file is decoded again in order: {}", error.what());
    }
    worker.open.push_back(job);
    for (const std::shared_ptr<Job>& each : worker.open) {
      if (each) {
        each->failed = true;
      }
    }
    // With no other worker, nobody would start the next.
    if (!unstarted_.empty()) {
      unstarted_.front()->failed = true;
    }
    decoded_.notify_one();
  }
  worker.decoder.reset();
}

// Null when the decoder must first give up its last frames, or be given up itself.
std::shared_ptr<SegmentWorkers::Job> SegmentWorkers::next_job(Worker& worker) {
  Lock lock(mutex_);
  while (!stopping_) {
    const bool surplus = is_surplus(worker);
    if (std::shared_ptr<Job> job = surplus ? nullptr : try_start(worker)) {
      return job;
    }
    if (worker.open.empty() ? surplus && worker.decoder : worker.open.front() == jobs_.front()) {
      return nullptr;
    }
    idle_workers_ += surplus ? 0 : 1;
    changed_.wait_for(lock, poll_interval);
    idle_workers_ -= surplus ? 0 : 1;
  }
  throw Error("stopped");
}

bool SegmentWorkers::is_surplus(const Worker& worker) const {
  return worker.rank >= capacity_.decoders_for_file(setup_.kind.on_card, setup_.kind.bytes);
}

std::shared_ptr<SegmentWorkers::Job> SegmentWorkers::try_start(const Worker& worker) {
  // Beyond that, the owner is the slow one.
  const std::size_t most_started = 2 + workers_.size() * 3 / 2;
  if (unstarted_.empty() || started_ >= most_started) {
    return nullptr;
  }
  std::shared_ptr<Job> job = unstarted_.front();
  Quota& memory = capacity_.frame_bytes(setup_.kind.on_card && !worker.is_on_spare_core());
  job->frame_bytes = setup_.kind.bytes;
  const bool is_in_turn = started_ == 0 || workers_.size() == 1;
  const bool has_memory =
      workers_.size() > 1 && job->memory.try_take(memory, job->plan->picked * job->frame_bytes);
  if (!is_in_turn && !has_memory) {
    return nullptr;
  }
  unstarted_.pop_front();
  ++started_;
  return job;
}

void SegmentWorkers::send(Worker& worker, AVPacket* packet) {
  if (!worker.decoder) {
    worker.decoder = choose_decoder(setup_.stream, worker.resources, setup_.on_fallback);
  }
  worker.decoder->send(packet);
  while (const AVFrame* decoded = worker.decoder->receive()) {
    accept(worker, *decoded);
  }
}

void SegmentWorkers::accept(Worker& worker, const AVFrame& decoded) {
  if (worker.decoder->met_damage()) {
    throw Error("it is damaged");
  }
  // Only this thread changes `next`.
  Job* job = worker.open.empty() ? nullptr : worker.open.front().get();
  if (job == nullptr || job->plan->shown[job->next].stamp != decoded.pts ||
      states_orientation(decoded, setup_.stream)) {
    throw Error("its frames are not those that its packets foretell");
  }
  std::optional<Frame> frame;
  if (job->plan->shown[job->next].picked) {
    frame = worker.decoder->keep();
  }
  Lock lock(mutex_);
  opening_workers_ -= std::exchange(worker.opening, false) ? 1 : 0;
  if (frame && !stopping_) {
    if (!worker.is_on_spare_core()) {
      setup_.kind = {frame->buffer->memory == Memory::device, frame->buffer->size};
    }
    job->ready.push_back(std::move(*frame));
  }
  job->expect_from(job->next + 1);
  if (job == jobs_.front().get()) {
    decoded_.notify_one();
  }
  if (job->next == job->plan->shown.size()) {
    worker.open.pop_front();
  } else {
    changed_.wait(lock, [&] { return stopping_ || !job->is_full(); });
  }
  if (stopping_) {
    throw Error("stopped");
  }
}

void SegmentWorkers::end_stream(Worker& worker) {
  if (worker.decoder) {
    send(worker, nullptr);
    worker.decoder.reset();
  }
  if (!worker.open.empty()) {
    throw Error("it gave fewer frames than it has packets");
  }
}

}  // namespace saccade::video
