"""Has unittest write each test's outcome into the folder above this file, for spar, and starts coverage."""

from __future__ import annotations

import os
import sys
import time
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec

# Every Python process loads this file, so it imports no more than it must.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import ModuleType
    from typing import Any

HERE = os.path.dirname(__file__)
# Set while tests run, so that a suite which a test starts is not taken for the project's.
RUNNING = "SPAR_UNITTEST_RUNNING"
# The names of the only files whose tests are to run, and of the only tests.
ONLY = ("SPAR_ONLY_PYTHON", "SPAR_ONLY_PYTHON_TESTS")
FAIL_FAST = "SPAR_FAIL_FAST"
# It is there only for a run that is to measure coverage.
coverage = import_module("_spar_coverage") if os.path.exists(os.path.join(HERE, "_spar_coverage.py")) else None


def write_report(result: Any, started: list[str]) -> None:
    import json

    tests = dict.fromkeys(started, "passed")
    skipped = [test for test, _ in result.skipped + result.expectedFailures]
    failed = [test for test, _ in result.failures + result.errors] + result.unexpectedSuccesses
    for outcome, cases in [("skipped", skipped), ("failed", failed)]:
        # A subtest counts for its parent.
        tests.update((getattr(case, "test_case", case).id(), outcome) for case in cases)
    unnamed = {"passed": 0, "failed": 0, "skipped": 0}
    report = {"runners": [], "tests": tests, "unnamed": unnamed, "is_partial": bool(result.shouldStop)}
    reasons = {test.id(): "expected to fail" for test, _ in result.expectedFailures}
    report["reasons"] = {**reasons, **{test.id(): str(why) for test, why in result.skipped}}
    name = f"unittest-{time.time_ns()}-{os.getpid()}"
    with open(os.path.join(os.path.dirname(HERE), name), "w", encoding="utf-8") as file:
        json.dump(report, file)


def cases_in(suite: Any, names: set[str]) -> list[Any]:
    if hasattr(suite, "id"):
        return [suite] if names & set(suite.id().split(".")) else []
    return [case for part in suite for case in cases_in(part, names)]


def patch(runner: Any) -> None:
    run, start_test = runner.TextTestRunner.run, runner.TextTestResult.startTest

    def start_and_note(self: Any, test: Any) -> None:
        vars(self).setdefault("_spar_started", []).append(test.id())
        start_test(self, test)

    def run_and_report(self: Any, test: Any) -> Any:
        if RUNNING in os.environ or "PYTEST_CURRENT_TEST" in os.environ:
            return run(self, test)
        os.environ[RUNNING] = "1"
        if coverage:
            coverage.note_runner()
        for listed in filter(None, map(os.environ.get, ONLY)):
            names = {name.split(".")[0] for name in listed.split()}
            test = sys.modules["unittest"].TestSuite(cases_in(test, names))
        self.failfast = self.failfast or bool(os.environ.get(FAIL_FAST))
        try:
            result = run(self, test)
        finally:
            os.environ.pop(RUNNING, None)
        if hasattr(result, "_spar_started"):
            write_report(result, result._spar_started)
        return result

    runner.TextTestResult.startTest = start_and_note
    runner.TextTestRunner.run = run_and_report


class PatchOnImport:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if coverage and name == "_pytest.main":
            coverage.note_runner()
        spec = PathFinder.find_spec(name, path) if name == "unittest.runner" else None
        if spec and spec.loader:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_patch(module: ModuleType) -> None:
                execute(module)
                patch(module)

            loader.exec_module = execute_and_patch
        return spec


def run_the_module_that_this_hides() -> None:
    # Only those further on: a spar that runs inside another's check has put two on the path.
    rest = sys.path[sys.path.index(HERE) + 1 :] if HERE in sys.path else []
    spec = PathFinder.find_spec("sitecustomize", rest)
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


sys.meta_path.insert(0, PatchOnImport())
run_the_module_that_this_hides()
