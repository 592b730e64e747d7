"""The options that several commands share, and how their text becomes the library's objects."""

import itertools
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

import sparsecast as sc

from . import paths

MAX_SWEEP = 100_000
ESTIMATORS = "l1, l2, l0, elastic-net, group, mcp:GAMMA, scad:GAMMA, lp:P"
#: For each concave cost, its class and the parameter that its paper suggests.
CONCAVE = {"mcp": ("MCP", 3.0), "scad": ("SCAD", 3.7), "lp": ("Lp", 0.5)}

Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Plot = Annotated[Path | None, Option(help="Save a picture: .png, .svg or .pdf.")]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same result.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on the Dask scheduler at this address.")
]
Density = Annotated[str | None, Option(metavar="NUMBER", help="The share of the entries that are not zero.")]
Blocks = Annotated[
    str | None, Option(metavar="LIST", help="The density of each of several equal blocks: 0.4,0.")
]
Examples = Annotated[
    list[str] | None, Option("--example", metavar="FILE", help="A real signal or image. May be repeated.")
]
Basis = Annotated[str | None, Option(metavar="NAME", help="identity, dct, or a wavelet such as sym8.")]
Complex = Annotated[bool, Option("--complex", help="The signal and the matrix are complex.")]
Nonnegative = Annotated[bool, Option("--nonnegative", help="The signal has no negative entries.")]
L1Ratio = Annotated[float, Option(help="The elastic net's share of l1.")]
EnsembleName = Annotated[
    Literal["gaussian", "rademacher", "row-orthogonal", "t-orthogonal", "geometric", "coupled"],
    Option(help="The kind of matrix."),
]
Rate = Annotated[str | None, Option(metavar="NUMBER", help="Measurements over unknowns, m / n.")]
Kappa = Annotated[
    str | None, Option(metavar="NUMBER", help="The geometric ensemble's peak-to-average ratio.")
]
Matrix = Annotated[
    str | None, Option(metavar="FILE", help="Your own matrix or design, in place of an ensemble.")
]
NoiseVar = Annotated[str | None, Option(metavar="NUMBER", help="The variance of one reading's noise, or 0.")]
SnrDb = Annotated[str | None, Option(metavar="NUMBER", help="A reading's power over the noise's, in dB.")]
Colour = Annotated[
    bool, Option("--colour", "--color", help="Keep a picture's red, green and blue, as three signals.")
]
SampleRate = Annotated[
    int | None, Option(min=1, metavar="HZ", help="For .wav output. By default, that of the .wav input.")
]
Estimator = Annotated[
    str | None,
    Option(metavar="NAME", help=f"{ESTIMATORS} or bayes. By default l1, or with a readout bayes."),
]
Group = Annotated[int, Option(min=1, help="So many entries in a row are zero or not together.")]
Readout = Annotated[
    str | None,
    Option(
        metavar="EDGES|poisson", help="A quantiser's edges, as 0 or -1,0,1 or -3:3:7; or poisson for counts."
    ),
]
Bits = Annotated[
    str | None, Option(metavar="NUMBER", help="Quantise to so many bits, over a range that suits.")
]
Exposure = Annotated[
    str | None, Option(metavar="NUMBER", help="The readings are counts, with this mean for each unit of A x.")
]
Background = Annotated[float, Option(help="For counts, the mean count in the dark.")]
Nonzero = Annotated[
    str | None, Option(metavar="LIST", help="The non-zeros' values, equally likely. By default, Gaussian.")
]


def numbers(name: str, text: str) -> list[float]:
    """One number, a list such as 0.1,0.2, or a range START:STOP:COUNT with :log after it if wanted."""
    import numpy as np

    try:
        if ":" not in text:
            return [float(part) for part in text.split(",")]
        start, stop, count = text.removesuffix(":log").split(":")
        if not 0 < int(count) <= MAX_SWEEP or (text.endswith(":log") and float(start) * float(stop) <= 0):
            raise ValueError
        return (np.geomspace if text.endswith(":log") else np.linspace)(
            float(start), float(stop), int(count)
        ).tolist()
    except ValueError:
        raise ValueError(
            f"--{name.replace('_', '-')} is {text!r}; give a number, a list such as 0.1,0.2, or a range "
            f"such as 0.1:0.9:5 or 1e-4:1:5:log of at most {MAX_SWEEP:,} values"
        ) from None


def sweep(**texts: str | None) -> tuple[list[dict[str, float]], list[str]]:
    """Every combination of the options that were given, and the names of those with several values."""
    values = {name: numbers(name, text) for name, text in texts.items() if text is not None}
    if math.prod(map(len, values.values())) > MAX_SWEEP:
        raise ValueError(f"the sweep has over {MAX_SWEEP:,} points; use fewer values, or the Python library")
    points = [dict(zip(values, point, strict=True)) for point in itertools.product(*values.values())]
    return points, [name for name, own in values.items() if len(own) > 1]


