"""From the checkpoints of earlier releases to today's. Nothing is written back."""

from typing import Any

from sheafpinn.data.files.migrations import schema_of_encoding

# Settings that did not exist when format 1 was written, where today's default is not what those
# runs did: {(group, config): {setting: value}}. The group `train` has the config None.
ADDED_SINCE_1: dict[tuple[str, str | None], dict[str, Any]] = {
    ("diffusion", "svr"): {"strict": False},
    ("model", "neural_ode"): {"leak": 1.0},
    ("dataset", "synthetic"): {"typed": False},
}

# Format 1 named code by its module path, as it was in 0.1.0 and 0.2.0.
_CONFIGS_OF_1 = {
    "sheafpinn.data.published.planetoid": "cora",
    "sheafpinn.data.published.webkb": "texas",
    "sheafpinn.data.published.actor": "actor",
    "sheafpinn.data.published.wikipedia": "chameleon",
    "sheafpinn.data.published.filtered_wikipedia": "chameleon_filtered",
    "sheafpinn.data.files.read.read_files": "files",
    "sheafpinn.data.published.heterophilous": "minesweeper",
    "sheafpinn.data.synthetic.contextual_block_model": "synthetic",
    "sheafpinn.models.sheaf.SheafNetwork": "pinn_afm",
    "sheafpinn.models.bunn.BundleNetwork": "bunn",
    "sheafpinn.models.baselines.Gat": "gat",
    "sheafpinn.models.baselines.Gcn": "gcn",
    "sheafpinn.models.baselines.Gin": "gin",
    "sheafpinn.models.baselines.Mlp": "mlp",
    "sheafpinn.models.ode.NeuralOde": "neural_ode",
    "sheafpinn.models.baselines.Sage": "sage",
    "sheafpinn.models.ode_sheaf.SheafUde": "sheaf_ude",
    "sheafpinn.solvers.chebyshev.Chebyshev": "chebyshev",
    "sheafpinn.solvers.ode.Dopri5": "dopri5",
    "sheafpinn.solvers.ode.Euler": "euler",
    "sheafpinn.solvers.none.NoDiffusion": "none",
    "sheafpinn.solvers.krylov_pinn.KrylovPinn": "pinn",
    "sheafpinn.solvers.mlp_pinn.MlpPinn": "pinn_mlp",
    "sheafpinn.solvers.ode.RungeKutta4": "rk4",
    "sheafpinn.solvers.svr.Svr": "svr",
    "sheafpinn.solvers.taylor.Taylor16": "taylor16",
}
_PYG_KEYS = {"source", "options", "task", "metric", "directed", "seed"}


def _from_1(fields: dict[str, Any]) -> None:
    fields["sizes"] = {"num_features": fields.pop("num_features")}
    for group in ("dataset", "model", "diffusion", "train"):
        settings = fields["settings"][group]
        # The user's own targets keep their paths.
        if config := _CONFIGS_OF_1.get(settings.get("_target_")):
            del settings["_target_"]
            settings["_config_"] = config
        fields["settings"][group] = ADDED_SINCE_1.get((group, config), {}) | settings


def _from_2(fields: dict[str, Any]) -> None:
    """Weights keep the unit 1. Without `num_relations` in `sizes`, types stay attributes."""
    encoding = fields.pop("encoding")
    fields["schema"] = encoding and schema_of_encoding(encoding)
    fields["inputs_hash"] = encoding and encoding["inputs_hash"]
    fields["level"] = "graph" if "graph_size" in fields["sizes"] else "node"
    dataset = fields["settings"]["dataset"]
    if str(dataset.get("folder")).endswith("_filtered") and dataset.get("directed"):
        dataset["both_ways"] = True
    if dataset.keys() >= _PYG_KEYS:
        # What `dataset=pyg` decided for itself then, and might now decide otherwise.
        dataset |= {"task": fields["task"], "directed": fields["sizes"]["directed"]}
        dataset |= {"overlap": "trim", "merge_reverses": False}
        if dataset["source"].startswith("TUDataset"):
            without_attributes = {"use_node_attr": False, "use_edge_attr": False}
            dataset["options"] = without_attributes | (dataset["options"] or {})
        fields["data_hash"] = None


# Each step changes the fields of its format version into those of the next.
STEPS = {1: _from_1, 2: _from_2}
