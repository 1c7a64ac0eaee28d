"""Seeded clips of cut-out people who walk over a real background."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from appearance.cast import Cast, Picture
from appearance.truth import Box, Visit

FPS = 10
LANES = (200, 370, 540)  # The heights of the feet of three pairs, who never meet another pair.
LEAST_VISIBLE = 0.8

Path2d = list[tuple[float, float, float]]  # Seconds, and the foot's x and y.


@dataclass
class Scene:
    seconds: float
    paths: list[Path2d] = field(default_factory=list)
    walls: list[Box] = field(default_factory=list)


def _pairs(chance: random.Random, turning: float, longest_wait: float, wall: float) -> Scene:
    """In each lane, two people come from opposite sides, and both go on or both turn back."""
    scene = Scene(seconds=6.5)
    for lane in LANES:
        middle = chance.uniform(330, 440)
        turns = chance.random() < turning
        for side in (-1, 1):
            speed = side * chance.uniform(55, 90)
            y = lane + chance.uniform(-8, 8)
            arrives = 2.5 + chance.uniform(-0.2, 0.2)
            leaves = arrives + chance.uniform(0, longest_wait)
            x = middle + chance.uniform(-8, 8)
            end = x + (1 if turns else -1) * speed * (scene.seconds - leaves)
            stops = [(0, x + speed * arrives), (arrives, x), (leaves, x), (scene.seconds, end)]
            scene.paths.append([(seconds, place, y) for seconds, place in stops])
        if wall:
            half = wall * chance.uniform(0.35, 0.5)
            scene.walls.append((middle - half, lane - 135, middle + half, lane + 15))
    return scene


def _crowd(chance: random.Random) -> Scene:
    """Eight people go from one random place to the next, around a pillar."""
    scene = Scene(seconds=12, walls=[(360, 180, 405, 460)])
    for _ in range(8):
        path: Path2d = [(0, chance.uniform(60, 700), chance.uniform(300, 440))]
        while path[-1][0] < scene.seconds:
            seconds, x, y = path[-1]
            to = (chance.uniform(60, 700), chance.uniform(300, 440))
            seconds += float(np.hypot(to[0] - x, to[1] - y)) / chance.uniform(50, 100)
            path += [(seconds, *to), (seconds + chance.uniform(0, 1), *to)]
        scene.paths.append(path)
    return scene


KINDS: dict[str, Callable[[random.Random], Scene]] = {
    "crossing": lambda chance: _pairs(chance, turning=0, longest_wait=0, wall=0),
    "meeting": lambda chance: _pairs(chance, turning=0.5, longest_wait=1.2, wall=0),
    "hidden": lambda chance: _pairs(chance, turning=0.5, longest_wait=0.6, wall=100),
    "crowd": _crowd,
}


@dataclass
class _Walker:
    path: Path2d
    poses: list[Picture]
    first_pose: int
    height: int

    def foot(self, frame: int) -> tuple[float, float]:
        seconds, x, y = np.transpose(self.path)
        return float(np.interp(frame / FPS, seconds, x)), float(np.interp(frame / FPS, seconds, y))

    def pose(self, frame: int) -> Picture:
        """Mirrored while it goes left, so that whoever turns back looks a little different."""
        pose = self.poses[(self.first_pose + frame) % len(self.poses)]
        width = round(pose.shape[1] * self.height / pose.shape[0])
        pose = cv2.resize(pose, (width, self.height), interpolation=cv2.INTER_AREA)
        return pose[:, ::-1] if self.foot(frame + 1)[0] < self.foot(frame)[0] else pose


def _draw(walkers: list[_Walker], frame: int, walls: list[Box], picture: Picture) -> dict[int, Box]:
    """Gives the boxes of those who are in plain view."""
    owners = np.full(picture.shape[:2], -1)
    drawn = {}
    for index in sorted(range(len(walkers)), key=lambda index: walkers[index].foot(frame)[1]):
        pose, (x, y) = walkers[index].pose(frame), walkers[index].foot(frame)
        height, width = pose.shape[:2]
        left = int(np.clip(x - width / 2, 0, picture.shape[1] - width))
        top = int(y) - height
        area = np.s_[top : top + height, left : left + width]
        alpha = pose[..., 3:] / 255
        picture[area] = alpha * pose[..., :3] + (1 - alpha) * picture[area]
        solid = alpha[..., 0] > 0.5
        owners[area][solid] = index
        drawn[index] = ((left, top, left + width, top + height), solid.sum())
    for wall in walls:
        area = np.s_[int(wall[1]) : int(wall[3]), int(wall[0]) : int(wall[2])]
        picture[area] = (105, 125, 160)
        owners[area] = -1
    return {
        index: box
        for index, (box, pixels) in drawn.items()
        if (owners == index).sum() >= LEAST_VISIBLE * pixels
    }


def compose(kind: str, seed: str, cast: Cast, background: Picture, clip: Path) -> list[Visit]:
    chance = random.Random(f"{kind} {seed}")
    scene = KINDS[kind](chance)
    visits = [Visit(person, {}) for person in chance.sample(sorted(cast), len(scene.paths))]
    walkers = [
        _Walker(path, cast[visit.person], chance.randrange(1000), chance.randint(105, 120))
        for path, visit in zip(scene.paths, visits, strict=True)
    ]
    size = (background.shape[1], background.shape[0])
    writer = cv2.VideoWriter(str(clip), cv2.VideoWriter.fourcc(*"MJPG"), FPS, size)
    for frame in range(int(scene.seconds * FPS)):
        picture = background.copy()
        for index, box in _draw(walkers, frame, scene.walls, picture).items():
            visits[index].boxes[frame] = box
        writer.write(picture)
    writer.release()
    return visits