def signal_model(
    density: Any,
    blocks: str | None,
    examples: list[str] | None,
    basis: str | None,
    complex_: bool,
    colour: bool = False,
    nonzero: str | None = None,
    group: int = 1,
) -> Any:
    from ..checks import exactly_one

    given = exactly_one(**{"--density": density, "--blocks": blocks, "--example": examples or None})
    values = None if nonzero is None else numbers("nonzero", nonzero)
    if examples and (values or group > 1):
        raise ValueError(
            "--nonzero and --group are for --density and --blocks; an example has values of its own"
        )
    if examples:
        return sc.Empirical(
            [one for example in examples for one in paths.read_examples(example, colour)], basis
        )
    if basis not in (None, "identity"):
        raise ValueError(f"--basis is for --example; with {given} the signal itself is sparse")
    if blocks is not None:
        return sc.Blocks(
            [sc.Sparse(own, values, complex=complex_, group=group) for own in numbers("blocks", blocks)]
        )
    return sc.Sparse(density, values, complex=complex_, group=group)


def ensemble_model(name: str, point: dict[str, Any], signal: Any, matrix: Any) -> Any:
    rate, complex_ = point.get("rate"), signal.complex
    if ("kappa" in point) != (name == "geometric"):
        raise ValueError("--kappa and --ensemble geometric go together; give both or neither")
    if matrix is not None:
        if rate is not None:
            raise ValueError("--matrix has a rate of its own; leave out --rate")
        return matrix
    if name == "t-orthogonal":
        return sc.TOrthogonal(
            signal.block_count if isinstance(signal, sc.Blocks) else 2, rate=rate, complex=complex_
        )
    if rate is None:
        raise ValueError("give --rate, the number of measurements over the number of unknowns, or --matrix")
    if name == "geometric":
        return sc.Geometric(rate, point["kappa"], complex=complex_)
    kind = {
        "gaussian": sc.Gaussian,
        "rademacher": sc.Rademacher,
        "row-orthogonal": sc.RowOrthogonal,
        "coupled": sc.Coupled,
    }[name]
    return kind(rate, complex=complex_)


def readout_model(text: str | None, point: dict[str, Any], background: float = 0.0) -> Any:
    """From --readout, and any --bits or --exposure in `point`."""
    counts = text == "poisson" or "exposure" in point or background != 0
    edges = text not in (None, "poisson")
    if counts + edges + ("bits" in point) > 1:
        raise ValueError("give one readout: --readout with edges, or --bits, or counts with --exposure")
    if counts:
        return sc.Poisson(point.get("exposure", 1.0), background)
    if "bits" in point:
        if point["bits"] % 1:
            raise ValueError(f"--bits is {point['bits']:g}; it must be a whole number")
        return sc.Bits(int(point["bits"]))
    return sc.Quantiser(numbers("readout", text)) if text is not None else None


def penalty_model(
    name: str | None, l1_ratio: float = 0.5, nonnegative: bool = False, weights: Any = None, group: int = 1
) -> Any:
    kind, _, argument = (name or "").partition(":")
    if name == "elastic-net":
        return sc.ElasticNet(l1_ratio, weights=weights, nonnegative=nonnegative)
    if name in ("l1", "l0"):
        return (sc.L1 if name == "l1" else sc.L0)(weights, nonnegative=nonnegative)
    if weights is not None:
        raise ValueError(f"--weights serves l1, l0 and elastic-net, not {name}")
    if kind in CONCAVE:
        value, *more = numbers(kind, argument) if argument else [CONCAVE[kind][1]]
        if more:
            raise ValueError(f"{name!r} has several values; give one, as in {kind}:{CONCAVE[kind][1]:g}")
        return getattr(sc, CONCAVE[kind][0])(value, nonnegative=nonnegative)
    if name == "group":
        if group == 1:
            raise ValueError("--estimator group needs the size of the signal's groups; give --group")
        return sc.GroupL1(group, nonnegative=nonnegative)
    if name not in (None, "l2", "tv", "bayes", "recover"):
        raise ValueError(f"--estimator is {name!r}; give one of {ESTIMATORS}, or bayes or recover")
    return (sc.L2 if name == "l2" else sc.TV)(nonnegative=nonnegative) if name in ("l2", "tv") else name


def is_sides(text: str) -> bool:
    return bool(re.fullmatch(r"\s*\d+\s*([xX×,]\s*\d+\s*)*", text))


def sides(text: str | None) -> tuple[int, ...] | None:
    if text is not None and not is_sides(text):
        raise ValueError(f"--shape is {text!r}; give the sides, such as 33x33 or 16x64x64")
    return None if text is None else tuple(map(int, re.findall(r"\d+", text)))


@contextmanager
def executor(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise ImportError("--scheduler needs Dask: pip install 'sparsecast[dask]'") from None
    with Client(address, timeout=10) as client:
        yield client
