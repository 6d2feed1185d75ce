"""Between a run's settings and model, and its checkpoint."""

from typing import Any

import torch
from torch import nn

from sheafpinn.data.graph import Graph
from sheafpinn.errors import InputError
from sheafpinn.models.pooling import Pooled
from sheafpinn.runner.config.compose import configured_targets
from sheafpinn.runner.config.settings import RunSettings
from sheafpinn.runner.model_graph import model_sizes
from sheafpinn.training.checkpoint import Checkpoint

_GROUPS = ("dataset", "model", "diffusion")
# For a model that has no `hidden_channels`.
_POOLED_WIDTH = 64


def new_model(
    settings: RunSettings, outputs: int, graph_size: float | None = None, **sizes: Any
) -> nn.Module:
    """The model, untrained. For a set of graphs it gives hidden states, which are pooled."""
    if graph_size is None:
        return settings.build_model(num_classes=outputs, **sizes)
    width = settings.model.settings.get("hidden_channels")
    width = width if isinstance(width, int) else _POOLED_WIDTH
    network = settings.build_model(num_classes=width, **sizes)
    return Pooled(network, width, outputs, settings.train.pooling, graph_size)


def make_checkpoint(
    settings: RunSettings, graph: Graph, model: nn.Module, units: dict[str, Any]
) -> Checkpoint:
    config = settings.to_dict()
    for group in _GROUPS:
        section = config[group]
        names = [
            name
            for name, target in configured_targets(group).items()
            if target == section["_target_"]
        ]
        # A target that was typed on the command line has no config, and keeps its path.
        if names:
            del section["_target_"]
            section["_config_"] = section["name"] if section["name"] in names else names[0]
    return Checkpoint(
        settings=config,
        state=model.state_dict(),
        sizes=model_sizes(graph, settings.model),
        class_names=list(graph.class_names),
        schema=graph.schema,
        data_hash=graph.data_hash,
        task=graph.task,
        units=units,
        weight_unit=graph.weight_unit,
        inputs_hash=graph.inputs_hash if graph.schema else None,
    )


def saved_settings(saved: Checkpoint) -> RunSettings:
    sections = {group: _with_target(group, saved.settings[group]) for group in _GROUPS}
    return RunSettings.from_dict(saved.settings | sections)


def build_saved(saved: Checkpoint, settings: RunSettings) -> nn.Module:
    """An untrained model of the checkpoint's sizes."""
    return new_model(settings, len(saved.class_names), **saved.sizes)


def restore_model(saved: Checkpoint, device: torch.device) -> nn.Module:
    """The saved model, in evaluation mode."""
    settings = saved_settings(saved)
    model = build_saved(saved, settings)
    try:
        model.load_state_dict(saved.state)
    except RuntimeError as error:
        raise InputError(
            f"The checkpoint's weights do not fit {settings.model.target}, whose code has changed "
            f"since: {str(error).splitlines()[-1].strip()}"
        ) from error
    return model.to(device).eval()


def _with_target(group: str, section: dict[str, Any]) -> dict[str, Any]:
    """A checkpoint may come from a stranger, so it gets only code that a config here names."""
    settings, targets = dict(section), configured_targets(group)
    config = settings.pop("_config_", None)
    target = targets.get(config) if config else settings.get("_target_")
    needed = {config or target: target in targets.values()}
    if "." in (family := str(settings.get("maps"))):
        needed[family] = family in configured_targets(group, "maps").values()
    for name in (name for name, is_named in needed.items() if not is_named):
        raise InputError(
            f"The checkpoint needs {name}, which no {group} config names. "
            "If you trust it, add the --config-dir that it was trained with."
        )
    return settings | {"_target_": target}
