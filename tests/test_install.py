"""Installs forecase outside the checkout, as a user does, and runs it there.

Dependencies are borrowed from the test's environment, as PyTorch takes minutes to install.
"""

import ast
import re
import subprocess
import sys
import venv
from dataclasses import dataclass
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

from tests.support.deployment import wait_until
from tests.support.sources import FILES, PYPROJECT, ROOT, SOURCES

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


def call(*command, cwd):
    ran = subprocess.run(command, cwd=cwd, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


@dataclass(frozen=True)
class Install:
    folder: Path

    @classmethod
    def of(cls, requirement, folder):
        venv.create(folder, symlinks=True)
        how = ["--python", folder, "install", "--no-deps", "--no-compile"]
        call(*PIP, *how, requirement, cwd=folder)
        install = cls(folder)
        # A folder named in a .pth file has its own .pth files ignored, so the checkout stays out.
        borrowed = [each for each in sys.path if each.endswith("site-packages")]
        (install.packages / "borrowed.pth").write_text("\n".join(borrowed))
        return install

    @property
    def packages(self):
        return next(self.folder.glob("lib/*/site-packages"))

    @property
    def program(self):
        return self.folder / "bin" / "forecase"

    def forecase(self, *arguments):
        return call(self.program, *arguments, cwd=self.folder)

    def files(self):
        return {
            path.relative_to(self.packages): path.read_bytes()
            for path in (self.packages / "forecase").rglob("*")
            if path.is_file() and "__pycache__" not in path.parts
        }


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A repository of the checkout as it stands, with its uncommitted changes."""
    folder = tmp_path_factory.mktemp("clone")
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    call("git", "init", cwd=folder)
    call("git", "--git-dir", folder / ".git", "--work-tree", ROOT, "add", "--all", cwd=ROOT)
    call("git", *author, "commit", "--no-gpg-sign", "--message", "Checkout", cwd=folder)
    call("git", "reset", "--hard", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def from_wheel(clone, tmp_path_factory):
    wheels = tmp_path_factory.mktemp("wheels")
    call(*PIP, "wheel", "--no-deps", clone, cwd=wheels)
    (wheel,) = wheels.glob("*.whl")
    return Install.of(wheel, tmp_path_factory.mktemp("from-wheel"))


@pytest.fixture(scope="module")
def from_git(clone, tmp_path_factory):
    return Install.of(f"git+{clone.as_uri()}", tmp_path_factory.mktemp("from-git"))


@pytest.fixture(scope="module")
def log(from_wheel):
    path = from_wheel.folder / "tickets.csv"
    path.write_text(from_wheel.forecase("simulate", "--cases", "40", "--pace", "0.1"))
    return path


def test_both_installs_hold_the_whole_package_and_nothing_else(from_wheel, from_git):
    expected = {installed: path.read_bytes() for installed, path in FILES.items()}
    for install in from_wheel, from_git:
        assert install.files().keys() == expected.keys()
        assert install.files() == expected
        names = {path.name for path in install.packages.iterdir() if path.is_dir()}
        assert names == {"forecase", f"forecase-{PYPROJECT['project']['version']}.dist-info"}
        where = "import forecase.stream, forecase.train as t; print(forecase.__file__, t.__file__)"
        for file in call(install.folder / "bin/python", "-c", where, cwd=install.folder).split():
            assert Path(file).is_relative_to(install.packages)


def test_the_demo_ends_with_a_score(from_wheel, log):
    printed = from_wheel.forecase("demo", log, "--http", "127.0.0.1:0")
    assert re.search(r"score on 8 streamed cases.*\nnext activity, accuracy +\d+\.\d%", printed)


def test_a_model_is_trained_and_served_with_its_page(from_git, log, deployment):
    deployment.registry = from_git.folder / "registry"
    assert "is current" in from_git.forecase("train", log, "--end-activity", "Close")
    worker = deployment.serve("--clock", "events", program=[from_git.program], cwd=from_git.folder)
    deployment.send([{"case_id": "T-77", "activity": "Open", "timestamp": "2026-03-02T09:00:00Z"}])
    deployment.expect(1, case_id="T-77")
    wait_until(lambda: "T-77" in worker.get("/")[1])
    assets = re.findall(r'(?:href|src)="([^"]+\.(?:css|js)[^"]*)"', worker.get("/")[1])
    assert {worker.get("/" + each.lstrip("./"))[0] for each in assets} == {200}
    assert worker.stop() == 0


def test_every_import_is_a_declared_dependency():
    def plain(requirement):
        return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")

    project = PYPROJECT["project"]
    extras = [each for name, each in project["optional-dependencies"].items() if name != "dev"]
    declared = {plain(each) for group in (project["dependencies"], *extras) for each in group}
    imported = {
        (node.module if isinstance(node, ast.ImportFrom) else alias.name).partition(".")[0]
        for text in SOURCES.values()
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    } - {"forecase", *sys.stdlib_module_names}
    owners = packages_distributions()
    assert "torch" in imported
    assert {
        name for name in imported if not declared & {*map(plain, owners.get(name, [name]))}
    } == set()
