"""How the text of `--penalty`, `--loss` and `--bounds` becomes the library's objects."""

import functools
import operator
import re
from typing import Any

import sparsecast as sc

from . import options, paths

PENALTIES = (
    "l1, l1:BASIS, invariant:WAVELET, l2, l0, elastic-net, tv, group, joint, mcp:GAMMA, scad:GAMMA, lp:P"
)
LOSSES = "squared, absolute, huber:DELTA, poisson"

_NUMBER = r"(\d+\.?\d*|\.\d+)(e[-+]?\d+)?"
_TERM = re.compile(
    rf"\s*((?P<factor>{_NUMBER})\s*\*?\s*)?(?P<name>[a-z][\w-]*)(:(?P<argument>\S+))?\s*", re.I
)
_PLUS = re.compile(r"(?<![\d.][eE])\+")  # but not that of 1e+3
_PLAIN = ("l1", "l2", "l0", "elastic-net", "tv")


def penalty(text: str, l1_ratio: float, nonnegative: bool, weights: Any, groups: Any) -> Any:
    """A sum such as `l1:db4 + 0.5*tv`. `weights` go to its first term."""
    terms = [_TERM.fullmatch(part) for part in _PLUS.split(text)]
    costs = []
    for at, term in enumerate(terms):
        name, own = term["name"].lower() if term else "", weights if at == 0 else None
        cost = term and _cost(name, term["argument"], l1_ratio, nonnegative, own, groups)
        if not term or cost is None:
            raise ValueError(
                f"--penalty is {text!r}; give one of {PENALTIES}, or a sum such as 'l1 + 0.5*tv'"
            )
        costs.append(float(term["factor"]) * cost if term["factor"] else cost)
    if (groups is not None) != any(term and term["name"].lower() == "group" for term in terms):
        raise ValueError("--groups and a --penalty with group in it go together; give both or neither")
    return functools.reduce(operator.add, costs)


def _cost(
    name: str, argument: str | None, l1_ratio: float, nonnegative: bool, weights: Any, groups: Any
) -> Any:
    """None if there is no such term."""
    if argument is None and name in _PLAIN:
        return options.penalty_model(name, l1_ratio, nonnegative, weights)
    if name in options.CONCAVE:
        return options.penalty_model(f"{name}:{argument or ''}", l1_ratio, nonnegative, weights)
    if argument is None and name in ("group", "joint"):
        return sc.GroupL1(groups if name == "group" else None, weights=weights, nonnegative=nonnegative)
    if argument and name in ("l1", "invariant"):
        return sc.L1(weights, nonnegative=nonnegative, basis=argument, invariant=name == "invariant")
    return None


def loss(text: str) -> Any:
    if huber := re.fullmatch(rf"huber:({_NUMBER})", text, re.I):
        return sc.HuberLoss(float(huber[1]))
    if text not in ("squared", "absolute", "poisson"):
        raise ValueError(f"--loss is {text!r}; give one of {LOSSES}, such as huber:0.5")
    return text


def groups(text: str | None, sides: tuple[int, ...], order: Any) -> Any:
    """A size, or a file with a label for each entry."""
    if text is None or text.isdecimal():
        return text and int(text)
    labels = paths.read_entries(text, sides, order)
    return labels.astype(int) if (labels == labels.round()).all() else labels


def ends(text: str | None) -> list[str]:
    """The two halves of `--bounds`, each a number, a file or empty."""
    if text is not None and text.count(",") != 1:
        raise ValueError(f"--bounds is {text!r}; give LOW,HIGH such as 0,1, and leave one out for no bound")
    return [] if text is None else [end.strip() for end in text.split(",")]


def bound(end: str, sides: tuple[int, ...], order: Any) -> Any:
    try:
        return float(end) if end else None
    except ValueError:
        return paths.read_entries(end, sides, order)
