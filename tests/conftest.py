import hashlib
import logging
import os
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pandas as pd
import pytest
import torch

from sheafpinn.cli import main
from sheafpinn.data import download
from sheafpinn.data.download import RemoteFile

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"


@pytest.fixture(autouse=True)
def no_silent_fallback():
    """Plain torch would pass any test in a broken Triton kernel's place."""
    yield
    checked = sys.modules.get("sheafpinn.kernels.triton.checked")
    if checked and checked.failures:
        pytest.fail(checked.failures.pop())


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def data_dir():
    folder = Path(os.environ.get("SHEAFPINN_DATA", "")).absolute()
    # All or nothing, so that no test ever downloads.
    names = pd.read_csv(Path(download.__file__).with_name("manifest.tsv"), sep="\t")["path"]
    if not all((folder / name).is_file() for name in names):
        pytest.skip("the published data sets are not in $SHEAFPINN_DATA")
    return folder


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch, request):
    """Run the command in this process, in an empty folder: (exit code, stdout, stderr).

    Learning curves take longer than a small run, so only tests marked `curves` get them.
    """
    if not request.node.get_closest_marker("curves"):
        monkeypatch.setattr("sheafpinn.runner.job._draw_here", lambda titles: None)
        monkeypatch.setattr("sheafpinn.runner.painters.Painters.draw", lambda self, titles: None)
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


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Two files on a loopback server, and the list of requests that it has answered.

    While source/NAME.errors lists status codes, a request for NAME takes the next one.
    """
    monkeypatch.setattr(download, "RETRY_SECONDS", (0, 0, 0), raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            errors = source / f"{self.path[1:]}.errors"
            if not (codes := errors.exists() and errors.read_text().split()):
                return super().do_GET()
            errors.write_text(" ".join(codes[1:]))
            return self.send_error(int(codes[0]))

        def log_request(self, *_):
            requests.append(self.path)

    (source := tmp_path / "source").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=source)) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,)).start()
        files = []
        for name in "ab":
            (source / name).write_text(name * 1000)
            digest = hashlib.sha256(name.encode() * 1000).hexdigest()
            files.append(RemoteFile(name, digest, f"http://127.0.0.1:{httpd.server_port}/{name}"))
        yield files, requests
        httpd.shutdown()
