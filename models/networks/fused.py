"""The default networks' forward pass on a CPU: torch's matrix products, with fused steps between.

It gives what `Ensemble` gives, which trains the weights and serves every other design.
"""

from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor

from forecase.models.features.layout import CODES, Features, side_by_side
from forecase.models.networks import fused_steps as steps
from forecase.models.networks.cgan import Generator
from forecase.models.networks.cqrnn import AttBiCqrnn
from forecase.models.networks.ensemble import Ensemble
from forecase.models.networks.layers import EventEmbedding, SumOfEmbeddings


def can_fuse(networks: Ensemble) -> bool:
    return next(networks.parameters()).is_cpu and all(
        isinstance(network, Generator | AttBiCqrnn)
        and (part.layers, part.without, part.reads_context) == (1, (), True)
        for network, part in zip(networks.parts, networks.architecture.parts, strict=True)
    )


class FusedEnsemble:
    """Has a copy of the weights. Any thread may call it."""

    def __init__(self, networks: Ensemble) -> None:
        networks = deepcopy(networks).requires_grad_(False)
        sizes, parts = networks.sizes.outputs, networks.architecture.parts
        self._width = sum(sizes.values())
        totals = {task: sum(part.weights.get(task, 0) for part in parts) for task in sizes}
        columns = networks.sizes.output_columns
        self._parts = []
        for network, part in zip(networks.parts, parts, strict=True):
            own = side_by_side({task: sizes[task] for task in part.weights})
            tasks = [
                (own[task], each / totals[task], columns[task])
                for task, each in part.weights.items()
            ]
            summary = _Lstm(network.prefix) if isinstance(network, Generator) else _Cqrnn(network)
            self._parts.append((summary, _Head(network.head), tasks))

    def __call__(self, features: Features) -> Features:
        """[cases, features] to [cases, outputs] probabilities, task after task."""
        out, room = _zeros(self._width, len(features)), _empty(2, len(features))
        for summary, head, tasks in self._parts:
            logits = head(summary(features), features)
            for own, weight, columns in tasks:
                steps.add_softmax(logits[own], head.bias[own], weight, room, out[columns])
        return out.T


class _Embedding:
    def __init__(self, sums: SumOfEmbeddings, columns: Any) -> None:
        self._columns, self._starts = np.array(columns, np.int64), sums.starts.numpy()
        self.table = _array(sums.table * 3)

    @classmethod
    def of_events(cls, events: EventEmbedding) -> "_Embedding":
        columns = [range(each.start, each.stop) for each in events.columns]
        return cls(events.embed, list(zip(*columns, strict=True)))

    def __call__(self, features: Features) -> Features:
        """To [events * cases, width]."""
        out = _empty(len(self._columns), len(features), self.table.shape[1])
        steps.embed(features, self._columns, self._starts, self.table, out)
        return out.reshape(-1, out.shape[2])


class _Lstm:
    def __init__(self, prefix: Any) -> None:
        self._embed, cell = _Embedding.of_events(prefix.events), prefix.cell
        self._inputs, self._recurrent = cell.weight_ih, cell.weight_hh
        self._bias = _array(cell.bias_ih + cell.bias_hh).reshape(4, -1)

    def __call__(self, features: Features) -> Features:
        """To [units, cases]."""
        (_, units), cases = self._bias.shape, len(features)
        products = self._inputs @ torch.from_numpy(self._embed(features)).T
        gates = products.numpy().reshape(4, units, -1, cases)
        cells, states = _zeros(2, units, cases)
        for event, own in enumerate(products.split(cases, dim=1)):
            if event:
                own.addmm_(self._recurrent, torch.from_numpy(states))
            steps.lstm_step(gates, event, self._bias, cells, states)
        return states


class _Cqrnn:
    def __init__(self, network: Any) -> None:
        events, convolution, layer = network.states
        self._embed, filters = _Embedding.of_events(events), convolution.filters
        self._taps, self._bias = torch.cat(filters.weight.chunk(3, dim=1)), _array(filters.bias)
        self._directions = []
        for each in (layer.onward, layer.backward):
            gates = each.candidate, each.forget, each.output
            weights = torch.cat([gate.weight for gate in gates])
            # Going backward, the event before is the later one of a pair.
            weights = weights.roll(len(self._bias) * (each is layer.backward), dims=1)
            self._directions.append((weights, _array(torch.stack([gate.bias for gate in gates]))))
        keys = network.attention.keys
        self._keys, self._key_bias = keys.weight, _array(keys.bias)
        self._query = _array(network.attention.query)

    def __call__(self, features: Features) -> Features:
        """To [2 * units, cases]."""
        units, cases = len(self._bias), len(features)
        taps = (self._taps @ torch.from_numpy(self._embed(features)).T).numpy()
        pooled = taps.shape[1] // cases // 2
        pairs, states = _zeros(2, units, pooled + 1, cases), _empty(2, units, pooled, cases)
        steps.convolve(taps.reshape(3, units, -1, cases), self._bias, pairs)
        joined, room = torch.from_numpy(pairs.reshape(2 * units, -1)), _empty(2, cases)
        for back, (weights, bias) in enumerate(self._directions):
            gates = (weights @ joined[:, back * cases : (back + pooled) * cases]).numpy()
            steps.qrnn_pool(
                gates.reshape(3, units, -1, cases), bias, back > 0, room[0], states[back]
            )

        keys = (self._keys @ torch.from_numpy(states.reshape(2 * units, -1))).numpy()
        (scores, shares), summary = _zeros(2, pooled, cases), _zeros(2 * units, cases)
        steps.score_keys(keys, self._key_bias, self._query, scores.reshape(-1))
        steps.add_softmax(scores, _zeros(pooled), 1.0, room, shares)
        steps.weigh_events(states.reshape(-1, pooled, cases), shares, summary)
        return summary


class _Head:
    def __init__(self, head: Any) -> None:
        context = head.context
        self._embed = _Embedding(context.codes, [context.columns.tolist()])
        self._embed.table[: context.codes.starts[1]] += _array(context.numbers.bias)
        self._numbers, self._summary, self._hidden = (
            each.weight.T.contiguous() for each in (context.numbers, head.summary, head.hidden)
        )
        self._hidden_bias, self._out = head.hidden.bias, head.out.weight
        self.bias = _array(head.out.bias)

    def __call__(self, summary: Features, features: Features) -> Features:
        """To [outputs, cases] logits, without their `bias`."""
        joined = torch.from_numpy(own := self._embed(features))
        joined.addmm_(torch.from_numpy(features[:, CODES:]), self._numbers)
        joined.addmm_(torch.from_numpy(summary.T), self._summary)
        steps.silu(own.reshape(-1))
        hidden = torch.addmm(self._hidden_bias, joined, self._hidden)
        steps.add_silu(own.reshape(-1), hidden.numpy().reshape(-1))
        return (self._out @ joined.T).numpy()


def _array(weights: Tensor) -> Features:
    return weights.numpy()


def _empty(*shape: int) -> Features:
    return np.empty(shape, np.float32)


def _zeros(*shape: int) -> Features:
    return np.zeros(shape, np.float32)
