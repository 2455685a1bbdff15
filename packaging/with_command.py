"""Builds the wheel with maturin, and with `affinity-check` in it. Alone, maturin packs a module or a program."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

import maturin  # type: ignore

# As in pyproject.toml. maturin needs it for every hook.
SCRIPTS = Path("target/wheel-data/scripts")
SCRIPTS.mkdir(parents=True, exist_ok=True)

# The module has the plugin's file name and must not replace it, so the two share only intermediate files.
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", "target")).absolute()
os.environ.update(CARGO_TARGET_DIR=str(TARGET / "wheel"), CARGO_BUILD_BUILD_DIR=str(TARGET))


def build_wheel(*arguments: Any, **options: Any) -> Any:
    build = ["cargo", "build", "--locked", "--bin=affinity-check", "--message-format=json-render-diagnostics"]
    messages = subprocess.check_output([*build, *(os.environ.get("MATURIN_PEP517_ARGS") or "--release").split()])
    (program,) = [path for line in messages.splitlines() if (path := json.loads(line).get("executable"))]
    subprocess.run(["install", "--strip", program, SCRIPTS], check=True)
    return maturin.build_wheel(*arguments, **options)


def __getattr__(hook: str) -> Any:
    return getattr(maturin, hook)
