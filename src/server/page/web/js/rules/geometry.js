// Points are [x, y].

function turn(a, b, c) {
  const area = (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0]);
  return Math.abs(area) < 1e-9 ? 0 : Math.sign(area);
}

function liesOn(a, b, point) {
  const within = (axis) => (point[axis] - a[axis]) * (point[axis] - b[axis]) <= 0;
  return turn(a, b, point) === 0 && within(0) && within(1);
}

function meet([a, b], [c, d]) {
  const cross = turn(a, b, c) * turn(a, b, d) < 0 && turn(c, d, a) * turn(c, d, b) < 0;
  return cross || liesOn(a, b, c) || liesOn(a, b, d) || liesOn(c, d, a) || liesOn(c, d, b);
}

function edgesOf(points) {
  return points.map((point, index) => [point, points[(index + 1) % points.length]]);
}

export function crossesItself(points) {
  const edges = edgesOf(points);
  return edges.some((edge, index) => {
    const apart = edges.slice(index + 2, index === 0 ? -1 : undefined);
    return apart.some((other) => meet(edge, other));
  });
}

export function area(points) {
  return Math.abs(edgesOf(points).reduce((sum, [a, b]) => sum + a[0] * b[1] - b[0] * a[1], 0)) / 2;
}

export function distance(a, b) {
  return Math.hypot(a[0] - b[0], a[1] - b[1]);
}

// The unit vector of a line's `in` direction: left to right for one drawn from top to bottom.
export function inward(from, to) {
  const length = distance(from, to) || 1;
  return [(to[1] - from[1]) / length, (from[0] - to[0]) / length];
}
