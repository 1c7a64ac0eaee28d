"""./run stops early, with the way out, on a machine where the build would fail."""

import os
import shutil

import pytest

import tools

JAMMY = 'PRETTY_NAME="Ubuntu 22.04.5 LTS"\nID=ubuntu\nVERSION_ID="22.04"\nUBUNTU_CODENAME=jammy\n'
MINT = 'PRETTY_NAME="Linux Mint 21"\nID=linuxmint\nVERSION_ID="21"\nUBUNTU_CODENAME=jammy\n'
BULLSEYE = 'PRETTY_NAME="Debian GNU/Linux 11"\nID=debian\nVERSION_ID="11"\n'
NOBLE = 'ID=ubuntu\nVERSION_ID="24.04"\nUBUNTU_CODENAME=noble\n'
PASCAL, TURING = "6.1, NVIDIA GeForce GTX 1080", "7.5, Tesla T4"
IMAGE, CPU_IMAGE = "-f docker/Dockerfile -t", "-f docker/Dockerfile.cpu -t"
CPU_BUILD = "SACCADE_CUDA=OFF ./run"


def write_script(path, body):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def with_gpus(folder, gpus):
    write_script(folder / "bin/nvidia-smi", f"echo '{gpus}'")
    return {"PATH": f"{folder / 'bin'}:{os.environ['PATH']}"}


@pytest.mark.parametrize(
    ("release", "jetson", "gpus", "said"),
    [
        (JAMMY, False, TURING, ["Ubuntu 22.04.5", IMAGE]),
        (MINT, False, "", ["Linux Mint 21", IMAGE]),
        (BULLSEYE, False, PASCAL, ["Linux 11", CPU_IMAGE, "GTX 1080"]),
        (JAMMY, True, "8.7, Orin", ["Jetson", CPU_IMAGE]),
        (NOBLE, True, "11.0, NVIDIA Thor", ["Jetson", CPU_BUILD]),
        (NOBLE, False, "7.0, Tesla V100", ["V100", "Turing", CPU_BUILD]),
        (NOBLE, False, f"{PASCAL}\n{TURING}", []),
        (NOBLE, False, "12.0, NVIDIA GeForce RTX 5090", []),
        ('ID=debian\nVERSION_ID="12"\n', False, "NVIDIA-SMI has failed", []),
        (None, False, "", []),
    ],
)
def test_only_an_unsupported_machine_is_refused(tmp_path, release, jetson, gpus, said):
    (tmp_path / "etc").mkdir()
    if release:
        (tmp_path / "etc/os-release").write_text(release)
    if jetson:
        (tmp_path / "etc/nv_tegra_release").touch()
    environment = with_gpus(tmp_path, gpus)
    result = tools.attempt(tools.ROOT / "scripts/check-system", tmp_path, env=environment)
    assert (result.returncode, result.stdout) == (1 if said else 0, "")
    assert [words for words in said if words in result.stderr] == said


def test_run_stops_before_it_installs_anything_and_its_way_out_works(tmp_path):
    write_script(tmp_path / "scripts/install-packages", "echo installed")
    write_script(
        tmp_path / "scripts/build", 'echo "$@"; mkdir -p build; cp /bin/echo build/saccade'
    )
    for name in ("run", "scripts/check-system"):
        shutil.copy(tools.ROOT / name, tmp_path / name)
    environment = with_gpus(tmp_path, PASCAL)

    def run(**more):
        result = tools.attempt(tmp_path / "run", "ran", env=environment | more, cwd=tmp_path)
        return result.returncode, result.stdout.splitlines()

    assert run() == (1, [])
    assert run(SACCADE_CUDA="OFF") == (0, ["installed", "-DSACCADE_CUDA=OFF saccade", "ran"])
    assert run() == (0, ["installed", "saccade", "ran"])
