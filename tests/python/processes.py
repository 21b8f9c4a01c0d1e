"""Fresh interpreters, for what depends on being a process's first or last call."""

import subprocess
import sys
import textwrap


def run_python(script, *, check=True):
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script)], capture_output=True, text=True, timeout=240
    )
    assert done.returncode == 0 or not check, done.stderr
    return done
