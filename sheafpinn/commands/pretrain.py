"""sheafpinn pretrain"""

from dataclasses import fields
from typing import Any

from sheafpinn.results.environment import describe_machine
from sheafpinn.runner.config.component import check_settings
from sheafpinn.runner.config.composed import Composed
from sheafpinn.runner.workspace import Workspace
from sheafpinn.solvers.film.network import Architecture
from sheafpinn.solvers.film.pretrain import VALIDATION_N, pretrain
from sheafpinn.solvers.film.recipe import Recipe
from sheafpinn.solvers.film.weights import load_network


def run(composed: Composed) -> None:
    config, workspace = composed.values, Workspace.of(composed)
    architecture = _settings(Architecture, config)
    recipe = _settings(Recipe, config)
    machine = describe_machine(workspace.device)
    weights = pretrain(
        architecture, recipe, workspace.output_dir, workspace.device, workspace.force, machine
    )
    _, record = load_network(weights)
    print(f"FiLM-PINN for k = {architecture.k}, {record['parameters']:,} parameters")
    print(f"  {record['steps']:,} steps in {record['seconds'] / 60:.1f} minutes")
    print(f"  mean relative L2 error at n = {VALIDATION_N}: {record['validation_error']:.2e}")
    print(f"  {weights}")


def _settings(kind: Any, config: dict[str, Any]) -> Any:
    given = {field.name: config[field.name] for field in fields(kind) if field.name in config}
    return kind(**check_settings(kind, given))
