"""The package's files in the checkout, by the names that they have once installed."""

import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())

FILES = {
    Path(*package.split("."), path.relative_to(ROOT / folder)): path
    for package, folder in PYPROJECT["tool"]["setuptools"]["package-dir"].items()
    for path in (ROOT / folder).rglob("[!.]*")
    if path.is_file() and "__pycache__" not in path.parts
}
SOURCES = {
    ".".join(installed.with_suffix("").parts).removesuffix(".__init__"): path.read_text()
    for installed, path in FILES.items()
    if path.suffix == ".py"
}
