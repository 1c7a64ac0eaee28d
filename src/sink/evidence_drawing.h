#pragma once

#include "track/event.h"
#include "video/snapshot.h"

namespace saccade::sink {

// Draws the event's zone or line, its box and a caption on an image of that picture.
void draw_event(video::Image& image, const Picture& picture, const track::Event& event,
                const track::RuleOptions& rules);

}  // namespace saccade::sink
