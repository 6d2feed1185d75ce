"""Learning curves take longer to draw than a GPU takes to train, so other processes draw them."""

import logging
import subprocess
import sys
from collections import deque
from collections.abc import Mapping
from pathlib import Path

from joblib import cpu_count

log = logging.getLogger(__name__)


class Painters:
    """Each process ends with its work, so none outlives a killed sweep for long."""

    def __init__(self) -> None:
        self._spare_cores = max(1, cpu_count() - 1)
        self._working: deque[subprocess.Popen[bytes]] = deque()

    def draw(self, titles: Mapping[Path, str]) -> None:
        """Start on the figures of these finished runs, given by their folders."""
        runs = list(titles.items())
        for first in range(min(len(runs), self._spare_cores)):
            # Twice the cores, so that training waits only if drawing falls a whole round behind.
            self._wait_until(2 * self._spare_cores - 1)
            words = [str(word) for run in runs[first :: self._spare_cores] for word in run]
            command = [sys.executable, "-P", "-m", "sheafpinn.results.curves", *words]
            self._working.append(subprocess.Popen(command))

    def close(self) -> None:
        self._wait_until(0)

    def _wait_until(self, count: int) -> None:
        while len(self._working) > count:
            if self._working.popleft().wait():
                log.warning("Some learning curves could not be drawn. The runs are whole")
