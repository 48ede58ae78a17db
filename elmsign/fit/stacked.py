"""`layers`: ELM autoencoders below the hidden layer. Each is the usual fit, with T = X."""

from dataclasses import replace

import numpy as np

from elmsign.arrays import Array
from elmsign.elm.hidden import Layer, by_name, named_layer
from elmsign.elm.scaling import ROW_LENGTH, Scaling
from elmsign.elm.statistics import Statistics
from elmsign.engines.choice import Engine
from elmsign.errors import SingularError
from elmsign.fit.feed import Feed, chunks_of
from elmsign.fit.plan import CHUNK_ROWS
from elmsign.fit.settings import Settings
from elmsign.model.member import Encoder

SPREAD = 0.5
"""The deviation of tanh's argument: bent, but far from saturated."""


def stacked(feed: Feed, c: Settings, seed: int) -> Encoder:
    """The feed's encoder with these layers on top. Each takes one pass over the rows."""
    for depth, width in enumerate(c.layers):
        layer = autoencoder(feed, width, c.layer_ridge, np.random.default_rng([seed, 3, depth]))
        feed = replace(feed, encoder=replace(feed.encoder, layers=(*feed.encoder.layers, layer)))
    return feed.encoder


def autoencoder(feed: Feed, width: int, ridge: float, rng: np.random.Generator) -> Layer:
    """tanh(Xβᵀ), where β gives X back from orthogonal random nodes.

    `ridge` is a multiple of the nodes' mean scatter. Directions with far less of it fade out.
    """
    sample = feed.sample(CHUNK_ROWS)
    standard = Scaling(sample.mean(axis=0), np.sqrt(sample.var(axis=0).mean()) or np.ones(()))
    W = by_name(orthogonal(sample.shape[1], width, rng), feed.columns)
    s = Statistics(_tanh(W, sample, SPREAD), len(W), Engine(feed.encoder.dtype), False, True)
    for chunk in chunks_of(np.arange(len(feed))):
        s.add(X := feed.read(chunk), standard(X))
    try:
        beta = s.H.sums.solve(ridge * (s.H.variation or 1), s.H.centred_cross)
    except np.linalg.LinAlgError:
        raise SingularError("An autoencoder's system is singular. Raise `layer_ridge`.") from None
    return _tanh(beta.T, sample, min(SPREAD, ROW_LENGTH / width**0.5))


def orthogonal(inputs: int, width: int, rng: np.random.Generator) -> Array:
    Q = np.linalg.qr(rng.standard_normal((max(inputs, width), min(inputs, width))))[0]
    return Q if inputs >= width else Q.T


def _tanh(W: Array, sample: Array, spread: float) -> Layer:
    """Nodes along W, whose arguments on the sample are centred and have this deviation."""
    Z = sample @ W.astype(sample.dtype)
    gain = spread / (np.sqrt(Z.var(axis=0).mean()) or 1)
    return named_layer((gain * W).astype(Z.dtype), -gain * Z.mean(axis=0), "tanh")
