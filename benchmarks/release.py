"""Our own times on the released rows, beside those of an earlier release."""

import atexit
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from subprocess import PIPE

import numpy as np

from .page import seconds

ROOT = Path(__file__).parent.parent
_ALLOWED = 1.1
_TURNS = 5


def checkout(text):
    """A folder as it is, or a git revision unpacked into one that lasts as long as the run."""
    if Path(text).is_dir():
        return Path(text)
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    subprocess.run(["git", "archive", "-o", folder / "tree.tar", text], cwd=ROOT, check=True)
    shutil.unpack_archive(folder / "tree.tar", folder)
    return folder


@contextmanager
def _worker(tree, release, seed):
    """A function that puts a request to a process that runs `tree`, and gives its answer."""
    command = [sys.executable, "-P", Path(__file__).with_name("release_worker.py"), str(seed)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [tree / "src", release]))}
    with subprocess.Popen(command, env=environment, stdin=PIPE, stdout=PIPE, text=True) as process:

        def ask(request):
            print(request, file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        yield ask


@contextmanager
def evaluating(tree):
    """A function that gives the time and the value of a call in `tree`, from its text and its variables."""
    command = [sys.executable, "-P", Path(__file__).with_name("evaluating_worker.py")]
    environment = os.environ | {"PYTHONPATH": str(tree.resolve() / "src")}
    with subprocess.Popen(command, env=environment, stdin=PIPE, stdout=PIPE) as process:

        def evaluate(call, names):
            pickle.dump((call, names), process.stdin)
            process.stdin.flush()
            return pickle.load(process.stdout)

        yield evaluate


def beside_release(seed, release):
    """The released rows beside an earlier release.

    Both trees run the release's own workloads, with no peers, taking turns five times. A time is the median
    of the turns. The target is at most 10% slower.
    """
    release = release.resolve()
    with _worker(ROOT, release, seed) as ours, _worker(release, release, seed) as theirs:
        while (case := ours("next")) + theirs("next"):
            now, before = np.median(
                [[float(ask("time")) for ask in (ours, theirs)] for _ in range(_TURNS)], axis=0
            )
            over = f"{now / before:.2f}x" + " **missed**" * int(now > _ALLOWED * before)
            yield {"case": case, "now": seconds(now), "the release": seconds(before), "over that": over}
