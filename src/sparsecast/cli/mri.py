"""`mri`: from a file of k-space to a picture."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import sparsecast as sc

from . import options, paths, report

_WHITE = 0.999  # the quantile that is shown as white, so that a few bright vessels do not darken the rest


def mri(
    kspace: Annotated[
        str, Argument(help="Centred k-space, zero where not sampled: .cfl, .npy, .mat or .h5.")
    ],
    out: Annotated[
        list[Path], Option(help="A picture of the modulus, or the complex image. May be repeated.")
    ],
    coil_axis: Annotated[
        int | None, Option(help="Counted from 0. By default 3 in .cfl, 1 in fastMRI's files, and else 0.")
    ] = None,
    slice_axis: Annotated[
        int | None, Option(help="An axis of slices, echoes or frames, which are recovered one by one.")
    ] = None,
    only: Annotated[int | None, Option("--slice", min=0, help="Only this slice, counted from 0.")] = None,
    mask: Annotated[
        str | None, Option(metavar="FILE", help="The points to use. By default, those that are not zero.")
    ] = None,
    maps: Annotated[
        str | None,
        Option(metavar="FILE", help="The coils' sensitivities, laid out as k-space. By default, learned."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """The image behind Cartesian k-space from one coil or several, with nothing to tune.

    \b
    Examples:
      sparsecast mri kspace.cfl --out image.png --out image.cfl
      sparsecast mri scan.mat:k --coil-axis 2 --out image.png
      sparsecast mri file_brain.h5 --slice 8 --out slice.png
    """
    import numpy as np

    from ..files.kspace import KSpace

    paths.check_outputs([kspace, mask, maps], image=out)
    scan = KSpace.read(kspace, coil_axis, slice_axis)
    given = KSpace.read(maps, coil_axis, slice_axis) if maps else None
    count, (coils, *sides) = len(scan.slices), scan.coils_first(0).shape
    if only is not None and only >= count:
        raise ValueError(f"--slice is {only}, but {kspace} has {count}, counted from 0")
    if given and len(given.slices) not in (1, count):
        raise ValueError(f"{maps} has maps for {len(given.slices)} slices, but {kspace} has {count}")
    sampled = _fitted(sc.files.read(mask), sides) if mask else None
    rows, images = [], []
    for at in range(count) if only is None else [only]:
        report.note(
            f"recovering {f'slice {at} ' * (count > 1)}({coils} x {_listed(sides)} points of k-space)"
        )
        own = given and _fitted(given.coils_first(at % len(given.slices)), [coils, *sides])
        result = sc.mri.recover(scan.slices[at], mask=sampled, maps=own, coil_axis=scan.coil_axis)
        images.append(result.x)
        rows.append(({"slice": at} if count > 1 else {}) | report.recovery_facts(result))
    for path in out:
        sc.files.write(path, _for_file(path, np.stack(images), scan), name="image")
        report.note(f"saved {path}")
    report.print_rows(rows, as_json)


def _listed(sides: Any) -> str:
    return " x ".join(str(side) for side in sides if side > 1)


def _fitted(values: Any, sides: list[int]) -> Any:
    """Formats differ in which sides of 1 they keep."""
    return values.reshape(sides) if _listed(values.shape) == _listed(sides) else values


def _for_file(path: Path, images: Any, scan: Any) -> Any:
    """`images` has a first axis over the slices."""
    import numpy as np

    from ..files.formats import IMAGES, KINDS

    suffix = path.suffix.lower()
    if suffix == ".cfl":
        return scan.in_barts_order(images)
    if suffix not in IMAGES:
        return images.squeeze()
    modulus = np.atleast_2d(np.abs(images).squeeze())
    if KINDS[suffix] == "tiff":
        return modulus
    return np.minimum(modulus * (255 / (np.quantile(modulus, _WHITE) or modulus.max() or 1)), 255)
