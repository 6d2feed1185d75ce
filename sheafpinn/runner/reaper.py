"""Ends a sweep's workers if the command that started them is killed.

A killed process can clean up nothing, so a second one waits for its end. This file is that one.
"""

import os
import subprocess
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

# Workers inherit this variable, by which they are found once their parent is gone.
MARK = "SHEAFPINN_SWEEP"


@contextmanager
def reaped() -> Iterator[dict[str, str]]:
    """Gives the variables to start workers with."""
    sweep = uuid.uuid4().hex
    # In a session of its own, so that it outlasts a Ctrl-C.
    command = [sys.executable, "-P", __file__, sweep]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as reaper:
        try:
            yield {MARK: sweep}
        finally:
            reaper.kill()


def _reap(sweep: str) -> None:
    # The pipe closes when the command's process ends, however it does.
    sys.stdin.buffer.read()
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.uids().real == os.getuid() and process.environ().get(MARK) == sweep:
                process.kill()


if __name__ == "__main__":
    _reap(sys.argv[1])
