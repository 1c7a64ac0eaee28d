#pragma once

#include <span>
#include <string>

#include "saccade/results.h"
#include "sink/sink.h"

// From the pipeline's types to the public ones.
namespace saccade::embed {

Attribute translate(const result::Attribute& attribute);
std::vector<Object> translate(std::span<const result::Object> objects, const result::Extras& extras,
                              std::span<const std::string> labels);
// The labels serve a result that names no model.
AnalysedFrame translate(const result::FrameResult& result, std::span<const std::string> labels);
RuleEvent translate(const result::Source& source, const result::Event& event);
SourceUpdate translate(const result::SourceChange& change);
SourceUpdate translate(const result::SourceEnd& end);

}  // namespace saccade::embed
