"""The developer's switches that make the GPU stand in for a lesser one."""

import pytest


def bench(saccade, model, device, **env):
    flags = ["--batch", 1, "--seconds", 0.05, "--log-level", "debug"]
    return saccade("bench", "model", "--model", model, "--device", device, *flags, env=env)


@pytest.mark.parametrize("name", ["SACCADE_GPU_CAPABILITY", "SACCADE_GPU_MEMORY_MIB"])
def test_a_bad_limit_is_an_error_and_no_reason_to_use_the_cpu(saccade, blob_model, name):
    done = bench(saccade, blob_model, "auto", **{name: "small"})
    assert done.returncode == 2
    assert f"{name}: expected" in done.stderr


@pytest.mark.gpu
def test_each_generation_has_its_own_plans(saccade, blob_model, tmp_path):
    def log_as(capability):
        env = {"SACCADE_GPU_CAPABILITY": capability, "SACCADE_CACHE": tmp_path}
        done = bench(saccade, blob_model, "cuda", **env)
        assert done.returncode == 0, done.stderr
        return done.stderr

    assert "building plans" in log_as(None)
    as_turing = log_as("7.5")
    assert "building plans" in as_turing
    assert " mma " in as_turing and "tiled " not in as_turing
    assert "building plans" not in log_as("7.5")
