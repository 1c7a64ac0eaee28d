#pragma once

#include "pipeline/rig.h"

namespace saccade::pipeline {

// A rig whose sources are cameras that give frames as fast as a test lets them.
struct CameraRig : Rig {
  class Camera : public video::Camera {
   public:
    Camera(CameraRig& rig, int number, video::CameraListener& listener)
        : rig_(rig), thread_([this, number, &listener] { play(number, listener); }) {}
    ~Camera() override { stopped_ = true; }

    void stop() override { stopped_ = true; }
    video::CameraStatus status() const override { return {.received = received_}; }

   private:
    void play(int number, video::CameraListener& listener) {
      using State = video::CameraState;
      rig_.open_readers.add(1);
      listener.on_change(State::connecting, "");
      listener.on_change(State::running, "");
      for (int index = 0; !stopped_ && index != rig_.length; ++index) {
        rig_.on_decode(number, index);
        if (index % 50 == 49) {
          listener.on_change(State::reconnecting, std::to_string(index));
          listener.on_change(State::running, "");
        }
        ++received_;
        listener.on_frame(rig_.make_frame(number, index), rig_.when_full);
      }
      listener.on_change(stopped_ ? State::stopped : State::done, "");
      rig_.open_readers.add(-1);
    }

    CameraRig& rig_;
    std::atomic<bool> stopped_ = false;
    std::atomic<std::int64_t> received_ = 0;
    std::jthread thread_;
  };

  // What one run of a source gave.
  struct History {
    std::string name;
    std::vector<std::int64_t> frames;
    std::vector<std::string> models;
    bool in_order = true;
    std::optional<result::SourceEnd> end;
  };

  class Sink : public sink::Sink {
   public:
    explicit Sink(CameraRig& rig) : rig_(rig) {}

    void write(const result::FrameResult& result) override {
      rig_.on_write(result);
      History& history = of(*result.source);
      history.in_order = history.in_order && result.frame.index >= least_[result.source->id] &&
                         result.objects.at(0).class_id == result.frame.index;
      least_[result.source->id] = result.frame.index + 1;
      history.frames.push_back(result.frame.index);
      history.models.push_back(result.model->name);
      ++rig_.delivered;
    }

    // The cause is the number of the next frame.
    void change(const result::SourceChange& change) override {
      History& history = of(*change.source);
      if (change.state == result::SourceState::reconnecting) {
        std::int64_t& least = least_[change.source->id];
        history.in_order = history.in_order && least <= std::stoi(change.cause);
        least = std::stoi(change.cause);
      }
    }

    void end(const result::SourceEnd& end) override {
      of(*end.source).end = end;
      open_.erase(end.source->name);
    }

   private:
    History& of(const result::Source& source) {
      History& history = rig_.histories[source.id];
      history.name = source.name;
      const bool overlaps = open_.emplace(source.name, source.id).first->second != source.id;
      history.in_order = history.in_order && !overlaps && !history.end;
      return history;
    }

    CameraRig& rig_;
    std::map<std::size_t, std::int64_t> least_;
    std::map<std::string, std::size_t> open_;
  };

  static SourceOptions camera(int number) {
    return {.name = std::to_string(number), .url = "rtsp://" + std::to_string(number)};
  }

  DetectorSetup detector(const std::string& model) {
    return {as_engines(), std::make_shared<result::ModelInfo>(result::ModelInfo{.name = model}),
            limits.max_wait};
  }

  DeviceSetup context(const std::string& model) {
    const auto open = [this](const video::ReaderOptions& options, video::CameraListener& listener) {
      return std::make_unique<Camera>(*this, std::stoi(options.name), listener);
    };
    return {{.open_camera = open}, {{detector(model)}}};
  }

  std::unique_ptr<Pipeline> start(std::span<const SourceOptions> cameras, int contexts = 1) {
    outputs.add([this] { return std::make_unique<Sink>(*this); });
    PipelineSetup setup{.settings = settings, .delivery_threads = 3};
    for (int index = 0; index < contexts; ++index) {
      setup.contexts.push_back(context(std::to_string(index)));
    }
    return std::make_unique<Pipeline>(cameras, std::move(setup), outputs, &recorder);
  }

  int length = -1;  // Endless.
  WhenFull when_full = WhenFull::drop;
  SourceSettings settings{.tracker = {.enabled = false}};

  std::atomic<int> delivered = 0;
  std::map<std::size_t, History> histories;  // Read it only once the pipeline has ended.
};

}  // namespace saccade::pipeline
