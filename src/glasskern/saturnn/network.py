"""The network ψ(x) = [β₀ + Σₖ βₖ·relu(sₖ·x[vₖ] + bₖ)] / √p, on its training rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from glasskern.functions.curves import Curve
from glasskern.runtime.values import Floats
from glasskern.saturnn.neurons import Neurons, SortedColumn, Start


@dataclass(frozen=True)
class Expansion:
    """constant + Σₖ rampsₖ·relu(aₖ(x)) + stepsₖ·1{aₖ(x) > 0}, with the neurons by column."""

    constant: float
    columns: list[tuple[Neurons, Floats, Floats]]

    def at_rows(self) -> Floats:
        effects = (neurons.at_rows(ramps, steps) for neurons, ramps, steps in self.columns)
        return np.add(sum(effects), self.constant)

    def curves(self) -> Iterator[tuple[Curve, Floats]]:
        """Each column's curve, and its values at the rows."""
        for neurons, ramps, steps in self.columns:
            yield neurons.curve(ramps, steps), neurons.at_rows(ramps, steps)


class Network:
    """θ is one vector: β₀, then β, then b."""

    def __init__(self, columns: list[SortedColumn], start: Start) -> None:
        self._columns, self._start, self._width = columns, start, len(start.signs)
        self.origin: Floats = np.r_[start.beta_0, start.beta, start.biases]

    def at(self, theta: Floats) -> Expansion:
        """ψ(·; θ)"""
        return self._expansion(theta, self._split(theta)[1], np.zeros(self._width))

    def linearized(self, theta: Floats) -> Expansion:
        """ψ(·; θ⁰) + ∇ψ(·; θ⁰)·(θ − θ⁰)"""
        start = self._start
        return self._expansion(
            theta, start.biases, start.beta * (self._split(theta)[1] - start.biases)
        )

    def gradient(self, psi: Expansion, per_row: Floats) -> Floats:
        """Σᵢ per_rowᵢ·∇ψ(xᵢ; θ), where psi is `at(θ)`."""
        gradient = np.empty(len(self.origin))
        gradient[0] = per_row.sum() / np.sqrt(self._width)
        in_beta, in_biases = self._split(gradient)
        for (neurons, scaled_beta, _), span in zip(psi.columns, self._start.spans, strict=True):
            ramps, steps = neurons.over_rows(per_row)
            in_beta[span], in_biases[span] = ramps / np.sqrt(self._width), scaled_beta * steps
        return gradient

    def _expansion(self, theta: Floats, biases: Floats, steps: Floats) -> Expansion:
        root, signs = np.sqrt(self._width), self._start.signs
        ramps, steps = self._split(theta)[0] / root, steps / root
        columns = [
            (Neurons(column, signs[span], biases[span]), ramps[span], steps[span])
            for column, span in zip(self._columns, self._start.spans, strict=True)
        ]
        return Expansion(float(theta[0] / root), columns)

    def _split(self, theta: Floats) -> tuple[Floats, Floats]:
        return theta[1 : 1 + self._width], theta[1 + self._width :]
