"""scripts/tidy remembers a pass only while nothing that decided it changes."""

import json
import os
import shutil
import time

import tools


def test_a_file_is_checked_again_after_each_kind_of_change_and_after_a_failure(tmp_path):
    root = tmp_path / "a project"
    for folder in ("build", "include", "scripts", "src", "tests"):
        (root / folder).mkdir(parents=True)
    script = shutil.copy(tools.ROOT / "scripts/tidy", root / "scripts")
    (root / "build/CMakeCache.txt").touch()
    source = root / "src/a.cpp"
    source.write_text('#include "a.h"\nHANDLE make() { return 0; }\nint f(int a) { return 1; }')

    def tidy(handle="int", flags="", checks="modernize-use-nullptr"):
        (root / "src/a.h").write_text(f"#ifndef HANDLE\n#define HANDLE {handle}\n#endif\n")
        (root / ".clang-tidy").write_text(f"Checks: '-*,{checks}'\nWarningsAsErrors: '*'\n")
        command = f"g++ {flags} -c '{source}'"
        entry = {"directory": str(root / "build"), "command": command, "file": str(source)}
        (root / "build/compile_commands.json").write_text(json.dumps([entry], indent=2))
        # As if a build beside the check wrote it again.
        os.utime(root / "build/compile_commands.json", (time.time() + 60,) * 2)
        return tools.attempt(script, root / "build")

    assert "1 of 1 files" in tidy().stdout
    for _ in range(2):
        failure = tidy(handle="int*")
        assert failure.returncode != 0
        assert "use nullptr" in failure.stdout
    assert "use nullptr" in tidy(flags="-DHANDLE=int*").stdout
    assert "is unused" in tidy(checks="misc-unused-parameters").stdout
    again = tidy()
    assert again.returncode == 0, again.stderr
    assert "0 of 1 files" in again.stdout
