// A camera's recent results, looked up by the stream and the timestamp of a frame.

const sameFrame = 0.002; // Containers round timestamps.
const longestGap = 3; // Seconds between two results across which a track is still interpolated.
const mostResults = 1200;

function between(before, after, share) {
  const later = new Map(after.detections.map((detection) => [detection.track, detection]));
  return before.detections
    .flatMap((detection) => {
      const next = detection.track && later.get(detection.track);
      if (!next) {
        return share < 0.5 ? [detection] : [];
      }
      later.delete(detection.track);
      const mix = (from, to = from) => from.map((value, at) => value + share * (to[at] - value));
      const keypoints = detection.keypoints?.map((point, at) => mix(point, next.keypoints?.[at]));
      // Neither shape can be mixed, so the nearer result's stands in.
      const { corners, mask } = share < 0.5 ? detection : next;
      return [{ ...detection, box: mix(detection.box, next.box), keypoints, corners, mask }];
    })
    .concat(share < 0.5 ? [] : after.detections.filter(({ track }) => !track || later.has(track)));
}

export class BoxHistory {
  #results = [];

  add(result) {
    this.#results.push(result);
    if (this.#results.length > mostResults) {
      this.#results.splice(0, mostResults / 4);
    }
  }

  // A frame that was not analysed gets each track's box from the results on either side of it.
  at(stream, stamp) {
    const index = this.#results.findLastIndex(
      (result) => result.stream === stream && result.stamp <= stamp + sameFrame,
    );
    if (index < 0) {
      return null;
    }
    const before = this.#results[index];
    const after = this.#results[index + 1];
    const age = stamp - before.stamp;
    if (age <= sameFrame) {
      return before;
    }
    const gap = after?.stream === stream ? after.stamp - before.stamp : Infinity;
    if (gap <= longestGap && after.width === before.width && after.height === before.height) {
      return { ...before, detections: between(before, after, age / gap) };
    }
    return age <= longestGap / 3 ? before : null;
  }
}
