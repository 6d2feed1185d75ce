"""The literal reading of the article's PINN."""

import math

import torch
from torch import Tensor, nn
from torch.func import functional_call

from sheafpinn.bounds import NonNegativeFloat, NonNegativeInt, PositiveInt, checked
from sheafpinn.operators.sheaf_laplacian import SheafLaplacian
from sheafpinn.solvers.base import Solution, Solver
from sheafpinn.solvers.collocation import collocation

# Channels diffuse independently, so a few of them, each at a time of its own, sample the loss.
SAMPLED_CHANNELS = 4


class MlpPinn(Solver[SheafLaplacian]):
    """An MLP applied entry by entry to u, Lu, …, Lᴷu and t.

    Its weights follow the gradient of λ_PDE·meanₜ‖∂u_θ/∂t + L·u_θ‖² + λ_IC·MSE(u_θ(0), u), with u
    scaled to unit RMS. The task's gradient passes to u and L but never to the weights, and the
    physics loss reaches nothing but the weights. `fit` takes `fit_steps` steps of Adam on it.
    """

    parameter_role = "physics"

    @checked
    def __init__(
        self,
        degree: PositiveInt = 4,
        hidden_channels: PositiveInt = 16,
        lambda_pde: NonNegativeFloat = 1.0,
        lambda_ic: NonNegativeFloat = 1.0,
        fit_steps: NonNegativeInt = 500,
    ) -> None:
        super().__init__()
        self.degree, self.fit_steps = degree, fit_steps
        self.lambda_pde, self.lambda_ic = lambda_pde, lambda_ic
        self.network = _EntryNetwork(degree + 1, hidden_channels)

    def solve(self, operator: SheafLaplacian, u: Tensor, t: float) -> Solution:
        size = _rms(u)
        frozen = {name: weight.detach() for name, weight in self.network.named_parameters()}
        krylov = self._krylov(operator, u / size)
        time = u.new_full((), t * operator.norm_bound / 2)
        value = size * functional_call(self.network, frozen, (krylov, time))[0]
        learning = self.training and torch.is_grad_enabled()
        return Solution(value, self._loss(operator, krylov.detach(), t) if learning else None)

    def products(self, operator: SheafLaplacian, u: Tensor, t: float) -> int:
        return self.degree

    def fit(self, operator: SheafLaplacian, u: Tensor, t: float) -> None:
        with torch.no_grad():
            krylov = self._krylov(operator, u / _rms(u))
        optimizer = torch.optim.Adam(self.parameters())
        with torch.enable_grad():
            for step in range(self.fit_steps):
                optimizer.param_groups[0]["lr"] = 0.01 * (
                    1 + math.cos(math.pi * step / self.fit_steps)
                )
                optimizer.zero_grad()
                self._loss(operator, krylov, t).backward()
                optimizer.step()

    @torch.no_grad()
    def error_bound(self, operator: SheafLaplacian, u: Tensor, t: float) -> float:
        size, horizon = _rms(u), t * operator.norm_bound / 2
        krylov = self._krylov(operator, u / size)
        bound = self._initial_defect(krylov).norm()
        for time, weight in zip(*collocation(horizon, 16), strict=True):
            bound += horizon * weight * self._residual(operator, krylov, u.new_tensor(time)).norm()
        return float(size * bound)

    def _krylov(self, operator: SheafLaplacian, u: Tensor) -> Tensor:
        """[n, d, channels, K + 1]. Tₖ(L̃)u is a better conditioned mix of u, Lu, …, Lᵏu."""
        basis = operator.chebyshev_series(u, torch.eye(self.degree + 1, device=u.device))
        return basis.permute(1, 2, 3, 0).contiguous()

    def _loss(self, operator: SheafLaplacian, krylov: Tensor, t: float) -> Tensor:
        count, device = SAMPLED_CHANNELS, krylov.device
        sample = krylov.index_select(2, torch.randint(krylov.shape[2], (count,), device=device))
        strata = (torch.arange(count, device=device) + torch.rand(count, device=device)) / count
        times = (strata * t * operator.norm_bound / 2).to(krylov)[:, None]
        residual = self._residual(operator.with_values(operator.values.detach()), sample, times)
        initial = self._initial_defect(sample)
        return self.lambda_pde * residual.square().mean() + self.lambda_ic * initial.square().mean()

    def _residual(self, operator: SheafLaplacian, krylov: Tensor, times: Tensor) -> Tensor:
        value, rate = self.network(krylov, times, with_rate=True)
        return rate + operator.times(value) * (2 / operator.norm_bound)

    def _initial_defect(self, krylov: Tensor) -> Tensor:
        return self.network(krylov, krylov.new_zeros(()))[0] - krylov[..., 0]


class _EntryNetwork(nn.Module):
    """Two tanh layers and a linear shortcut, with the exact derivative in time."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(inputs, hidden), nn.Linear(hidden, hidden)
        self.time = nn.Parameter(torch.randn(hidden))
        self.last, self.shortcut = nn.Linear(hidden, 1), nn.Linear(inputs, 1, bias=False)

    def reset_parameters(self) -> None:
        nn.init.normal_(self.time)
        for layer in (self.first, self.second, self.last, self.shortcut):
            layer.reset_parameters()

    def forward(
        self, krylov: Tensor, times: Tensor, with_rate: bool = False
    ) -> tuple[Tensor, Tensor | None]:
        first = torch.tanh(self.first(krylov) + times.log1p() * self.time)
        second = torch.tanh(self.second(first))
        value = (self.last(second) + self.shortcut(krylov))[..., 0]
        if not with_rate:
            return value, None
        rate = ((1 - first**2) * (self.time / (1 + times))) @ self.second.weight.T
        return value, ((1 - second**2) * rate) @ self.last.weight[0]


def _rms(u: Tensor) -> Tensor:
    return (u.square().mean() + 1e-30).sqrt()
