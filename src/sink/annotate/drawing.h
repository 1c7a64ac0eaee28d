#pragma once

#include "result/bgra_view.h"
#include "result/frame_result.h"

// What annotated video and evidence show on an image of a result's frame.
namespace saccade::sink {

// Its source's zones and lines with their counts, and all its objects.
void draw_frame(const BgraView& image, const result::FrameResult& frame);

// The event's zone or line, its object and a caption.
void draw_event(const BgraView& image, const result::FrameResult& frame,
                const result::Event& event);

}  // namespace saccade::sink
