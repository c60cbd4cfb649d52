"""Makes a worktree's virtual environment. It runs on the user's Python, and changes nothing of that.

Usage: make_venv.py VENV CHECKOUT WORKTREE [--borrow] [--pip]

The user's tools stay in reach, but run on the new environment's Python, so that they import the
worktree and not the checkout. With --borrow, so do all of the user's packages. With --pip, it gets
a pip even if the user has none.
"""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import site
import sys
import venv
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path

# These manage environments, and break if they see a project's packages before their own.
MANAGERS = {"conda", "hatch", "nox", "pdm", "pipenv", "pipx", "poetry", "pre-commit", "tox", "uv", "virtualenv"}


def users_folders() -> list[Path]:
    own = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    return [Path(folder) for folder in own + site.getsitepackages() if os.path.isdir(folder)]


def write_borrowed(folder: Path, checkout: Path, worktree: Path) -> None:
    """Fills a site folder that leads to the user's packages, with editable installs repointed."""

    def repoint(text: str) -> str:
        return re.sub(re.escape(str(checkout)) + r"(?![\w.-])", lambda _: str(worktree), text)

    folder.mkdir(exist_ok=True)
    # These come first, in case the user has a copy of the project installed.
    paths, imports = [str(worktree / "src"), str(worktree)], []
    for users in users_folders():
        for finder in [*users.glob("__editable__*.py"), *users.glob("_editable_impl_*.py")]:
            (folder / finder.name).write_text(repoint(finder.read_text()))
        for file in sorted(users.glob("*.pth")):
            for line in file.read_text(errors="replace").splitlines():
                if line.startswith(("import ", "import\t")):
                    imports.append(repoint(line))
                elif line.strip() and not line.startswith("#"):
                    paths.append(repoint(os.path.realpath(users / line)))
        paths.append(str(users))
    (folder / "borrowed.pth").write_text("\n".join(paths + imports) + "\n")


def write_tools(programs: Path) -> None:
    commands: dict[str, list[str]] = {}
    if sys.prefix != sys.base_prefix:
        # That folder leaves PATH.
        for program in Path(sys.prefix, "bin").iterdir():
            if program.is_file() and os.access(program, os.X_OK):
                commands[program.name] = [str(program)]
    for distribution in distributions(path=[str(folder) for folder in users_folders()]):
        for entry in distribution.entry_points:
            is_in_reach = entry.name in commands or shutil.which(entry.name)
            if entry.group == "console_scripts" and entry.name not in MANAGERS and is_in_reach:
                start = [str(programs / "python"), str(programs.parent / "run_tool.py")]
                commands[entry.name] = [*start, distribution.metadata["Name"], entry.value, entry.name]
    for name, command in commands.items():
        file = programs / name
        if not os.path.lexists(file):
            file.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
            file.chmod(0o755)


def lend_pip(folder: Path) -> bool:
    """Links the user's pip alone into folder, which takes no time. Says whether there is one."""
    found = [users / "pip" for users in users_folders() if (users / "pip").is_dir()]
    folder.mkdir(exist_ok=True)
    if found and not os.path.lexists(folder / "pip"):
        (folder / "pip").symlink_to(found[0])
    return bool(found)


def main() -> None:
    own, checkout, worktree = map(Path, sys.argv[1:4])
    own.mkdir(parents=True, exist_ok=True)
    (own / ".gitignore").write_text("*\n")
    shutil.copy(Path(__file__).with_name("run_tool.py"), own)
    has_pip = lend_pip(own / "borrowed-pip")
    # Debian's Python may come without the means to install pip.
    with_pip = "--pip" in sys.argv and not has_pip and find_spec("ensurepip") is not None
    venv.EnvBuilder(symlinks=True, with_pip=with_pip).create(own)
    write_tools(own / "bin")
    paths = {"users": users_folders(), "project": [worktree / "src", worktree]}
    (own / "run_tool.json").write_text(json.dumps(paths, default=str))
    lines = [str(own / "borrowed-pip")]
    if "--borrow" in sys.argv:
        write_borrowed(own / "borrowed", checkout, worktree)
        lines.append(f"import site; site.addsitedir({str(own / 'borrowed')!r})")
    # By its name it is read last, so that what setup installs comes first.
    (next(own.glob("lib/*/site-packages")) / "zz_borrowed.pth").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
