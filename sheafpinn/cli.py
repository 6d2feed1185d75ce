"""The `sheafpinn` command. Heavy imports wait until a subcommand runs."""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, TextIO

from sheafpinn.commands.help import COMMANDS, command_help, listing
from sheafpinn.conf_dir import GROUPS, choices
from sheafpinn.errors import explain
from sheafpinn.version import __version__


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # As stderr does: a terminal that lacks ± or λ must not stop the command.
        sys.stdout.reconfigure(errors="backslashreplace")
    if arguments is None:
        sys.stdout = _Unbreakable(sys.stdout)
    parser = _parser()
    options = parser.parse_intermixed_args(arguments)
    if options.help or options.command is None:
        if options.command:
            parser.usage = f"sheafpinn {options.command} [key=value ...]"
            parser.description = COMMANDS[options.command].summary
            parser.epilog = command_help(options.command)
        parser.print_help()
        return 0
    # Huge pages make large tensors several times cheaper to allocate. torch reads this on import.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    if arguments is None:
        # Imports make a million lasting objects, which each collection would walk through.
        gc.set_threshold(50_000, 10, 100)
        atexit.register(_skip_last_collection)
    try:
        dispatch = import_module("sheafpinn.commands.dispatch").dispatch
        dispatch(
            options.command, options.overrides, options.multirun, options.config_dir, options.cfg
        )
    except Exception as error:
        if (message := explain(error)) is None or os.environ.get("HYDRA_FULL_ERROR"):
            raise
        print(f"error: {message}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted. Finished work is kept; repeat the command to resume.", file=sys.stderr)
        return 130
    return 0


class _Unbreakable:
    """Standard output whose reader may leave, as `head` does, while the work goes on."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with suppress(BrokenPipeError):
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with suppress(BrokenPipeError):
            self._stream.flush()


def _skip_last_collection() -> None:
    """It takes a fifth of a short run. Triton's bindings would report what is left as leaks."""
    if "triton" not in sys.modules:
        gc.freeze()


def _parser() -> argparse.ArgumentParser:
    values = {group: ", ".join(choices(group)) for group in GROUPS}
    values["device"] = "auto, cpu, cuda, cuda:N, mps"
    parser = argparse.ArgumentParser(
        prog="sheafpinn",
        usage="sheafpinn COMMAND [-m] [key=value ...]",
        description="commands:\n" + listing({key: each.summary for key, each in COMMANDS.items()}),
        epilog=f"choices:\n{listing(values)}\n\n"
        "example: sheafpinn train dataset=cora model=pinn_afm"
        "\n`sheafpinn COMMAND --help` lists a command's keys and defaults.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        add_help=False,
    )
    parser.add_argument("-h", "--help", action="store_true", help="show this help and exit")
    parser.add_argument("command", nargs="?", choices=COMMANDS, help=argparse.SUPPRESS)
    parser.add_argument("overrides", nargs="*", help=argparse.SUPPRESS)
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep over key=a,b,c")
    parser.add_argument("--config-dir", "-cd", type=Path, metavar="DIR", help="your own configs")
    parser.add_argument("--cfg", "-c", choices=["job"], help="print every setting and exit")
    parser.add_argument("--version", action="version", version=__version__)
    return parser
