"""`cmake --install` and the packages, used from outside the checkout."""

import os
import pty
import re
import select
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml

import main_job
import tools


@pytest.fixture(scope="module")
def build(saccade):
    if not (saccade.path.parent / "cmake_install.cmake").is_file():
        pytest.skip("SACCADE_BIN is not in a build folder")
    flags = re.findall(
        r"CXX_FLAGS:STRING=(.*)", (saccade.path.parent / "CMakeCache.txt").read_text()
    )
    if any("sanitize" in each for each in flags):
        pytest.skip("a sanitizer's build is not for installing")
    return saccade.path.parent


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("install") / "my prefix"
    tools.run("cmake", "--install", build, "--prefix", folder)
    return folder


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    tools.find("ffmpeg")
    return main_job.make(tmp_path_factory.mktemp("job"))


@pytest.fixture(scope="module")
def commands(saccade):
    """For each command, its subcommands and its flags, from the program's own help."""
    found = {}

    def explore(*words):
        text = saccade(*words, "--help").stdout
        children = re.findall(r"^  ([a-z]+)  ", text.lower().partition("subcommands:")[2], re.M)
        flags = re.findall(r"^ +(?:(-\w), *)?(--[\w-]+)", text, re.M)
        found[" ".join(words)] = (set(children), {flag for pair in flags for flag in pair if flag})
        for child in children:
            explore(*words, child)

    explore()
    assert {"--shard", "-o"} <= found["run"][1]
    assert "bench pipeline" in found
    return found


def test_the_installed_program_runs_the_job(saccade, prefix, job):
    arguments = ["run", "-c", job]
    main_job.verify(
        tools.run(prefix / "bin/saccade", *arguments, cwd="/", env=saccade.environment())
    )


def test_no_library_is_looked_for_in_the_checkout_or_the_working_folder(prefix):
    for binary in (prefix / "bin/saccade", next(prefix.glob("lib*/libsaccade.so"))):
        for paths in re.findall(r"PATH\).*\[(.*)\]", tools.run("readelf", "--dynamic", binary)):
            for path in map(Path, paths.split(":")):
                assert path.is_absolute()
                assert not path.is_relative_to(tools.ROOT)


def test_the_example_builds_against_the_installed_package(saccade, prefix, job, tmp_path):
    example = prefix / "share/doc/libsaccade-dev/examples/count_objects"
    strict = "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Werror"
    tools.run("cmake", "-S", example, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}", strict)
    tools.run("cmake", "--build", tmp_path)

    program, environment = tmp_path / "count_objects", saccade.environment()
    output = tools.run(program, job, job.with_name("clip.mp4"), env=environment)
    assert output == f"clip: blob at middle\nblob: {2 * main_job.FRAMES}\n"
    refused = tools.attempt(program, tmp_path / "absent.yaml", env=environment)
    assert (refused.returncode, "absent.yaml" in refused.stderr) == (2, True)


def test_the_library_shows_only_its_own_interface(prefix):
    library = next(prefix.glob("lib*/libsaccade.so"))
    symbols = tools.run("nm", "--dynamic", "--defined-only", "--demangle", library).splitlines()
    classes = "(Pipeline|FrameReader|Model|Classifier)"
    public = rf"saccade::({classes}::~?\w+[(\[]|Configuration::from_|ConfigError|version\()"
    assert [symbol for symbol in symbols if not re.search(public, symbol)] == []
    for header in (prefix / "include/saccade").iterdir():
        for name in re.findall(r"#include (.*)", header.read_text()):
            assert re.fullmatch(r'<[a-z_]+>|"saccade/\w+\.h"', name), header


def test_a_second_install_keeps_the_config(build, tmp_path):
    config = tmp_path / "etc/saccade/saccade.yaml"
    install = ["--install", build, "--prefix", "/usr", "--component", "program"]
    tools.run("cmake", *install, env={**os.environ, "DESTDIR": str(tmp_path)})
    assert "sources:" in config.read_text()
    config.write_text("device: cpu\n")
    tools.run("cmake", *install, env={**os.environ, "DESTDIR": str(tmp_path)})
    assert config.read_text() == "device: cpu\n"


