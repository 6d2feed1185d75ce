"""sheafpinn inspect"""

from pathlib import Path

import pandas as pd

from sheafpinn.atomic import write_text
from sheafpinn.data.download import file_hash
from sheafpinn.errors import InputError
from sheafpinn.results import sheaf_pictures
from sheafpinn.results.figure import save_figure
from sheafpinn.results.records import file_safe
from sheafpinn.results.sheaf_report import edge_groups, learned_sheaves, node_classes
from sheafpinn.results.table import to_csv
from sheafpinn.runner.config.composed import Composed
from sheafpinn.runner.predict_graph import graph_to_label
from sheafpinn.runner.saved_model import restore_model, saved_settings
from sheafpinn.runner.workspace import Workspace
from sheafpinn.training import checkpoint
from sheafpinn.training.levels import LEVELS


def run(composed: Composed) -> None:
    named = composed.values["run"]
    if not named:
        raise InputError("Name the folder that `sheafpinn train` printed: run=FOLDER.")
    workspace, source = Workspace.of(composed), Path(str(named)).expanduser().absolute()
    path = source if source.is_file() else source / checkpoint.FILE_NAME
    saved = checkpoint.Checkpoint.load(path)
    settings, model = saved_settings(saved, workspace.targets), restore_model(saved, workspace)
    graph, _ = graph_to_label(saved, path.parent, settings.dataset, {}, workspace)
    inputs, network = workspace.inputs(graph), LEVELS[saved.level].network_of(model)
    sheaves = learned_sheaves(network, inputs.of(network), inputs.topology)
    groups = edge_groups(graph, inputs.topology)
    layers = [each.edges.join(groups).assign(layer=i + 1) for i, each in enumerate(sheaves)]
    edges = pd.concat(layers)

    folder = workspace.output_dir / "inspect" / f"{file_safe(settings.label)}-{file_hash(path)[:8]}"
    title = f"{settings.model.name} on {settings.dataset.name}"
    save_figure(sheaf_pictures.overview(sheaves, edges, title), folder / "sheaf.png")
    ends = inputs.topology.edges.T.cpu().numpy()
    if (
        graph.num_nodes <= sheaf_pictures.MOST_DRAWN_NODES
        and len(ends) <= sheaf_pictures.MOST_DRAWN_EDGES
    ):
        classes = node_classes(graph)
        picture = sheaf_pictures.drawing(
            ends, layers[0]["agreement"].to_numpy(), classes, f"{title}, layer 1"
        )
        save_figure(picture, folder / "graph.png")
    summary = edges.groupby(["layer", "classes", "type"]).agg(
        edges=("distance", "size"), distance=("distance", "mean"), agreement=("agreement", "mean")
    )
    write_text(folder / "edges.csv", to_csv(summary.reset_index()))
    print(f"{title}: maps lie {edges['distance'].mean():.1%} from the identity on average")
    print(f"  {(edges['agreement'] < 0).mean():.1%} of edges flip the sign")
    print(f"  {folder}")
