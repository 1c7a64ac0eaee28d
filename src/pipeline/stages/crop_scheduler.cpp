#include "pipeline/stages/crop_scheduler.h"

#include <algorithm>
#include <utility>

namespace saccade::pipeline {
namespace {

// A camera's crop that no lane has taken by then is given up, so that none pile up.
constexpr Clock::duration least_crop_life = std::chrono::milliseconds(500);

Job make_crop(const FrameJob& job, std::size_t object, std::int64_t question,
              Clock::time_point now) {
  const Frame& frame = job.result.frame;
  Job crop{.request = {frame.picture, frame.buffer, job.result.objects[object].box},
           .source = job.result.source->id,
           .sequence = question};
  if (job.when_full == WhenFull::drop) {
    crop.expires = now + std::max(job.max_wait, least_crop_life);
  }
  return crop;
}

}  // namespace

CropScheduler::CropScheduler(const SourceOptions& options, DeviceKey device,
                             const Classifiers& classifiers, std::function<bool()> needs_pictures)
    : options_(options), device_(device), needs_pictures_(std::move(needs_pictures)) {
  choose(classifiers);
}

void CropScheduler::choose(const Classifiers& classifiers) {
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

std::shared_ptr<CropScheduler::Duty> CropScheduler::duty_for(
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

void CropScheduler::add(Step step, Clock::time_point now) {
  Held& held = held_.emplace_back(Held{std::move(step), duties_});
  if (auto* job = std::get_if<FrameJob>(&held.step.content)) {
    if (job->result.frame.buffer) {
      for (const std::shared_ptr<Duty>& duty : *duties_) {
        ask(duty, *job, now);
      }
    }
    if (job->ticket != nullptr && !needs_pictures_()) {
      job->result.release_pixels();
    }
    held.since = asked_ > settled_ ? std::optional(now) : std::nullopt;
    held.deadline =
        job->when_full == WhenFull::drop ? std::optional(now + job->max_wait) : std::nullopt;
  }
  held.questions_end = asked_;
}

void CropScheduler::ask(const std::shared_ptr<Duty>& duty, const FrameJob& job,
                        Clock::time_point now) {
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
  for (const std::size_t object : due) {
    const std::int64_t track = job.result.objects[object].track;
    duty->answers.note_asked(track, pts);
    crops.push_back(make_crop(job, object, asked_, now));
    questions_[asked_++] = {duty, track, pts, object, std::nullopt, job.when_full};
  }
  classifier.runners.at(device_)->submit_together(std::move(crops));
}

bool CropScheduler::accept(const Answer& answer) {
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

void CropScheduler::learn(const Question& question, const Answer& answer) {
  if (answer.analysed) {
    question.duty->answers.note_answer(question.track, question.pts, answer.best);
  }
}

std::optional<Clock::time_point> CropScheduler::deadline() const {
  return held_.empty() ? std::nullopt : held_.front().deadline;
}

bool CropScheduler::is_ready(const Held& held, Clock::time_point now) {
  answered_ = std::max(answered_, settled_);
  while (answered_ < held.questions_end && questions_.at(answered_).answer) {
    ++answered_;
  }
  return answered_ == held.questions_end ||
         (held.deadline && (now >= *held.deadline || held_.size() > most_held));
}

std::optional<Step> CropScheduler::take(Clock::time_point now) {
  if (held_.empty() || !is_ready(held_.front(), now)) {
    return std::nullopt;
  }
  Held held = std::move(held_.front());
  held_.pop_front();
  if (auto* job = std::get_if<FrameJob>(&held.step.content)) {
    settle(held, job->result);
    if (job->ticket != nullptr && held.since) {
      job->ticket->mark_classifying(now - *held.since);
    }
  }
  describe(*held.duties, held.step.events());
  describe(*held.duties, held.step.muted_events());
  for (const std::shared_ptr<Duty>& duty : *held.duties) {
    duty->answers.forget(held.step.ended_tracks);
  }
  return std::move(held.step);
}

// A frame's questions were asked in the order of its duties.
void CropScheduler::settle(const Held& held, result::FrameResult& result) {
  const auto attach = [&](std::size_t object, std::optional<result::Attribute> attribute) {
    if (attribute) {
      result.objects[object].attributes.push_back(std::move(*attribute));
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
        attach(question.object, answers.describe(question.answer->best));
      }
      questions_.erase(settled_);
    }
    for (std::size_t index = 0; answers.size() > 0 && index < result.objects.size(); ++index) {
      if (answers.takes(result, index)) {
        attach(index, answers.attribute_of(result.objects[index].track));
      }
    }
  }
}

void CropScheduler::describe(const Duties& duties, std::vector<result::Event>& events) {
  for (result::Event& event : events) {
    for (const std::shared_ptr<Duty>& duty : duties) {
      if (std::optional<result::Attribute> attribute = duty->answers.attribute_of(event.track)) {
        event.attributes.push_back(std::move(*attribute));
      }
    }
  }
}

std::size_t CropScheduler::tracks_known() const {
  std::size_t count = 0;
  for (const std::shared_ptr<Duty>& duty : *duties_) {
    count += duty->answers.size();
  }
  return count;
}

}  // namespace saccade::pipeline
