"""The exports, the layers, and the wheel."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import context_mode as cm

ROOT = Path(__file__).parent.parent
SOURCE = ROOT / "src/context_mode"
IMPURE = {"asyncio", "httpx2", "random", "socket", "sqlite3", "threading", "time"}
HEAVY = {
    "anthropic",
    "click",
    "fastapi",
    "httpx2",
    "numpy",
    "openai",
    "psycopg",
    "pydantic",
    "redis",
    "rich",
    "selectolax",
    "starlette",
}

# Each layer, and the others that it may import.
PURE_LAYERS = {
    "messages": set(),
    "formats": {"messages", "text"},
    "text": {"messages"},
    "strategies": {"messages", "text"},
    "planning": {"messages", "formats", "text", "strategies"},
}
LAYERS = PURE_LAYERS | {"stores": set()}
SHARED_MODULES = {"errors", "lru"}


def imports(layer):
    for file in (SOURCE / layer).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_those_below_it(layer):
    ours = [name for name in imports(layer) if name.startswith("context_mode.")]
    imported = {name.split(".")[1] for name in ours}
    assert imported <= {layer, *SHARED_MODULES, *LAYERS[layer]}


@pytest.mark.parametrize("layer", PURE_LAYERS)
def test_a_pure_layer_has_no_clock_threads_or_network(layer):
    packages = {name.split(".")[0] for name in imports(layer)}
    assert not packages & IMPURE


def test_importing_loads_nothing_heavy():
    program = "import sys, context_mode; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, check=True, text=True
    ).stdout.split()
    assert not HEAVY.intersection(loaded)


def test_every_export_exists():
    assert [name for name in cm.__all__ if not hasattr(cm, name)] == []


def test_the_wheel_has_every_file_and_runs_outside_the_checkout(tmp_path):
    target = tmp_path / "installed"
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
    )
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), target, "zip")

    def files(folder):
        return {
            file.relative_to(folder)
            for file in folder.rglob("*.*")
            if "__pycache__" not in file.parts
        }

    assert files(target / "context_mode") == files(SOURCE)
    program = (
        "import context_mode, runpy, sys; "
        "print(context_mode.__file__); runpy.run_path(sys.argv[1])"
    )
    shown = subprocess.run(
        [sys.executable, "-c", program, ROOT / "examples/demo.py"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(target)},
        capture_output=True,
        check=True,
        text=True,
    ).stdout
    assert shown.startswith(str(target)) and "The order number survived" in shown
