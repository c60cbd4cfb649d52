"""Runs one of the user's tools on a worktree's Python.

Usage: run_tool.py DISTRIBUTION MODULE:FUNCTION NAME [ARGUMENT...]

The tool gets its plugins and what those and it require. The user's other packages stay out of
reach, or tests could pass on one that the project does not declare.
"""

from __future__ import annotations

import json
import re
import sys
from contextlib import suppress
from functools import reduce
from importlib import import_module
from importlib.metadata import Distribution, distributions
from pathlib import Path
from typing import Any


def key(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement)[0]).lower()


def required(distribution: Distribution) -> set[str]:
    return {key(one) for one in distribution.requires or [] if not re.search(r";.*\bextra\b", one)}


def needed(tool: str, folders: list[str]) -> list[Distribution]:
    installed = {key(one.metadata["Name"] or ""): one for one in reversed(list(distributions(path=folders)))}
    plugins = [name for name, one in installed.items() if any(key(entry.group).startswith(tool) for entry in one.entry_points)]
    # pip must not take the user's packages for installed.
    waiting = [tool] if tool == "pip" else [tool, *plugins]
    found: dict[str, Distribution] = {}
    while waiting:
        name = waiting.pop()
        if name in installed and name not in found:
            found[name] = installed[name]
            waiting.extend(required(found[name]))
    return list(found.values())


def link(distribution: Distribution, folder: Path) -> None:
    # Debian's packages list no files.
    modules = (distribution.read_text("top_level.txt") or "").split()
    names = {file.parts[0] for file in distribution.files or []} | {*modules, *(f"{name}.py" for name in modules)}
    for name in names - {"..", "__pycache__"}:
        original = Path(str(distribution.locate_file(name)))
        with suppress(FileExistsError):
            if original.exists():
                (folder / name).symlink_to(original)


def main() -> None:
    own = Path(__file__).parent
    tool, entry = key(sys.argv[1]), sys.argv[2]
    del sys.path[0], sys.argv[:3]
    paths = json.loads((own / "run_tool.json").read_text())
    folder = own / f"borrowed-{tool}"
    if not (folder / ".complete").exists():
        folder.mkdir(exist_ok=True)
        for distribution in needed(tool, paths["users"]):
            link(distribution, folder)
        (folder / ".complete").touch()
    # The project comes first, in case the tool is the user's copy of it.
    sys.path.extend([*([] if tool == "pip" else paths["project"]), str(folder)])
    module, _, function = entry.split("[")[0].replace(" ", "").partition(":")
    start: Any = reduce(getattr, function.split("."), import_module(module))
    sys.exit(start())


if __name__ == "__main__":
    main()