def test_the_unit_is_valid_and_hardened(prefix):
    unit = prefix / "lib/systemd/system/saccade.service"
    checked = tools.attempt("systemd-analyze", "verify", "--man=no", unit)
    assert checked.returncode == 0, checked.stderr
    assert "saccade.service" not in checked.stderr
    # Exposure runs from 0 to 100. What remains is the network, the GPU and generated code.
    tools.run("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)


def test_the_units_command_runs_the_default_config(prefix, start_daemon, job, tmp_path):
    unit = (prefix / "lib/systemd/system/saccade.service").read_text()
    program, *arguments, path = shlex.split(re.search(r"^ExecStart=(.*)", unit, re.M)[1])
    assert (Path(program), arguments) == (prefix / "bin/saccade", ["run", "--config"])
    text = Path(path).read_text().replace("/var/lib/saccade", str(tmp_path))
    config = yaml.safe_load(text.replace(":8470", ":0"))

    daemon = start_daemon(config)
    camera = {"name": "door", "url": job.with_name("clip.mp4"), "loop": True}
    daemon.reload({**config, "sources": [camera]})
    output = tmp_path / "records.jsonl"
    daemon.wait_until(lambda: '"type":"frame"' in output.read_text(), "a frame")
    assert daemon.stop() == 0


def test_the_manual_has_every_command_and_flag_and_no_other(prefix, commands):
    page = prefix / "share/man/man1/saccade.1"
    shown = tools.attempt("man", "--warnings", "--local-file", page)
    assert (shown.returncode, shown.stderr) == (0, "")

    def flags(text):
        return set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", text))

    text = re.sub(r"\\f[BIR]", "", page.read_text()).replace("\\-", "-")
    synopses = dict(re.findall(r'^\.SY "saccade (.*)"\n((?:.*\n)*?)\.YS', text, re.M))
    leaves = {name: own - {"-h", "--help"} for name, (below, own) in commands.items() if not below}
    assert synopses.keys() == leaves.keys()
    for name, wanted in leaves.items():
        assert flags(synopses[name]) == {flag for flag in wanted if flag.startswith("--")}, name
    explained = flags(" ".join(re.findall(r"^\.TP\n(.*)", text, re.M)))
    assert explained == set().union(*(own for _, own in commands.values()))


def with_program(prefix):
    return {**os.environ, "PATH": f"{prefix / 'bin'}:{os.environ['PATH']}"}


def complete_in_bash(prefix, line):
    script = """source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _saccade "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
    file = prefix / "share/bash-completion/completions/saccade"
    words = line.replace("  ", " ").split(" ")
    return set(tools.run("bash", "-c", script, file, *words, env=with_program(prefix)).split())


def test_bash_completes_every_command_and_flag(prefix, commands):
    for name, (children, flags) in commands.items():
        if children:
            assert complete_in_bash(prefix, f"saccade {name} ") == children
        assert complete_in_bash(prefix, f"saccade {name} -") == flags
    assert complete_in_bash(prefix, "saccade run --device c") == {"cpu", "cuda"}
    assert complete_in_bash(prefix, "saccade run --decoder = g") == {"gpu"}
    assert complete_in_bash(prefix, "saccade run --model yolox-n") == {"yolox-nano"}
    assert complete_in_bash(prefix, "saccade run --resume --sh") == {"--shard"}
    assert complete_in_bash(prefix, "saccade run -c ") == set()


def test_zsh_completes_commands_flags_values_and_files(prefix, tmp_path):
    (tmp_path / "yard.yaml").touch()
    cases = {
        "ben\tpi\t--prede\t": "bench pipeline --predecoded",
        "run --sha\t0/3 --transfer pag\t": "run --shard=0/3 --transfer pageable",
        "run --model yolox-n\t-c ya\t": "run --model yolox-nano -c yard.yaml",
        "model g\t": "model get",
    }
    (tmp_path / ".zshrc").write_text(f"""
        fpath=({shlex.quote(str(prefix / "share/zsh/site-functions"))} $fpath)
        autoload compinit; compinit -u -D
        show() {{ print -r -- "<<<$BUFFER>>>"; BUFFER= }}; zle -N show; bindkey -e '^T' show
        PROMPT='ready '""")
    environment = {**with_program(prefix), "ZDOTDIR": str(tmp_path), "TERM": "xterm"}
    terminal, other_end = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), other_end)
    command = [tools.find("zsh"), "--no-globalrcs", "-i"]
    shell = subprocess.Popen(
        command, cwd=tmp_path, env=environment, start_new_session=True, **streams
    )

    def read_until(pattern):
        seen = ""
        while not (match := re.search(pattern, seen)):
            assert select.select([terminal], [], [], 120)[0], seen
            seen += os.read(terminal, 4096).decode()
        return match

    try:
        read_until(r"ready .*\x1b\[\?2004h")
        for typed, completed in cases.items():
            os.write(terminal, f"saccade {typed}\x14".encode())
            assert read_until("<<<(.*)>>>")[1].strip() == f"saccade {completed}"
    finally:
        shell.kill()
        shell.wait()
        os.close(terminal)
        os.close(other_end)


def test_the_package_names_what_it_needs_and_runs_the_job(saccade, build, job, tmp_path):
    tools.find("dpkg-shlibdeps")
    only_program = ["-D", "CPACK_COMPONENTS_ALL=program"]
    tools.run("cpack", "--config", build / "CPackConfig.cmake", "-B", tmp_path, *only_program)
    [package] = tmp_path.glob("saccade_*.deb")
    root = tmp_path / "root"
    tools.run("dpkg-deb", "--raw-extract", package, root)

    needs = tools.run("dpkg-deb", "--field", package, "Depends", "Recommends")
    linked = tools.run("readelf", "--dynamic", root / "usr/bin/saccade")
    wanted = ["libavcodec", "libdnnl", "libmosquitto", "ca-certificates", "tzdata"]
    wanted += ["cudnn", "cublas", "nvrtc", "nvjpeg"] if "libcudnn" in linked else []
    assert [name for name in wanted if name not in needs] == []
    assert "libcublas" not in linked  # It is slow to load, so it is left until a GPU needs it.
    assert (root / "DEBIAN/conffiles").read_text() == "/etc/saccade/saccade.yaml\n"
    assert (root / "etc/saccade/saccade.yaml").is_file()
    unit = (root / "usr/lib/systemd/system/saccade.service").read_text()
    assert '="/usr/bin/saccade" run --config "/etc/saccade/saccade.yaml"' in unit
    main_job.verify(
        tools.run(root / "usr/bin/saccade", "run", "-c", job, env=saccade.environment())
    )
