#include "pipeline/attributor.h"

#include <algorithm>
#include <utility>

namespace saccade::pipeline {
namespace {

// A camera's crop that no lane has taken by then is given up, so that none pile up.
constexpr Clock::duration least_crop_life = std::chrono::milliseconds(500);

Job make_crop(const Job& job, std::size_t detection, std::int64_t question, Clock::time_point now) {
  const Frame& frame = job.result.frame;
  Job crop{.result = {.source = job.result.source,
                      .frame = {.picture = frame.picture,
                                .buffer = frame.buffer,
                                .index = frame.index,
                                .region = job.result.detections[detection].box}},
           .sequence = question};
  if (job.when_full == WhenFull::drop) {
    crop.expires = now + std::max(job.patience, least_crop_life);
  }
  return crop;
}

}  // namespace

Attributor::Attributor(const SourceOptions& options, DeviceKey device,
                       const Classifiers& classifiers)
    : options_(options), device_(device) {
  choose(classifiers);
}

void Attributor::choose(const Classifiers& classifiers) {
  const std::optional<std::vector<std::string>>& names = options_.classifiers;
  Duties duties;
  for (const std::shared_ptr<const Classifier>& classifier : classifiers) {
    if (!names || std::ranges::count(*names, classifier->options.name) > 0) {
      duties.push_back(duty_for(classifier));
    }
  }
  std::erase(duties, nullptr);
  duties_ = std::make_shared<const Duties>(std::move(duties));
}

std::shared_ptr<Attributor::Duty> Attributor::duty_for(
    const std::shared_ptr<const Classifier>& classifier) const {
  const auto found = std::ranges::find_if(*duties_, [&](const std::shared_ptr<Duty>& duty) {
    return duty->answers.classifier().options.name == classifier->options.name;
  });
  std::shared_ptr<Duty> duty = found == duties_->end() ? nullptr : *found;
  // A file finishes on the device where it began, though a reload may have left that one.
  if (!classifier->runners.contains(device_)) {
    return duty;
  }
  if (!duty || duty->answers.classifier().model != classifier->model) {
    duty = std::make_shared<Duty>();
  }
  duty->answers.use(classifier);
  return duty;
}

void Attributor::add(Job job, Tracks ended, bool keep_pixels, Clock::time_point now) {
  if (job.result.frame.buffer) {
    for (const std::shared_ptr<Duty>& duty : *duties_) {
      ask(duty, job, now);
    }
  }
  if (!keep_pixels) {
    job.release_pixels();
  }
  const auto since = asked_ > settled_ ? std::optional(now) : std::nullopt;
  const auto deadline =
      job.when_full == WhenFull::drop ? std::optional(now + job.patience) : std::nullopt;
  held_.push_back({std::move(job), duties_, {ended.begin(), ended.end()}, asked_, since, deadline});
}

void Attributor::add(sink::SourceChange change, Tracks ended) {
  held_.push_back({std::move(change), duties_, {ended.begin(), ended.end()}, asked_});
}

void Attributor::ask(const std::shared_ptr<Duty>& duty, const Job& job, Clock::time_point now) {
  std::vector<std::size_t> due = duty->answers.find_due(job.result);
  if (due.empty()) {
    return;
  }
  const Classifier& classifier = duty->answers.classifier();
  if (std::ssize(due) > classifier.options.max_crops) {
    classifier.tally->capped += std::ssize(due) - classifier.options.max_crops;
    due.resize(classifier.options.max_crops);
  }
  if (duty->overdue > 0) {
    classifier.tally->dropped += std::ssize(due);
    return;
  }
  const double pts = job.result.frame.pts;
  std::vector<Job> crops;
  for (const std::size_t detection : due) {
    const std::int64_t track = track_of(job.result, detection);
    duty->answers.note_asked(track, pts);
    crops.push_back(make_crop(job, detection, asked_, now));
    questions_[asked_++] = {duty, track, pts, detection, std::nullopt, job.when_full};
  }
  classifier.runners.at(device_)->submit_together(std::move(crops));
}

bool Attributor::accept(const Answer& answer) {
  Question& question = questions_.at(answer.question);
  const bool complete = answer.analysed || question.when_full == WhenFull::drop;
  if (!answer.analysed) {
    question.duty->answers.note_unanswered(question.track, question.pts);
  }
  question.answer = answer;
  if (question.overdue) {
    learn(question, answer);
    --question.duty->overdue;
    questions_.erase(answer.question);
  }
  return complete;
}

void Attributor::learn(const Question& question, const Answer& answer) {
  if (answer.analysed) {
    question.duty->answers.note_answer(question.track, question.pts, answer.best);
  }
}

std::optional<Clock::time_point> Attributor::deadline() const {
  return held_.empty() ? std::nullopt : held_.front().deadline;
}

bool Attributor::is_ready(const Held& held, Clock::time_point now) {
  answered_ = std::max(answered_, settled_);
  while (answered_ < held.questions_end && questions_.at(answered_).answer) {
    ++answered_;
  }
  return answered_ == held.questions_end ||
         (held.deadline && (now >= *held.deadline || held_.size() > most_held));
}

std::optional<Attributor::Step> Attributor::take(Clock::time_point now) {
  if (held_.empty() || !is_ready(held_.front(), now)) {
    return std::nullopt;
  }
  Held held = std::move(held_.front());
  held_.pop_front();
  if (Job* job = std::get_if<Job>(&held.step)) {
    settle(held, job->result);
    describe(*held.duties, job->result.events);
    if (job->ticket != nullptr && held.since) {
      job->ticket->mark_classifying(now - *held.since);
    }
  } else {
    describe(*held.duties, std::get<sink::SourceChange>(held.step).events);
  }
  for (const std::shared_ptr<Duty>& duty : *held.duties) {
    duty->answers.forget(held.ended);
  }
  return std::move(held.step);
}

// A frame's questions were asked in the order of its duties.
void Attributor::settle(const Held& held, sink::FrameResult& result) {
  const auto attach = [&](std::size_t detection, std::optional<Trait> trait) {
    if (trait) {
      result.traits.resize(result.detections.size());
      result.traits[detection].push_back(std::move(*trait));
    }
  };
  for (const std::shared_ptr<Duty>& duty : *held.duties) {
    TrackAnswers& answers = duty->answers;
    for (; settled_ < held.questions_end && questions_.at(settled_).duty == duty; ++settled_) {
      Question& question = questions_.at(settled_);
      if (!question.answer) {
        question.overdue = true;
        ++duty->overdue;
        continue;
      }
      learn(question, *question.answer);
      if (question.track == 0) {
        attach(question.detection, answers.describe(question.answer->best));
      }
      questions_.erase(settled_);
    }
    for (std::size_t index = 0; answers.size() > 0 && index < result.tracks.size(); ++index) {
      if (answers.takes(result, index)) {
        attach(index, answers.trait_of(result.tracks[index]));
      }
    }
  }
}

void Attributor::describe(const Duties& duties, std::vector<track::Event>& events) {
  for (track::Event& event : events) {
    for (const std::shared_ptr<Duty>& duty : duties) {
      if (std::optional<Trait> trait = duty->answers.trait_of(event.track)) {
        event.traits.push_back(std::move(*trait));
      }
    }
  }
}

std::size_t Attributor::tracks_known() const {
  std::size_t count = 0;
  for (const std::shared_ptr<Duty>& duty : *duties_) {
    count += duty->answers.size();
  }
  return count;
}

}  // namespace saccade::pipeline
