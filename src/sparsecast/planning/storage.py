"""A design's fields on disk. `docs/files.md` states the format, and a change to it needs a new version.

Version 1 is version 2 without the entries that have defaults here.
"""

from dataclasses import asdict
from typing import Any

import numpy as np

from ..ensembles import Coupled, Ensemble, Gaussian, RowOrthogonal, TOrthogonal
from ..ensembles.multilevel import Multilevel
from ..ensembles.truncated import Truncated
from ..experiments import Simulation
from ..files.atomic import PathLike, load_archive, save_archive
from ..penalties import L1, L2, ElasticNet, GroupL1, Penalty
from ..readouts import Poisson, Quantiser
from ..signals import Mixture, Sparse
from ..signals.tabulated import Tabulated
from ..theory import predict
from .alternative import Alternative
from .schedule import TABLES, Schedule

DESIGN_VERSION = 2
_PLAIN = (
    "n", "measurements", "estimator", "basis", "lam", "noise_var", "target_nmse_db", "confidence", "patterns",
    "sampling",
)  # fmt: skip
_PRIVATE = ("seed", "gain", "has_offset")
_SCHEDULE = ("transform", "length", "masks", "shuffled", "sides")
_LAW = ("weights", "means", "variances")
_ENSEMBLES = {
    kind.__name__: kind for kind in (Gaussian, RowOrthogonal, TOrthogonal, Truncated, Multilevel, Coupled)
}
_DIGITS = 4  # of a cell's density, which only describes the design


def write(path: PathLike, fields: dict[str, Any]) -> None:
    penalty, schedule, signal, prediction = map(fields.get, ("penalty", "schedule", "_signal", "prediction"))
    assert schedule and signal and prediction
    if penalty is not None and type(penalty) not in (L1, L2, ElasticNet, GroupL1):
        raise ValueError(
            f"the design's penalty is your own {type(penalty).__name__}, which a file cannot hold"
        )
    facts = {name: fields[name] for name in _PLAIN} | {name: fields[f"_{name}"] for name in _PRIVATE}
    facts |= {
        "shape": fields["shape"],
        "ensemble": _ensemble_facts(fields["ensemble"]),
        "alternatives": [
            vars(one) | {"ensemble": _ensemble_facts(one.ensemble)} for one in fields["alternatives"]
        ],
        "schedule": {name: getattr(schedule, name) for name in _SCHEDULE},
        "signal": {"power": signal.power, "complex": bool(signal.complex)},
    }
    arrays = {name: getattr(schedule, name) for name in (*TABLES, "density")} | {"layout": signal.layout}
    for block, law in enumerate(signal.laws):
        arrays[f"law_{block}"] = np.stack([getattr(law, name) for name in _LAW])
    if isinstance(penalty, GroupL1):
        facts["penalty"] = {"groups": penalty.groups}
    elif penalty is not None:
        facts["penalty"] = {"l1_ratio": penalty.l1_ratio, "nonnegative": penalty.nonnegative}
        arrays["weights"] = penalty.weights
    if isinstance(readout := fields["readout"], Quantiser):
        arrays["edges"] = readout.edges
    elif readout is not None:
        facts["poisson"] = vars(readout)
    if isinstance(prediction, Simulation):
        facts["simulation"] = asdict(prediction)
    else:
        rate = (fields["measurements"] - fields["_has_offset"] - schedule.darks) / fields["n"]
        facts["prediction"] = {"rate": rate, "lam": prediction.lam, "noise_var": prediction.noise_var}
    present = {name: values for name, values in arrays.items() if values is not None}
    save_archive(path, "design", DESIGN_VERSION, facts, **present)


def read(path: PathLike) -> dict[str, Any]:
    facts, arrays = load_archive(path, "design", DESIGN_VERSION)
    try:
        return _fields({"sampling": "random"} | facts, arrays)
    except (KeyError, TypeError, IndexError) as error:
        raise ValueError(f"{path} is a damaged design: part of it is missing ({error})") from error


def _fields(facts: dict[str, Any], arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    layout, ensemble, weights = arrays["layout"], _ensemble(**facts["ensemble"]), arrays.get("weights")
    laws = [Mixture(*arrays[f"law_{block}"]) for block in range(layout.max() + 1)]
    signal = Tabulated(laws, layout, **facts["signal"])
    penalty = None if facts["estimator"] == "recover" else _penalty(**facts["penalty"]).with_weights(weights)
    if penalty is None or "simulation" in facts:
        prediction: Any = Simulation(**facts["simulation"])
    else:
        if weights is not None:
            weights = weights[np.unique(layout, return_index=True)[1] * weights.size // layout.size]
        at_rate = ensemble.replace(rate=facts["prediction"].pop("rate"))
        model = signal if penalty.separable else _in_groups(signal, facts["penalty"]["groups"])
        prediction = predict(model, at_rate, estimator=penalty.with_weights(weights), **facts["prediction"])
    schedule = facts["schedule"] | {name: arrays[name] for name in TABLES}
    if schedule.get("sides"):
        schedule |= {"sides": tuple(schedule["sides"]), "density": arrays["density"]}
    return {
        **{name: facts[name] for name in _PLAIN},
        **{f"_{name}": facts[name] for name in _PRIVATE},
        "shape": tuple(facts["shape"]),
        "ensemble": ensemble,
        "penalty": penalty,
        "prediction": prediction,
        "alternatives": tuple(
            Alternative(**one | {"ensemble": _ensemble(**one["ensemble"])}) for one in facts["alternatives"]
        ),
        "schedule": Schedule(**schedule),
        "_signal": signal,
        "readout": _readout(facts, arrays),
    }


def _readout(facts: dict[str, Any], arrays: dict[str, np.ndarray]) -> Quantiser | Poisson | None:
    if "edges" in arrays:
        return Quantiser(arrays["edges"])
    return Poisson(**facts["poisson"]) if "poisson" in facts else None


def _ensemble_facts(ensemble: Ensemble) -> dict[str, Any]:
    return {"kind": type(ensemble).__name__} | {
        name: value.round(_DIGITS).tolist() if isinstance(value, np.ndarray) else value
        for name, value in vars(ensemble).items()
        if not name.startswith("_")
    }


def _ensemble(kind: str, **parameters: Any) -> Ensemble:
    return _ENSEMBLES[kind](**parameters)


def _in_groups(signal: Tabulated, group: int) -> Sparse:
    """Groups are planned for non-zeros of power 1."""
    return Sparse(signal.power, complex=signal.complex, group=group)


def _penalty(l1_ratio: float = 1.0, nonnegative: bool = False, groups: int | None = None) -> Penalty:
    if groups is not None:
        return GroupL1(groups)
    if l1_ratio in (0, 1):
        return (L1 if l1_ratio else L2)(nonnegative=nonnegative)
    return ElasticNet(l1_ratio, nonnegative=nonnegative)
