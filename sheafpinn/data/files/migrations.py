"""From the `encoding` that 0.3.0 and earlier kept with a model of files, to today's schema."""

from collections.abc import Mapping, Sequence
from typing import Any

# Encodings of 0.2.0 and before say nothing of reading. Their edges are the bare pairs.
_FIRST_READING = {"forms": {}, "edges": {"usual_ends": ["1", "2"]}}
_KINDS = {"numeric": "number", "categorical": "category"}


def schema_of_encoding(encoding: Mapping[str, Any]) -> dict[str, Any]:
    """As `Schema.to_dict` gives it. An edge's type stays the attribute that it was."""
    reading = encoding.get("reading", _FIRST_READING)
    edges = reading["edges"]
    # A model of an archive has no names, since the archive's columns have none.
    names = {"id": "id", "label": "label"} | encoding["column_names"]
    roles = [{"name": name, "role": role.split()[0]} for role, name in names.items()]
    features = _columns(encoding["rules"], reading["forms"], "feature")
    features = [column for column in features if column["name"] not in names.values()]

    edge_rules, edge_forms = edges.get("rules", []), edges.get("forms", {})
    ends = zip(edges["usual_ends"], ("source", "target"), strict=False)
    edge_columns = [{"name": name, "role": role} for name, role in ends]
    if weight := edges.get("weight"):
        mark = edge_forms.get(weight, {}).get("mark")
        edge_columns.append({"name": weight, "role": "weight", "kind": "number", "mark": mark})
    attributes = _columns(edge_rules, edge_forms, "attribute", edges.get("features", []))
    edge_columns += [column for column in attributes if column["role"] == "attribute"]
    return {
        "nodes": {"columns": roles + features, "rules": encoding["rules"]},
        "edges": {"columns": edge_columns, "rules": edge_rules},
        "level": "graph" if "graph" in names else "node",
        "directed": edges.get("directed", False),
        "mirror": edges.get("mirror", True),
        "positions": encoding["structure"] and encoding["structure"]["positions"],
        "matrix_width": None if encoding["column_names"] else encoding["num_columns"],
    }


def _columns(
    rules: Sequence[Mapping[str, Any]],
    forms: Mapping[str, Any],
    role: str,
    more: Sequence[str] = (),
) -> list[dict[str, Any]]:
    """Those whose numbers, dates or lists were written in a known form, and `more`."""
    kinds = {rule["name"]: _KINDS[rule["kind"]] for rule in rules}
    columns = []
    for name in dict.fromkeys([*more, *forms]):
        form = forms.get(name, {})
        column = {"name": name, "mark": form.get("mark"), "date_order": form.get("dates")}
        if form.get("list") == "set":
            column |= {"role": role, "kind": "set"}
        elif form.get("list"):
            column |= {"role": role, "kind": "vector", "length": form["list"]}
        else:
            column |= {"role": role if name in kinds else "ignored", "kind": kinds.get(name)}
        columns.append(column)
    return columns
