"""bench/check_exports.py must forgive rounding, and nothing else."""

from pathlib import Path

import numpy as np
import pytest

from boxes import Detection
from check_exports import FP16, FP32, ordered_error, partnered, ranked_error, refusal


def test_ranked_rows_may_move_but_not_part_from_their_boxes():
    random = np.random.default_rng(0)
    scores, boxes = random.random((2, 100)), 640 * random.random((2, 100, 4))
    order = random.permutation(100)
    assert ranked_error([scores[:, order], boxes[:, order]], [scores, boxes]) == 0
    assert ranked_error([scores[:, order], boxes], [scores, boxes]) > FP16.error
    assert ranked_error([scores[::-1], boxes[::-1]], [scores, boxes]) > FP16.error
    assert not ranked_error([scores * np.nan, boxes], [scores, boxes]) <= FP16.error


@pytest.mark.parametrize("axes", [(0, 1, 2), (0, 2, 1)])
def test_large_boxes_do_not_hide_wrong_scores(axes):
    theirs = np.ones((1, 100, 10))
    theirs[..., :4] = 1e4
    ours = theirs.copy()
    ours[..., 4:] *= 1.01
    assert ordered_error([ours.transpose(axes)], [theirs.transpose(axes)]) > FP32.error


def test_a_box_needs_a_partner_of_its_own():
    box = Detection(1, 0.8, [0, 0, 100, 50])
    assert partnered([box, box], [Detection(1, 0.78, [2, 0, 100, 50])], 0.25) == [True, False]
    others = [
        Detection(2, 0.8, box.box),
        Detection(1, 0.7, box.box),
        Detection(1, 0.8, [4, 0, 100, 50]),
    ]
    assert partnered([box], others, 0.25) == [False]
    assert partnered([box], [], 0.78) == []


def test_a_files_name_does_not_pass_for_the_cause_of_its_refusal():
    def saccade(*_):
        raise RuntimeError("saccade run: exit 2\nerror: models/pose.onnx: it has no outputs")

    path = Path("models/pose.onnx")
    assert refusal(saccade, "cpu", path, "no outputs") == "error: FILE: it has no outputs"
    with pytest.raises(ValueError, match="expected exit 2 and /pose/"):
        refusal(saccade, "cpu", path, "pose")
