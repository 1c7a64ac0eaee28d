"""The GPUs that a build is for, given those that it wants and those that its toolkit knows."""

import subprocess

import pytest

from tools import ROOT

RELEASE = "75;80;86;89;90;100;120"
CUDA_12_0 = "50;61;75;80;86;87;89;90"
CUDA_13_0 = "75;80;86;87;88;89;90;100;110;103;120;121"


@pytest.mark.parametrize(
    ("gpus", "known", "expected"),
    [
        ("", CUDA_13_0, "90a-real;75-virtual"),
        ("61", CUDA_12_0, "90a-real;75-virtual"),
        ("90;90", CUDA_13_0, "90a-real;90-virtual"),
        ("120;61;75", CUDA_13_0, "75-real;120-real;75-virtual"),
        ("120", CUDA_12_0, "90-virtual"),
        ("120;86", CUDA_12_0, "86-real;86-virtual"),
        (RELEASE, CUDA_12_0, "75-real;80-real;86-real;89-real;90a-real;80-virtual"),
    ],
)
def test_a_build_keeps_ptx_and_skips_what_its_toolkit_lacks(tmp_path, gpus, known, expected):
    script = tmp_path / "choose.cmake"
    script.write_text(
        "cmake_minimum_required(VERSION 3.25)\n"
        f'include("{ROOT}/cmake/architectures.cmake")\n'
        f'saccade_choose_architectures(chosen "{gpus}" "{known}")\n'
        'message("${chosen}")\n'
    )
    done = subprocess.run(["cmake", "-P", script], capture_output=True, text=True, check=True)
    assert done.stderr.strip() == expected
