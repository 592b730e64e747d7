"""Runs the chosen rows, and rewrites their sections of docs/benchmarks.md and docs/accuracy.md."""

import argparse
import inspect
import warnings
from pathlib import Path

from . import (
    accuracy,
    convex,
    faults,
    features,
    files,
    floors,
    gpu,
    groups,
    growth,
    honesty,
    instruments,
    mri,
    page,
    past_l1,
    plans,
    priors,
    readout,
    real_signals,
    release,
    sizes,
    solving,
    sweep,
    verbs,
)

SPEED = {
    "S1": solving.dense, "S2": solving.matrix_free, "S2-prime": solving.prime,
    "S3": solving.batch, "S4": solving.basis_pursuit,
    "S5": solving.path, "S6": solving.variation, "S7": solving.hostile, "S8": verbs.prediction,
    "S9": verbs.transition, "S10": verbs.simulation, "S11": solving.start_up, "cold": solving.cold_start,
    "recover": verbs.recovery, "plan": verbs.planning,
    "mask-prediction": plans.mask_prediction, "picture-plans": plans.picture_plans,
    "peers": sweep.against_peers,
    "verbs": sweep.other_verbs, "floors": floors.against_floors, "commands": floors.commands,
    "sizes": sizes.three_sizes,
    "growth": growth.tenfold, "large": growth.largest, "reading": files.reading, "export": files.exporting,
    "S18": groups.grouped, "S12": features.real_features, "S13": features.instruments,
    "S14": mri.solving, "S15": mri.recovering, "volume": mri.volume,
    "S16": instruments.structured, "S17": instruments.blocks, "S19": priors.nmr,
    "S20": past_l1.concave_speed, "gpu": gpu.lasso,
}  # fmt: skip
ACCURACY = {
    "honesty": honesty.every_kind,
    "theory": accuracy.theory, "thresholds": accuracy.thresholds, "l0": accuracy.subset_search,
    "sparse": accuracy.sparse_recovery, "auto": accuracy.automatic_lam, "plans": accuracy.plans,
    "ecg": real_signals.ecg, "photographs": real_signals.photographs, "imager": real_signals.imager,
    "pictures": priors.pictures, "tiles": priors.tiles, "lines": priors.lines, "shared": priors.shared,
    "groups": past_l1.groups, "concave": past_l1.concave, "trajectories": past_l1.trajectories,
    "coupling": past_l1.coupling, "coupling-design": past_l1.coupling_design,
    "instruments": instruments.against_variation, "mri": mri.left_out, "radial": mri.radial,
    "confidence": plans.confidence, "masks": plans.masks, "budgets": plans.budgets,
    "savings": plans.savings, "planned-kspace": plans.kspace,
    "readout-theory": readout.theory, "bits": readout.bits, "readout-errors": readout.errors,
    "photons": readout.photons,
    "faults": faults.cost, "false-faults": faults.invented,
    "convex": convex.plain, "combinations": convex.combined,
}  # fmt: skip
DOCS = Path(__file__).parent.parent / "docs"

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument(
    "rows", nargs="*", help=f"speed (the default), accuracy, or any of {' '.join(SPEED | ACCURACY)}"
)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--record", type=Path, help="an .npy file of lead MLII of MIT-BIH record 100")
parser.add_argument("--imager", type=Path, help="the folder of the Arizona block camera's .mat files")
parser.add_argument("--kspace", type=Path, help="an .npy file of the SigPy tutorial's Cartesian k-space")
parser.add_argument("--side", type=int, default=128, help="of the simulated volume")
parser.add_argument("--release", type=release.checkout, help="a folder or git revision of an earlier release")
parser.add_argument("--gpu", action="store_true", default=None, help="PyTorch has a CUDA device here")
parser.add_argument("--print-only", action="store_true", help="leave the pages as they are")
arguments = parser.parse_args()
sets = {"speed": list(SPEED), "accuracy": list(ACCURACY)}
names = [name for asked in arguments.rows or ["speed"] for name in sets.get(asked, [asked])]
if unknown := set(names) - set(SPEED | ACCURACY):
    parser.error(f"no such row: {', '.join(unknown)}")
warnings.simplefilter("ignore")  # the peers warn at the loose settings that are tried first
for name in names:
    rows, file = (SPEED, "benchmarks.md") if name in SPEED else (ACCURACY, "accuracy.md")
    needs = {option: getattr(arguments, option) for option in inspect.signature(rows[name]).parameters}
    if None in needs.values():
        print(f"skipped {name}, which needs --{list(needs)[-1]}")
        continue
    seeds = range(arguments.seed, arguments.seed + getattr(rows[name], "seeds", 1))
    runs = {seed: rows[name](**needs | ({"seed": seed} if "seed" in needs else {})) for seed in seeds}
    section = page.section(name, rows[name], runs)
    print(section, flush=True)
    if not arguments.print_only:
        page.replace(DOCS / file, name, section, list(rows))
