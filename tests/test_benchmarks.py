"""The benchmarks still run. Nothing here is timed."""

import json
import subprocess
import sys

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from benchmarks.harness import OURS, Job, measure
from mlnotes.cli import SOURCE

SUITES = json.loads((SOURCE / "book" / "benchmarks.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("suite", SUITES)
def test_each_suite_of_the_performance_page_runs_at_toy_size(suite):
    command = [sys.executable, "-m", "benchmarks", "--toy", suite]
    run = subprocess.run(command, cwd=SOURCE, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert " ms" in run.stdout or "(limit" in run.stdout


def test_a_peer_that_leaves_a_thread_limit_behind_is_refused():
    job = Job(
        "leak", {OURS: np.random.rand, "peer": lambda: threadpool_limits(1)}, str, target=None
    )
    with threadpool_limits(2), pytest.raises(RuntimeError, match="peer left a thread limit"):
        measure(job)
