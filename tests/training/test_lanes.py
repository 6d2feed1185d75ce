"""The life of streams and graphs, with stand-ins that keep to torch's rules for them."""

import gc
import logging
from contextlib import closing, contextmanager, nullcontext
from itertools import cycle
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
import torch

from sheafpinn.errors import InputError
from sheafpinn.training import lane as lanes
from sheafpinn.training.lane import STREAMS, Lane
from sheafpinn.training.replay import Replayer, recorded

SECOND_CARD = torch.device("cuda:1")


@pytest.fixture
def card(monkeypatch):
    """A capture here runs its work, and a replay does nothing unless `card.replay` says so."""
    card = SimpleNamespace(graphs=[], current=None, replay=lambda: None, error=None)
    card.generator = MagicMock()
    pool = cycle([MagicMock() for _ in range(STREAMS)])

    class Graph:
        def __init__(self):
            self.is_freed = False
            card.graphs.append(self)

        def replay(self):
            assert not self.is_freed
            card.replay()

        def reset(self):
            self.is_freed = True

    @contextmanager
    def capture(graph, stream):
        assert not gc.isenabled() and card.current == SECOND_CARD
        if card.error:
            try:
                raise RuntimeError(card.error)
            finally:
                raise RuntimeError("operation failed due to a previous error during capture")
        yield

    @contextmanager
    def device(chosen):
        outer, card.current = card.current, chosen
        yield
        card.current = outer

    stand_ins = {"CUDAGraph": Graph, "graph": capture, "device": device, "stream": nullcontext}
    stand_ins |= {"Stream": lambda _: next(pool), "current_stream": object}
    for name, value in (stand_ins | {"default_generators": [None, card.generator]}).items():
        monkeypatch.setattr(torch.cuda, name, value)
    yield card
    assert not lanes._lanes_by_stream and all(graph.is_freed for graph in card.graphs)


def opened():
    lane = Lane(SECOND_CARD)
    with lane.active():
        return lane


def test_no_two_open_lanes_share_a_stream(card):
    lasting = opened()
    for _ in range(2 * STREAMS):
        with closing(opened()) as lane:
            assert lane._stream is not lasting._stream
    others = [opened() for _ in range(STREAMS - 1)]
    with pytest.raises(InputError, match="side_by_side"):
        opened()
    for lane in (lasting, *others):
        lane.close()


def test_graphs_last_until_their_lane_is_closed(card):
    with closing(Lane(SECOND_CARD)) as lane:
        assert recorded(lambda: torch.ones(2), lane) and recorded(lambda: torch.ones(3), lane)
        gc.collect()
        assert [graph.is_freed for graph in card.graphs] == [False, False]
    assert gc.isenabled()


def test_a_failed_capture_loses_no_step_and_logs_its_first_cause(card, caplog):
    caplog.set_level(logging.INFO)
    card.error, count = "operation not permitted when stream is capturing", torch.zeros(())

    def work():
        count.add_(1)

    with closing(Lane(SECOND_CARD)) as lane, lane.active():
        replayer = Replayer(lane, True)
        for _ in range(5):
            replayer(work)
    assert count == 5 and not replayer.recordings
    assert "the capture failed: operation not permitted" in caplog.text


def test_an_inference_whose_replay_differs_is_not_replayed(card, caplog):
    caplog.set_level(logging.INFO)
    out = torch.zeros(3)
    card.replay = lambda: out.fill_(1.01)
    with closing(Lane(SECOND_CARD)) as lane:
        assert recorded(lambda: out.fill_(1), lane) is None
    assert "differs from the eager result" in caplog.text
