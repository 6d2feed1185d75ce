"""What a figure's legends promise, and its panels do not show."""

import numpy as np
from matplotlib.container import BarContainer, ErrorbarContainer
from matplotlib.lines import Line2D


def undrawn_series(figure):
    """The labels of series that have no point which their panel could show."""
    return [
        label
        for panel in figure.axes
        for handle, label in zip(*panel.get_legend_handles_labels(), strict=True)
        if not _can_show(panel, _points(handle))
    ]


def _points(handle):
    if isinstance(handle, ErrorbarContainer):
        return _points(handle.lines[0])
    if isinstance(handle, BarContainer):
        return [bar.get_xy() + np.array([bar.get_width(), bar.get_height()]) for bar in handle]
    return handle.get_xydata() if isinstance(handle, Line2D) else [(1, 1)]


def _can_show(panel, points):
    points = np.array(points, dtype=float).reshape(-1, 2)
    is_linear = [panel.get_xscale() != "log", panel.get_yscale() != "log"]
    return (np.isfinite(points) & ((points > 0) | is_linear)).all(1).any()
