"""Calls into an earlier release, for the rows that stand beside it."""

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

ROOT = Path(__file__).parent.parent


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
