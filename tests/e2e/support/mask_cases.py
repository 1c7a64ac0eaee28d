"""A segmenter that gives chosen masks, and the pixels of a record's mask."""

import numpy as np

import small_detectors as small
from boxes import mask_runs
from operator_cases import Pack


def with_maps(maps):
    """As RF-DETR gives them, for two queries."""
    p = Pack(16, input=[1, 3, 32, 48])
    boxes, logits = small.decoder(p, "input", 16)
    zero = p("Mul", p("ReduceMax", boxes), 0.0)
    return small.finish(p, dets=boxes, labels=logits, masks=p("Add", zero, maps[None]))


def bitmap(mask):
    runs = mask_runs(mask["counts"])
    assert min(runs[1:], default=1) > 0
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(mask["size"], order="F")
