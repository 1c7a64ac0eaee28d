#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <thread>

#include "base/error.h"
#include "pipeline/pipeline.h"

// A pipeline's surroundings, made of fakes whose behaviour a test can script.
namespace saccade::pipeline {

class Gauge {
 public:
  void add(int change) {
    const std::lock_guard lock(mutex_);
    now_ += change;
    peak_ = std::max(peak_, now_);
  }
  int now() const {
    const std::lock_guard lock(mutex_);
    return now_;
  }
  int peak() const {
    const std::lock_guard lock(mutex_);
    return peak_;
  }

 private:
  mutable std::mutex mutex_;
  int now_ = 0;
  int peak_ = 0;
};

// Whether the condition comes true, given far more time than it needs.
inline bool eventually(const std::function<bool()>& condition) {
  const Clock::time_point limit = Clock::now() + std::chrono::seconds(20);
  while (!condition()) {
    if (Clock::now() > limit) {
      return false;
    }
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return true;
}

struct Rig : engine::Engine, engine::Lane {
  static constexpr std::size_t frame_bytes = 1000;

  // The frame's number and its source's go through the lane as its height and width, to show whose
  // result is whose.
  class Reader : public video::Reader {
   public:
    Reader(Rig& rig, int source) : rig_(rig), source_(source) { rig_.open_readers.add(1); }
    ~Reader() override { rig_.open_readers.add(-1); }

    std::optional<Frame> next() override {
      rig_.on_decode(source_, index_);
      if (index_ == rig_.lengths[source_]) {
        return std::nullopt;
      }
      return rig_.make_frame(source_, index_++);
    }
    std::optional<double> progress() const override { return std::nullopt; }
    double frame_rate() const override { return 25; }

   private:
    Rig& rig_;
    int source_;
    int index_ = 0;
  };

  class Sink : public sink::Sink {
   public:
    explicit Sink(Rig& rig) : rig_(rig) {}

    bool needs_pictures() const override { return rig_.needs_pictures; }
    void write(const result::FrameResult& result) override {
      rig_.on_write(result);
      const Detection& found = result.objects.at(0);
      const bool own = found.class_id == result.frame.index &&
                       found.box.left == static_cast<float>(result.source->id);
      const bool late = rig_.ends.contains(result.source->id);
      rig_.written[result.source->id].push_back(own && !late ? found.class_id : -1);
    }
    void end(const result::SourceEnd& end) override {
      rig_.ends[end.source->id] = {.state = end.state, .frames = end.frames, .cause = end.cause};
    }

   private:
    Rig& rig_;
  };

  Frame make_frame(int source, int index) {
    live_frames.add(1);
    ++decoded;
    const auto release = [this](const Buffer* buffer) {
      delete buffer;
      live_frames.add(-1);
    };
    return {.picture = {.width = source, .height = index},
            .buffer = {new Buffer{.size = frame_bytes}, release},
            .index = index};
  }

  std::vector<int> batch_sizes() const override { return sizes; }
  int lane_count() const override { return lanes; }
  std::shared_ptr<EngineSet> as_engines() {
    return std::make_shared<EngineSet>(EngineSet::EnginePtr(std::shared_ptr<void>(), this));
  }
  engine::Lane& lane(int /*index*/) override { return *this; }

  std::vector<result::Prediction> predict(std::span<const InferenceRequest> frames) override {
    on_detect(frames);
    std::vector<result::Prediction> found;
    for (const InferenceRequest& frame : frames) {
      const Detection box{{static_cast<float>(frame.picture.width)}, 1, frame.picture.height};
      found.push_back({.objects = {{box}}});
    }
    return found;
  }

  std::unique_ptr<Pipeline> start() {
    for (std::size_t id = 0; id < lengths.size(); ++id) {
      sources.push_back({std::to_string(id), std::to_string(id), 0, max_frames});
      sources.back().skip_still = skipping_still.contains(id);
    }
    outputs.add([this] { return std::make_unique<Sink>(*this); });
    const auto open = [this](const video::ReaderOptions& options) {
      return std::make_unique<Reader>(*this, std::stoi(options.url));
    };
    return std::make_unique<Pipeline>(sources, open, as_engines(), outputs, limits, &recorder);
  }

  Statistics run() {
    const std::unique_ptr<Pipeline> pipeline = start();
    pipeline->wait();
    return pipeline->statistics();
  }

  // The script.
  std::vector<int> lengths;
  std::vector<int> sizes{1, 4};
  int lanes = 2;
  Limits limits{.open_sources = 4};
  std::int64_t max_frames = 0;
  std::set<std::size_t> skipping_still;
  bool needs_pictures = false;
  std::function<void(int source, int index)> on_decode = [](int, int) {};
  std::function<void(std::span<const InferenceRequest>)> on_detect =
      [](std::span<const InferenceRequest>) {};
  std::function<void(const result::FrameResult&)> on_write = [](const result::FrameResult&) {};

  // What happened. Read the maps only once the pipeline has ended.
  Recorder recorder;
  Gauge open_readers;
  Gauge live_frames;
  std::atomic<int> decoded = 0;
  std::map<std::size_t, std::vector<int>> written;
  std::map<std::size_t, result::SourceEnd> ends;

  std::vector<SourceOptions> sources;
  sink::Outputs outputs;
};

}  // namespace saccade::pipeline
