"""Gives the scheduler of a Flux instance locality. The library unpacks this package beside itself.

It runs on the Python of the oldest systems that have Flux, which is 3.6.
"""

import ctypes
import json
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parents[2]
# The scheduler's process is not told where its broker is.
URI_FILE = FOLDER / "local-uri"

_ask = ctypes.CDLL(str(FOLDER / "libjob_affinity.so")).job_affinity_flux_ask
_ask.restype = ctypes.c_char_p


def ask(question: str, details: Any) -> Any:
    """src/host/scheduler.rs lists the questions."""
    reply = json.loads(_ask(json.dumps({question: details}).encode()))
    if "error" in reply:
        raise RuntimeError(reply["error"])
    return reply["answer"]
