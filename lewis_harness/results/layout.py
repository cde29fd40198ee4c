"""Where a folder's manifest and runs are, and how both are replaced at once.

New ones are written to `.next`, the manifest last. From then on they are the ones that count, so a
reader sees all of the old or all of the new wherever a writer was stopped.
"""

import shutil
from pathlib import Path

MANIFEST = "manifest.json"
RUNS = "runs"
PARTS = "[!.]*.parquet"
NEXT = ".next"
_WAITING = ".max-games-"


def manifest_path(folder: Path) -> Path:
    return folder / NEXT / MANIFEST if _is_replaced(folder) else folder / MANIFEST


def runs_path(folder: Path) -> Path:
    not_yet_moved = _is_replaced(folder) and (folder / NEXT / RUNS).is_dir()
    return folder / NEXT / RUNS if not_yet_moved else folder / RUNS


def waiting_path(folder: Path, cap: int) -> Path:
    """A folder of results for the runs under a higher cap, until all of them are played."""
    return folder / f"{_WAITING}{cap}"


def waiting_caps(folder: Path) -> list[int]:
    names = (path.name.removeprefix(_WAITING) for path in folder.glob(f"{_WAITING}*"))
    return sorted(int(name) for name in names if name.isdecimal())


def settle(folder: Path) -> None:
    """Put a complete replacement in its place, and drop one that is not."""
    new, old = folder / NEXT, folder / NEXT / "old"
    if _is_replaced(folder):
        if (new / RUNS).is_dir():
            if (folder / RUNS).exists():
                (folder / RUNS).rename(old)
            (new / RUNS).rename(folder / RUNS)
        for users_own in set(old.glob("*")).difference(old.glob(PARTS)):
            shutil.move(users_own, folder / RUNS / users_own.name)
        (new / MANIFEST).replace(folder / MANIFEST)
    if new.exists():
        shutil.rmtree(new)


def _is_replaced(folder: Path) -> bool:
    return (folder / NEXT / MANIFEST).is_file()
