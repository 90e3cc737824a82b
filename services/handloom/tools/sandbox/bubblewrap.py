"""The bubblewrap command line: what sandboxed code can see, and as whom it runs."""

import os
import shutil
import site
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path

from handloom.errors import UsageError

WRITABLE = ("/scratch", "/tmp", "/dev/shm")

# Not all of /usr: images keep their application in /usr/src/app or /usr/local.
_SYSTEM = (
    *(f"{top}/{name}" for top in ("", "/usr") for name in ("bin", "sbin", "lib", "lib64")),
    "/usr/libexec",
    "/usr/share",
    "/etc/alternatives",
    "/etc/ld.so.cache",
)
_BECOME_NOBODY = (
    "import os, sys; os.setgroups([]); os.setgid(65534); os.setuid(65534); "
    "os.execv(sys.argv[1], sys.argv[1:])"
)


def isolate(command: list[str], folder_bytes: int, own_code: Iterable[Path]) -> list[str]:
    """`command`, as process 1 of a sandbox whose writable folders hold `folder_bytes` each."""
    bwrap, files = _find_bwrap(), _files(own_code)
    sandbox = [
        bwrap,
        *("--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"),
        *("--as-pid-1", "--new-session", "--die-with-parent", "--hostname", "sandbox"),
        *("--proc", "/proc", "--dev", "/dev", "--ro-bind", "/dev/null", "/proc/cmdline"),
        *(word for folder in WRITABLE for word in ("--size", str(folder_bytes), "--tmpfs", folder)),
        *files,
        *("--remount-ro", "/dev", "--remount-ro", "/", "--chdir", WRITABLE[0]),
        *("--", *command),
    ]
    if os.geteuid() != 0:
        return sandbox
    # Even without capabilities, root owns the kernel's settings and has no process limit. So the
    # user `nobody` makes the sandbox, from an outer one where a Python in root's home is in reach.
    return [
        bwrap,
        *("--die-with-parent", "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"),
        *("--bind", "/proc", "/proc", "--dev", "/dev", "--dir", "/tmp"),
        *(*files, "--ro-bind", bwrap, bwrap),
        *("--", sys.executable, "-I", "-S", "-c", _BECOME_NOBODY, *sandbox),
    ]


def _find_bwrap() -> str:
    if found := shutil.which("bwrap"):
        return os.path.realpath(found)
    raise UsageError(
        "Running code needs bubblewrap, which is not installed. Install it (Linux only: "
        "`apt install bubblewrap`), or pass Sandbox(unsafe_no_isolation=True) to run without."
    )


def _files(own_code: Iterable[Path]) -> list[str]:
    """The options that show the system's programs and this Python, and none of the worker's."""
    interpreter = Path(sys.executable).resolve()
    system = _existing(_SYSTEM)
    libraries = _existing([sysconfig.get_path("stdlib"), *site.getsitepackages()])
    # Of a virtual environment only the packages: its activation scripts often export keys.
    python = libraries | _existing(
        [interpreter, Path(sys.prefix, "pyvenv.cfg"), Path(sys.base_prefix, "lib")]
    )
    links = {path: path.resolve() for path in system if path.is_symlink() and path.is_dir()}
    shown = {path for path in python if not _within(path, links)} | (system - links.keys())
    for name in (Path(sys.executable).name, "python", "python3"):
        alias = Path(sys.executable).with_name(name)
        if not _within(alias, shown | links.keys()):
            links[alias] = interpreter
    private = _private(libraries) | _existing(own_code)
    hidden = {path for path in private - shown if _within(path, shown)}
    hidden_files = set(filter(Path.is_file, hidden))
    hidden -= hidden_files

    # Left to itself, bubblewrap would make parent folders that only their owner can enter.
    mounts = {parent: ["--dir", parent] for path in (*shown, *links) for parent in path.parents}
    # From 3.15, Python complains at start if an editable install's folder is missing. It is empty.
    mounts |= {up: ["--dir", up] for path in _editable() for up in (path, *path.parents)}
    mounts |= {path: ["--ro-bind", path, path] for path in shown}
    mounts |= {path: ["--symlink", target, path] for path, target in links.items()}
    mounts |= {path: ["--tmpfs", path] for path in hidden}
    mounts |= {path: ["--ro-bind", "/dev/null", path] for path in hidden_files}
    # Parents go first, so that a hidden project can still hold the virtual environment.
    options = [word for path in sorted(mounts) for word in mounts[path]]
    options += [word for path in hidden for word in ("--remount-ro", path)]
    return list(map(str, options))


def _editable() -> set[Path]:
    lists = [file for folder in site.getsitepackages() for file in Path(folder).glob("*.pth")]
    lines = (line for file in lists for line in os.fsdecode(file.read_bytes()).splitlines())
    return {Path(line) for line in lines if line.startswith("/")}


def _private(libraries: set[Path]) -> set[Path]:
    """The worker's own folders, which may lie inside a shown one, as /usr/share/app does."""
    imported = {path for path in _existing(sys.path) if not _within(path, libraries)}
    named = _existing([".", *(os.environ.get(name, ".") for name in ("HOME", "HANDLOOM_DATA"))])
    return {path.resolve() for path in imported | named if path.is_dir()}


def _existing(paths: Iterable[str | Path]) -> set[Path]:
    """Those of `paths` that exist, each under its given name and its real one."""
    found = {Path(path).absolute() for path in paths if os.access(path, os.F_OK)}
    return found | {path.resolve() for path in found}


def _within(path: Path, folders: Iterable[Path]) -> bool:
    return any(map(path.is_relative_to, folders))
