"""How ids, values and column names are compared and quoted."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

# Below this many values, nothing shows that a column counts rows, names them or copies another.
FEW = 10
MISSING = {"", "-", "?", "na", "n/a", "#n/a", "<na>", "nan", "none", "null"}
NO_LABEL = MISSING | {"unlabelled", "unlabeled", "unknown"}
_NUMBER = re.compile(r"[+-]?\d[\d.,]*")
_ZERO_DECIMALS = re.compile(r"^(-?\d+)[.,]00?$")
# Neo4j's headers, such as `person:ID`, `:START_ID(Person)` and `weight:float`.
_ROLE = re.compile(r".*:(id|start_id|end_id|label|type)(\(.*\))?")
_TYPE = re.compile(r":(int|long|float|double|boolean|string)$")


def canonical(text: str) -> str:
    """The form in which ids and values are compared. It hides only what the eye cannot see."""
    return unicodedata.normalize("NFC", text.strip())


def folded(text: str) -> str:
    """The form in which column names and keywords are compared."""
    return unicodedata.normalize("NFKC", text).strip().casefold()


def loose(text: str) -> str:
    """The form that two spellings share if one is probably a slip."""
    return folded(text).rstrip(".")


def whole(text: str) -> str:
    """A whole number without the decimals that pandas and spreadsheets add: `1.0` gives `1`."""
    return _ZERO_DECIMALS.sub(r"\1", text)


def usual_spellings(tally: Counter[str]) -> dict[str, str]:
    """Each value's commonest spelling. Case tells short codes apart, such as AA and Aa."""
    if all(_NUMBER.fullmatch(value) or folded(value) in NO_LABEL for value in tally):
        return {value: whole(value) for value in tally}
    commonest: dict[str, str] = {}
    spellings = {}
    for value in sorted(tally, key=lambda value: (-tally[value], value)):
        key = loose(value) if len(value) > 2 else value
        spellings[value] = commonest.setdefault(key, value)
    return spellings


def merged_spellings(tally: Counter[str]) -> Counter[str]:
    """The tally with each value under its usual spelling."""
    merged: Counter[str] = Counter()
    for value, usual in usual_spellings(tally).items():
        merged[usual] += tally[value]
    return merged


def category_finder(categories: Sequence[str]) -> Callable[[str], int]:
    """From a value in any spelling to its place among `categories`, or −1."""
    exact = {name: place for place, name in enumerate(categories)}
    similar = {whole(loose(name)): place for name, place in exact.items() if loose(name)}
    return lambda value: exact.get(value, similar.get(whole(loose(value)), -1))


def are_groups(distinct: int, total: int) -> bool:
    """Whether so many different values, among `total`, are shared by enough rows to be groups."""
    return distinct < total and distinct <= max(FEW, total / 2)


def in_order(names: Iterable[str]) -> list[str]:
    """Digit strings first and in order of value, so that class "10" follows class "9"."""
    return sorted(names, key=lambda name: (0, len(name), name) if name.isdigit() else (1, 0, name))


def role_key(name: str) -> str:
    """The form in which a column's role is recognised: `Node ID` and `node_id` give `nodeid`."""
    name = folded(name)
    role = _ROLE.fullmatch(name)
    return re.sub(r"[\W_]", "", role[1] if role else _TYPE.sub("", name))


def quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listing(names: Iterable[str], limit: int = 12) -> str:
    names = list(names)
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(map(quoted, names[:limit])) + rest
