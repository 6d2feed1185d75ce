"""A hash of the user's own code, so that editing it makes a new run."""

import ast
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

from sheafpinn.data.download import file_hash
from sheafpinn.results.records import fingerprint


def source_hash(target: str) -> str | None:
    """Covers the target's module and the user's modules that it imports, at any depth.

    None for a target of this package, whose source has a hash of its own.
    """
    return None if target.startswith("sheafpinn.") else _hash(target, pkgutil.resolve_name(target))


# Kept for each loaded object: an edit during a sweep does not change the code that is running.
@cache
def _hash(target: str, loaded: Any) -> str:
    package = target.partition(".")[0]
    hashes: dict[str, str] = {}
    names = [target, getattr(loaded, "__module__", None) or target]
    while names:
        for module, path in _own_files(names.pop(), package):
            if module not in hashes:
                hashes[module] = file_hash(path)
                names += _imports(module, path)
    return fingerprint(hashes)


def _own_files(name: str, package: str) -> Iterator[tuple[str, Path]]:
    """The user's files that `import name` runs. Installed libraries other than `package` aside."""
    top, *rest = name.split(".")
    if top in ("sheafpinn", "__main__", *sys.stdlib_module_names) or not (spec := find_spec(top)):
        return
    roots = [Path(each) for each in spec.submodule_search_locations or ()]
    for root in roots or [Path(spec.origin or "")]:
        if top != package and {"site-packages", "dist-packages"} & set(root.parts):
            continue
        for depth in range(len(rest) + 1):
            place = root.joinpath(*rest[:depth])
            for path in (place, place.with_suffix(".py"), place / "__init__.py"):
                if path.is_file():
                    yield ".".join([top, *rest[:depth]]), path


def _imports(module: str, path: Path) -> Iterator[str]:
    """Read from the source, since an import inside a function has not run yet."""
    if path.suffix != ".py":
        return
    package = module if path.stem == "__init__" else module.rpartition(".")[0]
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            # A relative import that cannot work may sit in a `try`.
            with suppress(ImportError):
                base = resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{base}.{alias.name}" for alias in node.names)
