#include "pipeline/stages/crop_scheduler.h"

#include <algorithm>
#include <atomic>
#include <utility>

namespace saccade::pipeline {
namespace {

// A camera's crop that no lane has taken by then is given up, so that none pile up.
constexpr Clock::duration least_crop_life = std::chrono::milliseconds(500);

// A source has several schedulers, and an answer's number tells whose it is.
std::int64_t next_number() {
  static std::atomic<std::int64_t> count = 0;
  return count++;
}

}  // namespace

CropScheduler::CropScheduler(DeviceKey device, const Classifiers& classifiers,
                             std::function<bool()> needs_pictures)
    : device_(device), needs_pictures_(std::move(needs_pictures)) {
  choose(classifiers);
}

void CropScheduler::choose(const Classifiers& classifiers) {
  Duties duties;
  for (const std::shared_ptr<const Classifier>& classifier : classifiers) {
    Duty duty{knowledge_for(classifier), duties.size()};
    if (!duty.knowledge) {
      continue;
    }
    if (const std::string& after = duty.classifier().options.after; !after.empty()) {
      const auto earlier = std::ranges::find_if(
          duties, [&](const Duty& each) { return each.classifier().options.name == after; });
      if (earlier == duties.end()) {
        continue;
      }
      earlier->next.push_back(duties.size());
      duty.first = earlier->first;
    }
    duties.push_back(std::move(duty));
  }
  duties_ = std::make_shared<const Duties>(std::move(duties));
}

std::shared_ptr<CropScheduler::Knowledge> CropScheduler::knowledge_for(
    const std::shared_ptr<const Classifier>& classifier) const {
  const auto found = std::ranges::find_if(*duties_, [&](const Duty& duty) {
    return duty.classifier().options.name == classifier->options.name;
  });
  std::shared_ptr<Knowledge> knowledge = found == duties_->end() ? nullptr : found->knowledge;
  // A file finishes on the device where it began, though a reload may have left that one.
  if (!classifier->runners.contains(device_)) {
    return knowledge;
  }
  if (!knowledge || knowledge->answers.classifier().model != classifier->model) {
    knowledge = std::make_shared<Knowledge>();
  }
  knowledge->answers.use(classifier);
  return knowledge;
}

void CropScheduler::add(Step step, Clock::time_point now) {
  Held& held = held_.emplace_back(Held{std::move(step), duties_});
  auto* job = std::get_if<FrameJob>(&held.step.content);
  if (job == nullptr) {
    return;
  }
  for (std::size_t duty = 0; job->result.frame.buffer && duty < duties_->size(); ++duty) {
    if ((*duties_)[duty].first == duty) {
      ask(duty, *job, held, now);
    }
  }
  if (job->ticket != nullptr && !needs_pictures_()) {
    job->result.release_pixels();
  }
  if (held.inquiry || held_.size() > 1) {
    held.since = now;
  }
  if (job->when_full == WhenFull::drop) {
    held.deadline = now + job->max_wait - held.step.waited;
  }
}

std::vector<std::size_t> CropScheduler::find_due(const Duty& duty,
                                                 const result::FrameResult& result,
                                                 const track::Serials& serials) {
  std::vector<std::size_t> due = duty.knowledge->answers.find_due(result, serials);
  const Classifier& classifier = duty.classifier();
  if (std::ssize(due) > classifier.options.max_crops) {
    classifier.tally->capped += std::ssize(due) - classifier.options.max_crops;
    due.resize(classifier.options.max_crops);
  }
  if (duty.knowledge->overdue > 0) {
    classifier.tally->dropped += std::ssize(due);
    due.clear();
  }
  return due;
}

void CropScheduler::ask(std::size_t duty, const FrameJob& job, Held& held, Clock::time_point now) {
  const std::vector<std::size_t> due = find_due((*duties_)[duty], job.result, held.step.serials);
  if (due.empty()) {
    return;
  }
  const Frame& frame = job.result.frame;
  if (!held.inquiry) {
    held.inquiry = std::make_shared<Inquiry>(Inquiry{duties_, job.result.source->id, frame.pts});
    held.inquiry->gathers = job.ticket != nullptr;
    if (job.when_full == WhenFull::drop) {
      held.inquiry->crop_life = std::max(job.max_wait, least_crop_life);
    }
  }
  std::vector<Job> crops;
  for (const std::size_t index : due) {
    const result::Object& object = job.result.objects[index];
    const std::int64_t track = held.step.serials.of_object(index);
    // For the whole chain now: by the time that a later one is asked, the track may have ended.
    for (const Duty& each : *duties_) {
      if (each.first == duty) {
        each.knowledge->answers.note_asked(track, frame.pts);
      }
    }
    crops.push_back(make_crop(held.inquiry, {duty, index, track, object.box},
                              {frame.picture, frame.buffer, object.box}, now));
  }
  (*duties_)[duty].classifier().runners.at(device_)->submit_together(std::move(crops));
}

void CropScheduler::ask_next(const Pending& earlier) {
  const Duties& duties = *earlier.inquiry->duties;
  // A copy, since the list grows.
  const Question asked = earlier.inquiry->questions[earlier.question];
  if (!asked.finding || !is_reported(duties[asked.duty].classifier(), asked.finding->attribute)) {
    return;
  }
  for (const std::size_t duty : duties[asked.duty].next) {
    const Classifier& classifier = duties[duty].classifier();
    InferenceRequest request = earlier.request;
    request.region =
        crop_after(classifier, asked.finding->attribute, request.region.value_or(asked.box));
    if (request.region) {
      std::vector<Job> crops;
      crops.push_back(make_crop(earlier.inquiry, {duty, asked.object, asked.track, asked.box},
                                std::move(request), Clock::now()));
      classifier.runners.at(device_)->submit_together(std::move(crops));
    }
  }
}

Job CropScheduler::make_crop(const std::shared_ptr<Inquiry>& inquiry, Question question,
                             InferenceRequest request, Clock::time_point now) {
  const Duty& duty = (*inquiry->duties)[question.duty];
  request.class_thresholds = duty.classifier().class_thresholds;
  Job crop{.request = request, .source = inquiry->source, .sequence = next_number()};
  crop.gathers = inquiry->gathers;
  if (inquiry->crop_life) {
    crop.expires = now + *inquiry->crop_life;
  }
  pending_[crop.sequence] = {inquiry, inquiry->questions.size(),
                             duty.next.empty() ? InferenceRequest() : std::move(request)};
  inquiry->questions.push_back(std::move(question));
  ++inquiry->open;
  if (inquiry->has_left) {
    ++(*inquiry->duties)[duty.first].knowledge->overdue;
  }
  return crop;
}

bool CropScheduler::accept(const Answer& answer) {
  const Pending pending = std::move(pending_.at(answer.question));
  pending_.erase(answer.question);
  Inquiry& inquiry = *pending.inquiry;
  Question& question = inquiry.questions[pending.question];
  const Duty& duty = (*inquiry.duties)[question.duty];
  Knowledge& of_chain = *(*inquiry.duties)[duty.first].knowledge;
  question.answered = true;
  question.analysed = answer.analysed;
  question.finding = interpret(duty.classifier(), answer.prediction);
  --inquiry.open;
  if (!answer.analysed) {
    of_chain.answers.note_unanswered(question.track, inquiry.pts);
  }
  if (inquiry.has_left) {
    learn(inquiry, question);
    --of_chain.overdue;
  }
  if (!duty.next.empty()) {
    ask_next(pending);
  }
  return answer.analysed || inquiry.crop_life.has_value();
}

void CropScheduler::learn(const Inquiry& inquiry, const Question& question) {
  if (question.analysed) {
    (*inquiry.duties)[question.duty].knowledge->answers.note_answer(question.track, inquiry.pts,
                                                                    question.box, question.finding);
  }
}

std::optional<Clock::time_point> CropScheduler::deadline() const {
  return held_.empty() ? std::nullopt : held_.front().deadline;
}

bool CropScheduler::is_ready(const Held& held, Clock::time_point now) const {
  return !held.inquiry || held.inquiry->open == 0 ||
         (held.deadline &&
          (now >= *held.deadline || held_.size() + held.step.followers > most_held));
}

std::optional<Step> CropScheduler::take(Clock::time_point now) {
  if (held_.empty() || !is_ready(held_.front(), now)) {
    return std::nullopt;
  }
  Held held = std::move(held_.front());
  held_.pop_front();
  if (held.inquiry) {
    settle(*held.inquiry);
  }
  held.step.waited += now - held.since.value_or(now);
  held.step.followers += held_.size();
  if (auto* job = std::get_if<FrameJob>(&held.step.content)) {
    describe(held, job->result);
    if (job->ticket != nullptr) {
      job->ticket->mark_classifying(held.step.waited);
    }
  }
  const track::Serials& serials = held.step.serials;
  serials_.insert(serials.confirmed.begin(), serials.confirmed.end());
  describe(*held.duties, held.step.events());
  describe(*held.duties, held.step.muted_events());
  for (const Duty& duty : *held.duties) {
    duty.knowledge->answers.forget(serials.ended);
  }
  if (!serials.ended.empty()) {
    std::erase_if(serials_, [&](const auto& entry) {
      return std::ranges::count(serials.ended, entry.second) > 0;
    });
  }
  return std::move(held.step);
}

// Answers are learned only now, in the frames' order.
void CropScheduler::settle(Inquiry& inquiry) {
  inquiry.has_left = true;
  const Duties& duties = *inquiry.duties;
  for (const Question& question : inquiry.questions) {
    learn(inquiry, question);
    if (!question.answered) {
      ++duties[duties[question.duty].first].knowledge->overdue;
    }
  }
}

// What no track keeps goes only to the frame that it is of.
void CropScheduler::give_own_findings(Inquiry& inquiry, std::size_t duty,
                                      result::FrameResult& result) {
  const Classifier& classifier = (*inquiry.duties)[duty].classifier();
  for (Question& question : inquiry.questions) {
    if (question.duty != duty || !question.finding) {
      continue;
    }
    result::Attribute& attribute = question.finding->attribute;
    result::Object& object = result.objects[question.object];
    if (classifier.serves_tracker()) {
      object.appearance = std::move(attribute.vector);
    } else if ((question.track == 0 || attribute.kind == result::AttributeKind::vector) &&
               is_reported(classifier, attribute)) {
      object.attributes.push_back(std::move(attribute));
    }
  }
}

void CropScheduler::describe(const Held& held, result::FrameResult& result) {
  const Duties& duties = *held.duties;
  for (std::size_t duty = 0; duty < duties.size(); ++duty) {
    if (held.inquiry) {
      give_own_findings(*held.inquiry, duty, result);
    }
    const TrackAnswers& answers = duties[duty].knowledge->answers;
    TrackAnswers& of_chain = duties[duties[duty].first].knowledge->answers;
    for (std::size_t index = 0; answers.size() > 0 && index < result.objects.size(); ++index) {
      result::Object& object = result.objects[index];
      std::optional<result::Attribute> attribute =
          answers.attribute_of(held.step.serials.of_object(index), object.box);
      if (attribute && of_chain.takes(result, index)) {
        object.attributes.push_back(std::move(*attribute));
      }
    }
  }
}

void CropScheduler::describe(const Duties& duties, std::vector<result::Event>& events) const {
  for (result::Event& event : events) {
    const auto serial = serials_.find(event.track);
    if (serial == serials_.end()) {
      continue;
    }
    for (const Duty& duty : duties) {
      if (auto attribute = duty.knowledge->answers.attribute_of(serial->second, event.box)) {
        event.attributes.push_back(std::move(*attribute));
      }
    }
  }
}

std::size_t CropScheduler::tracks_known() const {
  std::size_t count = 0;
  for (const Duty& duty : *duties_) {
    count += duty.knowledge->answers.size();
  }
  return count;
}

}  // namespace saccade::pipeline
