"""Our own times on the released rows, beside those of an earlier release."""

import atexit
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from .page import seconds

ROOT = Path(__file__).parent.parent
_ALLOWED = 1.1
_TURNS = 2


def checkout(text):
    """A folder as it is, or a git revision unpacked into one that lasts as long as the run."""
    if Path(text).is_dir():
        return Path(text)
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    subprocess.run(["git", "archive", "-o", folder / "tree.tar", text], cwd=ROOT, check=True)
    shutil.unpack_archive(folder / "tree.tar", folder)
    return folder


def _times(tree, release, seed):
    command = [sys.executable, "-P", Path(__file__).with_name("release_worker.py"), str(seed)]
    paths = os.pathsep.join(map(str, [tree / "src", release]))
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": paths}, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def beside_release(seed, release):
    """The released rows beside an earlier release.

    Both trees run the release's own workloads, with no peers, in turn and twice each. A time is the lesser of
    the two medians. The target is at most 10% slower.
    """
    turns = [
        [_times(tree, release.resolve(), seed) for tree in (ROOT, release.resolve())] for _ in range(_TURNS)
    ]
    for case in turns[0][0]:
        now, before = (min(turn[side][case] for turn in turns) for side in (0, 1))
        over = f"{now / before:.2f}x" + " **missed**" * (now > _ALLOWED * before)
        yield {"case": case, "now": seconds(now), "the release": seconds(before), "over that": over}
