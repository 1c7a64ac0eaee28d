#pragma once

#include "result/bgra_view.h"
#include "result/frame_result.h"

namespace saccade::sink {

// Applies `hide` and `privacy.blur` to an image of a result's frame, of any size. Every image that
// leaves the process passes through here, before anything is drawn on it. A frame that was not
// searched for all that is now to be blurred comes out black.
void conceal(const BgraView& image, const result::FrameResult& frame);

}  // namespace saccade::sink
