"""Scores against their definitions, and mini-batches against single graphs."""

import numpy as np
import pytest
import scipy.stats
import torch

from sheafpinn import SheafNetwork, Topology
from sheafpinn.data.graph import make_graph
from sheafpinn.models.pooling import Pooled
from sheafpinn.training import graph_set, metrics
from sheafpinn.training.batches import Labelled
from sheafpinn.training.graph_set import GraphSet
from sheafpinn.training.inputs import Inputs


@pytest.mark.parametrize("seed", range(3))
def test_scores_match_their_definitions(seed):
    random = np.random.default_rng(seed)
    outputs, values = random.normal(size=(2, 40, 3)).round(1)
    values[:, 2] = 0.1  # a column without a score
    known = random.random(values.shape) < 0.8
    columns = [(outputs[known[:, k], k], values[known[:, k], k]) for k in range(2)]

    def ours(metric, labels):
        return float(metric(torch.tensor(outputs), torch.tensor(np.where(known, labels, np.nan))))

    r2 = [1 - np.mean((y - out) ** 2) / y.var() for out, y in columns]
    assert ours(metrics.r2, values) == pytest.approx(np.mean(r2))
    pairs = [(out[y > 0], out[y <= 0]) for out, y in columns]
    auc = [scipy.stats.mannwhitneyu(a, b).statistic / len(a) / len(b) for a, b in pairs]
    assert ours(metrics.mean_roc_auc, values > 0) == pytest.approx(np.mean(auc))
    claimed, true = outputs[known] > 0, values[known] > 0
    f1 = scipy.stats.hmean([true[claimed].mean(), claimed[true].mean()])
    assert ours(metrics.micro_f1, values > 0) == pytest.approx(f1)


@pytest.mark.parametrize(("pooling", "features"), [("sum", 3), ("mean", 300), ("max", 3)])
def test_batches_equal_their_graphs_one_by_one(pooling, features, monkeypatch):
    monkeypatch.setattr(graph_set, "NODES_A_PART", 20)
    batch = torch.cat([torch.randint(8, (60,)), torch.tensor([8])])  # the last has no edge
    ends = ((batch == batch[:, None]) & (torch.rand(61, 61) < 0.3)).nonzero().T
    x = torch.randn(61, features) * (torch.rand(61, features) < 0.1)
    values = {"edge_weight": torch.rand(ends.shape[1]), "edge_attr": torch.randn(ends.shape[1], 2)}
    fields = {"class_names": "ab", "protocol": "", "batch": batch, "directed": True}
    graph = make_graph(x.numpy(), ends, torch.zeros(9), torch.zeros(1, 3, 9), **values, **fields)
    network = SheafNetwork(features, 4, edge_dim=2, directed=True, hidden_channels=4)
    model, inputs = Pooled(network, 4, 2, pooling, 7.0).eval(), GraphSet(Inputs(graph, x.device))

    h = network(x, Topology(ends, 61, **values, directed=True)).relu()
    pool = {"sum": lambda h: h.sum(0) / 7, "mean": lambda h: h.mean(0), "max": lambda h: h.amax(0)}
    expected = model.head(torch.stack([pool[pooling](h[batch == k]) for k in range(9)]))
    torch.testing.assert_close(model(*inputs.everything(model)), expected)
    rows, seen = torch.tensor([8, 1, 2, 5, 6]), []
    for step in inputs.steps(model, Labelled(rows, rows), 2):
        torch.testing.assert_close(step.labelled(model(*step.arguments)), expected[step.labels])
        seen += step.labels.tolist()
    assert sorted(seen) == sorted(rows.tolist())
