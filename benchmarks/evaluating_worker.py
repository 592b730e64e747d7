"""Evaluates calls for `release.evaluating`, with another tree's sparsecast on the path."""

import pickle
import sys
import time
import warnings

import sparsecast as sc

warnings.simplefilter("ignore")
while sys.stdin.buffer.peek(1):
    (call, names), start = pickle.load(sys.stdin.buffer), time.perf_counter()
    value = eval(call, {"sc": sc} | names)
    pickle.dump((time.perf_counter() - start, value), sys.stdout.buffer)
    sys.stdout.flush()
