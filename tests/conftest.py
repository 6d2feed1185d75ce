import logging
import os
from pathlib import Path

import pytest
import torch

from sheafpinn.cli import main


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def data_dir():
    folder = Path(os.environ.get("SHEAFPINN_DATA", ""))
    if not (folder / "Cora" / "raw").is_dir():
        pytest.skip("the published data sets are not in $SHEAFPINN_DATA")
    return folder


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run the command in this process, in an empty folder: (exit code, stdout, stderr)."""
    monkeypatch.chdir(tmp_path)
    logger = logging.getLogger("sheafpinn")

    def run(*arguments):
        capsys.readouterr()
        try:
            return main([str(argument) for argument in arguments]), *capsys.readouterr()
        finally:
            logger.handlers.clear()
            logger.propagate = True

    return run
