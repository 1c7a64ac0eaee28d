"""Times PyTorch's pinned copies, to show what this machine's bus gives anyone."""

import json
from collections.abc import Callable

import torch

from peers.timing import frames_per_second

BYTES = 100_000_000
COPIES = 4
SECONDS = 0.5


def copier(*directions: str) -> Callable[[], int]:
    """A step that copies in those directions at once, and returns how many bytes crossed."""
    routes = []
    for direction in directions:
        host = torch.randint(1, 255, (BYTES,), dtype=torch.uint8).pin_memory()
        card = host.cuda()
        routes.append((torch.cuda.Stream(), *((card, host) if direction == "up" else (host, card))))

    def step() -> int:
        for stream, target, source in routes * COPIES:
            with torch.cuda.stream(stream):
                target.copy_(source, non_blocking=True)
        torch.cuda.synchronize()
        return BYTES * COPIES * len(routes)

    return step


def frame_copier() -> Callable[[], int]:
    """As a decoded 1080p frame is copied out of its surface. Together they outgrow the cache."""
    frames = torch.randint(1, 255, (2, 64, 1620, 1920), dtype=torch.uint8, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for target, source in zip(frames[0], frames[1], strict=True):
            target.copy_(source)

    def step() -> int:
        graph.replay()
        torch.cuda.synchronize()
        return int(frames[0].numel())

    return step


def main() -> None:
    cases = {"up": ("up",), "down": ("down",), "both ways": ("up", "down")}
    steps = {f"pinned, {name}": copier(*ways) for name, ways in cases.items()}
    steps["frames within the card"] = frame_copier()
    rates = {name: frames_per_second(step, SECONDS) for name, step in steps.items()}
    print(json.dumps({name: rate["median"] / 1e9 for name, rate in rates.items()}))


if __name__ == "__main__":
    main()
