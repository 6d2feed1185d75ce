"""Between a run's settings and model, and its checkpoint."""

from typing import Any

from torch import nn

from sheafpinn.data.graph import Graph, Level
from sheafpinn.errors import InputError
from sheafpinn.runner.config.settings import RunSettings
from sheafpinn.runner.config.targets import ConfigTargets
from sheafpinn.runner.model_graph import model_sizes
from sheafpinn.runner.workspace import Workspace
from sheafpinn.seeding import seeded
from sheafpinn.training.checkpoint import Checkpoint
from sheafpinn.training.levels import LEVELS, HeadSettings

_GROUPS = ("dataset", "model", "diffusion")


def new_model(
    settings: RunSettings, level: Level, outputs: int, sizes: dict[str, Any]
) -> nn.Module:
    """The network with the head of this level, untrained, from torch's present random numbers."""

    def network(width: int) -> nn.Module:
        return settings.build_model(num_classes=width, **sizes)

    hidden = settings.model.settings.get("hidden_channels")
    hidden = hidden if isinstance(hidden, int) else None
    return LEVELS[level].with_head(network, HeadSettings(outputs, hidden, settings.train, sizes))


def make_checkpoint(
    settings: RunSettings,
    graph: Graph,
    model: nn.Module,
    units: dict[str, Any],
    targets: ConfigTargets,
) -> Checkpoint:
    config = settings.to_dict()
    for group in _GROUPS:
        section = config[group]
        names = [name for name, each in targets.of(group).items() if each == section["_target_"]]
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
        level=graph.level,
        units=units,
        weight_unit=graph.weight_unit,
        inputs_hash=graph.inputs_hash if graph.schema else None,
    )


def saved_settings(saved: Checkpoint, targets: ConfigTargets) -> RunSettings:
    sections = {group: _with_target(group, saved.settings[group], targets) for group in _GROUPS}
    return RunSettings.from_dict(saved.settings | sections)


def build_saved(saved: Checkpoint, settings: RunSettings) -> nn.Module:
    """An untrained model of the checkpoint's sizes."""
    with seeded(settings.seed):
        return new_model(settings, saved.level, len(saved.class_names), saved.sizes)


def restore_model(saved: Checkpoint, workspace: Workspace) -> nn.Module:
    """The saved model on the workspace's device, in evaluation mode."""
    settings = saved_settings(saved, workspace.targets)
    model = build_saved(saved, settings)
    try:
        model.load_state_dict(saved.state)
    except RuntimeError as error:
        raise InputError(
            f"The checkpoint's weights do not fit {settings.model.target}, whose code has changed "
            f"since: {str(error).splitlines()[-1].strip()}"
        ) from error
    return model.to(workspace.device).eval()


def _with_target(group: str, section: dict[str, Any], targets: ConfigTargets) -> dict[str, Any]:
    """A checkpoint may come from a stranger, so it gets only code that a config here names."""
    settings = dict(section)
    config = settings.pop("_config_", None)
    target = targets.of(group).get(config) if config else settings.get("_target_")
    if target not in targets.of(group).values():
        raise _not_named(group, config or target)
    family = str(settings.get("maps"))
    if "." in family and family not in targets.of(group, "maps").values():
        raise _not_named(group, family)
    return settings | {"_target_": target}


def _not_named(group: str, name: Any) -> InputError:
    return InputError(
        f"The checkpoint needs {name}, which no {group} config names. "
        "If you trust it, add the --config-dir that it was trained with."
    )
