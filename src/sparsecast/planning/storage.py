"""Designs on disk. `docs/files.md` states the format, and a change to it needs a new version."""

from dataclasses import asdict
from typing import Any

import numpy as np

from ..ensembles import Ensemble, Gaussian, RowOrthogonal, TOrthogonal
from ..ensembles.truncated import Truncated
from ..experiments import Simulation
from ..files.atomic import PathLike, load_archive, save_archive
from ..penalties import L1, L2, ElasticNet, Penalty
from ..signals import Mixture
from ..signals.tabulated import Tabulated
from ..theory import predict
from .design import Alternative, Design
from .schedule import TABLES, Schedule

DESIGN_VERSION = 1
_PLAIN = (
    "n",
    "measurements",
    "estimator",
    "basis",
    "lam",
    "noise_var",
    "target_nmse_db",
    "confidence",
    "patterns",
)
_PRIVATE = ("seed", "gain", "has_offset")
_LAW = ("weights", "means", "variances")
_ENSEMBLES = {kind.__name__: kind for kind in (Gaussian, RowOrthogonal, TOrthogonal, Truncated)}


def save(design: Design, path: PathLike) -> None:
    penalty, schedule, signal, prediction = design.penalty, design.schedule, design._signal, design.prediction
    if penalty is not None and type(penalty) not in (L1, L2, ElasticNet):
        raise ValueError(
            f"the design's penalty is your own {type(penalty).__name__}, which a file cannot hold"
        )
    facts = {name: getattr(design, name) for name in _PLAIN}
    facts |= {name: getattr(design, f"_{name}") for name in _PRIVATE}
    facts |= {
        "shape": design.shape,
        "ensemble": _ensemble_facts(design.ensemble),
        "alternatives": [
            vars(one) | {"ensemble": _ensemble_facts(one.ensemble)} for one in design.alternatives
        ],
        "schedule": {"transform": schedule.transform, "length": schedule.length, "masks": schedule.masks},
        "signal": {"power": signal.power, "complex": bool(signal.complex)},
    }
    arrays = {name: getattr(schedule, name) for name in TABLES} | {"layout": signal.layout}
    for block, law in enumerate(signal.laws):
        arrays[f"law_{block}"] = np.stack([getattr(law, name) for name in _LAW])
    if isinstance(prediction, Simulation):
        facts["simulation"] = asdict(prediction)
    elif isinstance(penalty, ElasticNet):
        facts["penalty"] = {"l1_ratio": penalty.l1_ratio, "nonnegative": penalty.nonnegative}
        rate = (design.measurements - design._has_offset) / design.n
        facts["prediction"] = {"rate": rate, "lam": prediction.lam, "noise_var": prediction.noise_var}
        if penalty.weights is not None:
            arrays["weights"] = penalty.weights
    save_archive(path, "design", DESIGN_VERSION, facts, **arrays)


def load(path: PathLike) -> Design:
    """A design that `Design.save` wrote."""
    facts, arrays = load_archive(path, "design", DESIGN_VERSION)
    try:
        return _design(facts, arrays)
    except (KeyError, TypeError, IndexError) as error:
        raise ValueError(f"{path} is a damaged design: part of it is missing ({error})") from error


def _design(facts: dict[str, Any], arrays: dict[str, np.ndarray]) -> Design:
    layout, ensemble, penalty = arrays["layout"], _ensemble(**facts["ensemble"]), None
    laws = [Mixture(*arrays[f"law_{block}"]) for block in range(layout.max() + 1)]
    signal = Tabulated(laws, layout, **facts["signal"])
    if "simulation" in facts:
        prediction: Any = Simulation(**facts["simulation"])
    else:
        weights, setting = arrays.get("weights"), dict(facts["prediction"])
        penalty = _penalty(**facts["penalty"]).with_weights(weights)
        if weights is not None:
            weights = weights[np.unique(layout, return_index=True)[1] * weights.size // layout.size]
        at_rate = ensemble.replace(rate=setting.pop("rate"))
        prediction = predict(signal, at_rate, estimator=penalty.with_weights(weights), **setting)
    return Design(
        **{name: facts[name] for name in _PLAIN},
        **{f"_{name}": facts[name] for name in _PRIVATE},
        shape=tuple(facts["shape"]),
        ensemble=ensemble,
        penalty=penalty,
        prediction=prediction,
        alternatives=tuple(
            Alternative(**one | {"ensemble": _ensemble(**one["ensemble"])}) for one in facts["alternatives"]
        ),
        schedule=Schedule(**facts["schedule"] | {name: arrays[name] for name in TABLES}),
        _signal=signal,
    )


def _ensemble_facts(ensemble: Ensemble) -> dict[str, Any]:
    return {"kind": type(ensemble).__name__, **vars(ensemble)}


def _ensemble(kind: str, **parameters: Any) -> Ensemble:
    return _ENSEMBLES[kind](**parameters)


def _penalty(l1_ratio: float, nonnegative: bool) -> Penalty:
    if l1_ratio in (0, 1):
        return (L1 if l1_ratio else L2)(nonnegative=nonnegative)
    return ElasticNet(l1_ratio, nonnegative=nonnegative)
