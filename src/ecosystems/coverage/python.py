"""Notes which statements of the changed files run, as LCOV, for spar.

Each statement gets a probe when its file is imported. A trace function would slow all other code, and
would displace the one that the project's own coverage uses.
"""

from __future__ import annotations

import builtins
import os
import sys
from importlib.machinery import SourceFileLoader
from os import close, write
from os import open as open_file

# Every Python process loads this file, so it imports no more than it must.
TYPE_CHECKING = False
if TYPE_CHECKING:
    import ast
    from types import CodeType
    from typing import Any

FOLDER = os.path.join(os.path.dirname(os.path.dirname(__file__)), "coverage")
APPEND = os.O_WRONLY | os.O_CREAT | os.O_APPEND
with open(os.path.join(FOLDER, "wanted"), "rb") as listing:
    ROOT, *WANTED = os.fsdecode(listing.read()).split("\n")
NAMES = {os.path.basename(path) for path in WANTED if path.endswith(".py")}
# The records that this process has written, and the code that has probes.
written: set[str] = set()
probed: list[CodeType] = []


def append(name: str, text: str = "") -> None:
    """Writes at once, so that a process which is killed loses nothing. Tests may have replaced `open`."""
    file = open_file(f"{FOLDER}/{name}", APPEND, 0o600)
    write(file, text.encode())
    close(file)


def note(record: str) -> None:
    written.add(record)
    append("python.info", record)


def wanted_path(file: str) -> str | None:
    """The changed file that `file` is, or that it is an installed copy of."""
    if os.path.basename(file) not in NAMES:
        return None
    real = os.path.realpath(file)
    for path in WANTED:
        own = os.path.realpath(os.path.join(ROOT, path))
        if own == real:
            return path
        if "-packages/" in real and own.endswith(real.split("-packages")[-1]):
            with open(own, "rb") as first, open(real, "rb") as second:
                if first.read() == second.read():
                    return path
    return None


def is_exempt(node: ast.stmt, source: list[bytes]) -> bool:
    """Whether no one expects a test to run this statement, or those in it."""
    import ast

    line = source[node.lineno - 1]
    if isinstance(node, ast.If) and (b"TYPE_CHECKING" in line or b"__main__" in line):
        return True
    is_constant = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    is_future = isinstance(node, ast.ImportFrom) and node.module == "__future__"
    return is_constant or is_future or isinstance(node, (ast.Pass, ast.Global, ast.Nonlocal))


def add_probes(tree: ast.Module, path: str, source: list[bytes]) -> None:
    import ast

    # A line belongs to the innermost statement on it, as in `if a: return`.
    owners: dict[int, ast.stmt] = {}
    blocks: list[list[ast.stmt]] = []

    def visit(parent: Any) -> None:
        for field in ("body", "handlers", "cases", "orelse", "finalbody"):
            block = getattr(parent, field, [])
            for node in block:
                if not isinstance(node, ast.stmt):
                    if b"pragma: no cover" not in source[getattr(node, "pattern", node).lineno - 1]:
                        visit(node)
                elif not is_exempt(node, source) and b"pragma: no cover" not in source[node.lineno - 1]:
                    inner = getattr(node, "body", None) or [case.pattern for case in getattr(node, "cases", [])]
                    last = max(inner[0].lineno - 1, node.lineno) if inner else node.end_lineno or node.lineno
                    owners.update(dict.fromkeys(range(node.lineno, last + 1), node))
                    visit(node)
            if block and isinstance(block[0], ast.stmt):
                blocks.append(block)

    def record(lines: list[int], count: int) -> str:
        return f"SF:{path}\n" + "".join(f"DA:{line},{count}\n" for line in lines)

    visit(tree)
    lines_of: dict[ast.stmt, list[int]] = {}
    for line, node in owners.items():
        lines_of.setdefault(node, []).append(line)
    for block in blocks:
        for at, node in reversed(list(enumerate(block))):
            if node in lines_of:
                text = record(lines_of[node], 1)
                probe = ast.parse(f"{text!r} in _spar_written or _spar_note({text!r})").body[0]
                for part in ast.walk(probe):
                    ast.copy_location(part, (getattr(node, "decorator_list", None) or [node])[0])
                block.insert(at, probe)
    note(record(list(owners), 0))


def get_code(self: SourceFileLoader, name: str) -> CodeType | None:
    """Compiles a changed file with probes. That code never reaches the cache of bytecode."""
    file = self.get_filename(name)
    path = wanted_path(file)
    if path is None or type(self).source_to_code is not SourceFileLoader.source_to_code:
        return plain_get_code(self, name)
    import ast

    source = self.get_data(file)
    tree = ast.parse(source, file)
    add_probes(tree, path, source.splitlines())
    probed.append(compile(tree, file, "exec", dont_inherit=True))
    return probed[-1]


def escapes(program: Any, arguments: Any, environment: Any) -> bool:
    """Whether a child process may run the project's code without loading this file."""
    import re

    words = [arguments] if isinstance(arguments, (str, bytes, os.PathLike)) else arguments
    line = " ".join(os.fsdecode(word) for word in [program or "", *words])
    variables = os.environ if environment is None else environment
    search_path = os.fsdecode(variables.get("PYTHONPATH") or "")
    if re.search(r"python[\d.]* (-\w+ )*-[A-Za-z]*[IES]|PYTHONPATH=|env -i|\b(docker|podman) ", line):
        return True
    may_be_python = re.search(r"python|pypy|\.py\b|\b((ba)?sh|env|uv|make)\b|(^| )\./", line) or os.path.isfile(
        os.path.join(os.path.dirname(sys.executable), os.path.basename(line.split()[0]))
    )
    return bool(may_be_python) and os.path.dirname(__file__) not in search_path


def audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "exec":
        # A script, or a module that another loader has compiled.
        code = arguments[0]
        is_unseen = wanted_path(getattr(code, "co_filename", "")) and not any(code is own for own in probed)
    elif event == "subprocess.Popen":
        is_unseen = escapes(arguments[0], arguments[1], arguments[3])
    elif event in ("os.exec", "os.posix_spawn"):
        is_unseen = escapes(*arguments)
    elif event == "os.system":
        is_unseen = escapes("sh", arguments[0], None)
    else:
        return
    if is_unseen:
        append("unseen-python")


def note_runner() -> None:
    """Says that this process runs tests, unless another runner has started it."""
    if "PYTEST_CURRENT_TEST" not in os.environ and "PYTEST_XDIST_WORKER" not in os.environ:
        append(f"seen-python-{os.getpid()}")


plain_get_code = SourceFileLoader.get_code
setattr(SourceFileLoader, "get_code", get_code)  # noqa: B010
vars(builtins).update(_spar_written=written, _spar_note=note)
sys.addaudithook(audit)
