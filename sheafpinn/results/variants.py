"""What tells runs apart, in the `key=value` words of the command line."""

from collections.abc import Hashable, Sequence
from typing import Any

from sheafpinn.results.records import Record

Description = dict[str, Any]


def describe(record: Record) -> Description:
    """All that the runs of a pool have in common."""
    settings = {
        f"{group}.{key}": value
        for group in ("dataset", "model", "diffusion", "train")
        for key, value in record["settings"][group].items()
    }
    # These follow from the candidate that one run kept.
    settings = {key: each for key, each in settings.items() if key not in record["candidate_keys"]}
    versions = {name: each for name, each in record["versions"].items() if name != "python"}
    return settings | {
        "data": record["data_hash"][:8],
        **{f"{key}.hash": value for key, value in record["sources"].items()},
        "version": versions.pop("sheafpinn"),
        **versions,
        "hardware": record["hardware"],
    }


def variants(
    described: Sequence[Description], families: Sequence[Hashable], brief: bool = False
) -> list[Description]:
    """Each description's entries that some of its family lack; if `brief`, at least half."""
    members: dict[Hashable, list[Description]] = {}
    for each, family in zip(described, families, strict=True):
        members.setdefault(family, []).append(each)
    return [
        {
            key: value
            for key, value in own.items()
            if sum(peer.get(key) != value for peer in members[family])
            >= (len(members[family]) / 2 if brief else 1)
        }
        for own, family in zip(described, families, strict=True)
    ]


def brief_variants(
    described: Sequence[Description], families: Sequence[Hashable]
) -> list[Description]:
    """Brief variants, in which a solver's or a preset's name stands for its settings."""
    choices = [{key: each.get(key) for key in ("diffusion.name", "preset")} for each in described]
    narrow = [(family, *each.values()) for family, each in zip(families, choices, strict=True)]
    parts = zip(variants(choices, families, True), variants(described, narrow, True), strict=True)
    return [chosen | rest for chosen, rest in parts]


def words(variant: Description) -> list[str]:
    return [f"{key.removesuffix('.name')}={value}" for key, value in variant.items()]


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def natural(value: Any) -> tuple[bool, Any]:
    """A key that sorts numbers by size, and then the rest as text."""
    return (False, value) if is_number(value) else (True, str(value))
