"""What the peers share. Each prints one JSON object."""

import statistics
import time
from collections.abc import Callable

import numpy as np

from reference import Array, Conventions

REPEATS = 5


def frames_per_second(step: Callable[[], int], seconds: float) -> dict[str, float]:
    """Times a step that returns, when its work is done, how many frames it took."""
    rates = []
    for _ in range(1 + REPEATS):
        frames, start = 0, time.perf_counter()
        while frames == 0 or time.perf_counter() - start < seconds / REPEATS:
            frames += step()
        rates.append(frames / (time.perf_counter() - start))
    warm = rates[1:]
    return {"median": statistics.median(warm), "min": min(warm), "max": max(warm)}


def noise_batch(conventions: Conventions, batch: int) -> Array:
    """Random pictures. Zeros would flatter a GPU, which runs faster on them."""
    shape = (batch, conventions.height, conventions.width, 3)
    pictures = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    return np.concatenate([conventions.prepare(picture)[0] for picture in pictures])
