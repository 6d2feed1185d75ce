"""The examples in the README and the docs work.

Python blocks run, a page's in one namespace. A block with title="PATH" is written to that file.
A page that supplies files is a walk-through, so its commands run. The commands on other pages may
take hours or need downloads, so only their settings are checked.
"""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


def commands(block):
    lines = block.replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("sheafpinn ")]


def needs_no_files(arguments):
    values = [argument.partition("=")[2] for argument in arguments]
    special = {"--config-dir", "--help", "--version"}
    return not special & set(arguments) and not any(re.search(r"\.yaml", v) for v in values)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, cli, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    files = {tmp_path / title: text for _, title, text in blocks if title}
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    namespace, run_folder = {"__name__": "__main__"}, ""
    for language, title, text in blocks:
        if language == "python" and not title:
            exec(compile(text, str(page), "exec"), namespace)
        for arguments in commands(text):
            if files:
                code, out, err = cli(*(a.replace("RUN_FOLDER", run_folder) for a in arguments))
                assert code == 0, (arguments, err)
                if arguments[0] == "train":
                    run_folder = out.splitlines()[-1].strip()
            elif needs_no_files(arguments):
                code, _, err = cli(*arguments, "--cfg", "job")
                assert code == 0, (arguments, err)


def test_the_examples_are_found():
    blocks = [block for page in PAGES for block in BLOCK.findall(page.read_text(encoding="utf-8"))]
    assert any(language == "python" and not title for language, title, _ in blocks)
    found = [arguments for _, _, text in blocks for arguments in commands(text)]
    assert any("-m" in arguments and needs_no_files(arguments) for arguments in found)


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [("model=gcn,gnc", "'gnc'"), ("model.t=1,-1", "t=-1"), ("hydra.launcher.jobs=2", "jobs")],
)
def test_a_wrong_sweep_would_be_noticed(cli, mistake, cause):
    code, _, err = cli("train", "-m", "seed=range(2)", mistake, "--cfg", "job")
    assert code == 1 and cause in err
