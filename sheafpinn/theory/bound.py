"""The Rademacher bound of Garg, Jegelka and Jaakkola (2020) for `SharedWeightGNN`."""

import math
from dataclasses import dataclass

from scipy.optimize import brentq
from torch import Tensor


@dataclass(frozen=True)
class Bound:
    """With tanh for φ, ρ and g, their Lipschitz constants and the bound b on φ are all 1."""

    width: int  # r
    depth: int  # L
    degree: int  # d
    w1_norm: float  # B₁, spectral
    w2_norm: float  # B₂, spectral
    beta_norm: float  # B_β
    x_norm: float  # B_x
    margin: float  # γ
    delta: float  # δ, the probability that the bound fails

    @property
    def percolation(self) -> float:
        """C = C_φ·C_g·C_ρ·B₂. Above 1/d, a perturbation can grow from layer to layer."""
        return self.w2_norm

    def rademacher(self, samples: float) -> float:
        """R ≤ 4/(γm) + 24·r·B_β·Z·√(3 log Q)/(γ√m), for m training graphs."""
        root_r, root_m = math.sqrt(self.width), math.sqrt(samples)
        own = self.w1_norm * self.x_norm
        # M = ((Cd)^L − 1)/(Cd − 1), as a sum so that Cd = 1 is no special case.
        growth = sum((self.percolation * self.degree) ** layer for layer in range(self.depth))
        received = self.w2_norm * self.degree * min(root_r, own * growth)  # B₂R̄
        z = own + received
        q = 24 * self.beta_norm * root_m * max(z, growth * root_r * max(own, received))
        # Q counts the points of a cover, of which there is at least one.
        entropy = math.sqrt(3 * math.log(max(q, 1)))
        return (4 / samples + 24 * self.width * self.beta_norm * z * entropy / root_m) / self.margin

    def gap(self, samples: float) -> float:
        """2R + 3√(log(2/δ)/2m): how far the error can exceed the training margin loss."""
        confidence = 3 * math.sqrt(math.log(2 / self.delta) / (2 * samples))
        return 2 * self.rademacher(samples) + confidence

    def samples_needed(self) -> float:
        """The m at which `gap` falls to 1, were the norms to stay as they are."""
        return 10 ** brentq(lambda exponent: self.gap(10**exponent) - 1, 0, 100)


def vc_rate(width: int, nodes: int, samples: int) -> float:
    """r³N/√m: a rate without its constant, so only its slope can be compared."""
    return width**3 * nodes / math.sqrt(samples)


def ramp_loss(margins: Tensor, margin: float) -> Tensor:
    """The mean over the last axis of 1 for a wrong label, falling linearly to 0 at the margin."""
    return (1 - margins / margin).clamp(0, 1).mean(-1)
