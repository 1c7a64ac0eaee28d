"""People cut out of real pictures, each as a run of poses with an alpha channel."""

import itertools
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from appearance.truth import Visit

Picture = NDArray[Any]
Cast = dict[str, list[Picture]]

LABEL_STEP = 5
LEAST_HEIGHT = 70
LEAST_POSES = 30


def read_frames(video: Path) -> list[Picture]:
    capture = cv2.VideoCapture(str(video))
    frames = []
    while (frame := capture.read()[1]) is not None:
        frames.append(frame)
    return frames


def background_of(frames: list[Picture]) -> Picture:
    background: Picture = np.median(frames[::25], axis=0).astype(np.uint8)
    return background


def _cut_out(picture: Picture, mask: Picture) -> Picture:
    left, top, width, height = cv2.boundingRect(mask)
    return np.dstack([picture, mask])[top : top + height, left : left + width]


def _moving_part(picture: Picture, background: Picture) -> Picture:
    differs = (cv2.absdiff(picture, background).max(axis=2) > 30).astype(np.uint8)
    closed = cv2.morphologyEx(differs, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    outlines, _ = cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    mask = np.zeros_like(closed)
    cv2.drawContours(mask, [max(outlines, key=cv2.contourArea)], 0, (255,), cv2.FILLED)
    return mask


def from_video(frames: list[Picture], background: Picture, visits: list[Visit]) -> Cast:
    """They walk and turn as they did in the video, so no two crops of one person are the same."""
    cast: Cast = defaultdict(list)
    for visit in visits:
        for (start, first), (end, last) in itertools.pairwise(visit.boxes.items()):
            if end - start > LABEL_STEP or first[3] - first[1] < LEAST_HEIGHT:
                continue
            for step, box in enumerate(np.linspace(first, last, LABEL_STEP, endpoint=False)):
                left, top, right, bottom = np.maximum(box + np.array([-8, -4, 8, 4]), 0).astype(int)
                area = np.s_[top:bottom, left:right]
                picture = frames[start + step][area]
                pose = _cut_out(picture, _moving_part(picture, background[area]))
                if len(pose) > 0.8 * len(picture):
                    cast[visit.person].append(pose)
    return {person: poses for person, poses in cast.items() if len(poses) >= LEAST_POSES}


def from_coco(masks: Path) -> Cast:
    """Those who are upright and in one piece. Each has a single pose."""
    labels = json.loads(masks.read_text())
    files = {image["id"]: image["file_name"] for image in labels["images"]}
    cast: Cast = {}
    for label in labels["annotations"]:
        width, height = label["bbox"][2:]
        is_person = label["category_id"] == 1 and not label["iscrowd"]
        if is_person and len(label["segmentation"]) == 1 and height > max(LEAST_HEIGHT, 2 * width):
            picture = np.asarray(
                cv2.imread(str(masks.parent / "images" / files[label["image_id"]]))
            )
            mask = np.zeros(picture.shape[:2], np.uint8)
            outline = np.reshape(label["segmentation"][0], (-1, 2)).astype(np.int32)
            cv2.fillPoly(mask, [outline], (255,))
            cast[str(label["id"])] = [_cut_out(picture, mask)]
    return cast
