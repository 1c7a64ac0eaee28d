#pragma once

#include <span>
#include <string>

#include "saccade/results.h"
#include "sink/sink.h"

// From the pipeline's types to the public ones.
namespace saccade::embed {

// The labels serve a result that names no model.
AnalysedFrame translate(const sink::FrameResult& result, std::span<const std::string> labels);
RuleEvent translate(const sink::Source& source, const track::Event& event);
SourceUpdate translate(const sink::SourceChange& change);
SourceUpdate translate(const sink::SourceEnd& end);

}  // namespace saccade::embed
