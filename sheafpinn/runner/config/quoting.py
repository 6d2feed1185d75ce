"""Hydra's grammar knows few characters, so names and paths are put in quotes for it."""

import re
from collections.abc import Iterator

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

# Paths and column names are text even where Hydra could read them, as it can 007 or a(b).
_TEXT_KEYS = {"data_dir", "output_dir", "run", "preset", "tune.space"} | {
    f"dataset.{key}"
    for key in ("nodes", "edges", "features", "path", "label", "id", "weight", "graph", "source")
}
_TEXT_KEYS |= {"dataset.edge_type", "dataset.node_type"}
_COLUMN_LISTS = {f"dataset.{key}" for key in ("numeric", "categorical", "ignore", "edge_features")}
_QUOTED = r"""(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")"""
# Outside quotes, Hydra lets a backslash protect these characters.
_ESCAPE = r"\\(?=[ ,:=()\[\]{}])"


def quote_value(key: str, value: str, sweep: bool) -> str:
    """`value` as Hydra must be given it. In a sweep, a comma separates values."""
    if key not in _TEXT_KEYS | _COLUMN_LISTS and _is_readable(value):
        return value
    sweep = sweep and "," in value
    if sweep and re.match(r"(choice|sort|shuffle)\(", value):
        return value
    whole = not sweep and (key in _TEXT_KEYS or not value.startswith("["))
    return ",".join(_one_value(key, each, sweep) for each in ([value] if whole else _items(value)))


def _one_value(key: str, value: str, sweep: bool) -> str:
    if value == "null":
        return value
    may_list = key not in _TEXT_KEYS or key == "dataset.label"
    if may_list and value.startswith("[") and value.endswith("]"):
        value = value[1:-1]
    elif key not in _COLUMN_LISTS:
        return _text(re.sub(_ESCAPE, "", value) if sweep else value)
    return f"[{','.join(_text(re.sub(_ESCAPE, '', each)) for each in _items(value) if each)}]"


def _text(value: str) -> str:
    quoted = re.fullmatch(_QUOTED, value)
    return value if quoted else QuotedString(value, Quote.single).with_quotes()


def _items(text: str) -> Iterator[str]:
    """The parts between those commas that are outside quotes and brackets."""
    depth = start = 0
    for token in re.finditer(rf"(?<![^\s,\[]){_QUOTED}(?=\s*(?:[,\]]|$))|\\.|.", text, re.DOTALL):
        depth = max(0, depth + (token[0] in "([{") - (token[0] in ")]}"))
        if token[0] == "," and not depth:
            yield text[start : token.start()].strip()
            start = token.end()
    yield text[start:].strip()


def _is_readable(value: str) -> bool:
    try:
        OverridesParser.create().parse_override(f"key={value}")
    except HydraException as error:
        # A function such as range(a) that fails is the user's mistake, and not a name.
        return "while evaluating" in str(error)
    return True
