"""Makes a Flux instance load job-affinity, and gives its scheduler locality.

Every broker runs setup() before it accepts jobs, if FLUX_MODPROBE_PATH_APPEND names the folder above
this one. The plugin sees to that for an instance inside a job, and a user for any other.
"""

import contextlib
import ctypes
import importlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, Dict

HOOK_PATH = "FLUX_MODPROBE_PATH_APPEND"
CONF_FILE = "job-affinity.json"


def setup(context: Any) -> None:
    broker = context.handle
    conf = conf_of_job(broker) or conf_of_folder()
    # Brokers of a test instance share one rundir.
    folder = Path(broker.attr_get("rundir"), f"job-affinity-{broker.get_rank()}")
    if folder.exists() or not conf:
        return
    library = Path(conf["library"])
    if not library.exists():
        return say(context, f"not loaded, as there is no {library}")

    # The shell loads every library on its search path, so ours gets a folder of its own.
    (folder / "rc1.d").mkdir(parents=True)
    library = keep(library, folder / "libjob_affinity.so", broker.attr_get("broker.pid"))
    shutil.copyfile(__file__, folder / "rc1.d" / "job-affinity.py")
    (folder / CONF_FILE).write_text(json.dumps({**conf, "hooks": str(folder)}))
    search_path = broker.attr_get("conf.shell_pluginpath")
    broker.attr_set("conf.shell_pluginpath", f"{folder}:{search_path}")

    # A path of this node must not reach the batch script, whose environment is copied elsewhere.
    paths = filter(None, os.environ.get(HOOK_PATH, "").split(":"))
    others = [path for path in paths if Path(path).resolve() != Path(conf["hooks"]).resolve()]
    # Before Flux 0.83 it stays, and the plugin takes it out of each job's.
    if hasattr(context, "setenv"):
        context.setenv(HOOK_PATH, ":".join(others) or None)
    try:
        ctypes.CDLL(str(library)).job_affinity_flux_ask(json.dumps({"unpack": str(folder / "python")}).encode())
        sys.path.append(str(folder / "python"))
        importlib.import_module("job_affinity_flux.start").prepare(context, conf)
    except Exception as why:
        say(context, f"the scheduler gets no locality: {why}")


def keep(library: Path, own: Path, broker_pid: str) -> Path:
    """The instance must outlive an upgrade or a removal, since no other binder reads its ids rightly."""
    try:
        try:
            os.link(library.resolve(), own)
        except OSError:
            shutil.copyfile(library, own)
        ctypes.CDLL(str(own))
    except OSError:
        # The folder is full, or mounted noexec. So a process holds the file open until the broker ends.
        with contextlib.suppress(FileNotFoundError):
            own.unlink()
        wait = ["tail", f"--pid={broker_pid}", "-f", "/dev/null"]
        with library.open("rb") as file:
            holder = subprocess.Popen(wait, stdin=file, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True)
        own.symlink_to(f"/proc/{holder.pid}/fd/0")
    return own


def conf_of_job(broker: Any) -> Dict[str, Any]:
    handoff = os.environ.get("JOB_AFFINITY_HANDOFF", "")
    if not handoff:
        return {}
    told = json.loads(Path(handoff).read_text() if handoff.startswith("/") else handoff)
    # The broker is about to count its cores from its mask, which a key may have reshaped.
    if told["cpus"] and told["job"] == broker.attr_get("jobid-path"):
        for thread in Path("/proc", broker.attr_get("broker.pid"), "task").iterdir():
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread.name), told["cpus"])
    return dict(told["conf"])


def conf_of_folder() -> Dict[str, Any]:
    hooks = Path(__file__).resolve().parents[1]
    if not (hooks / CONF_FILE).exists():
        return {}
    conf = json.loads((hooks / CONF_FILE).read_text())
    return {**conf, "library": str(hooks / conf["library"]), "hooks": str(hooks)}


def say(context: Any, what: str) -> None:
    if context.rank == 0:
        print(f"job-affinity: {what}", file=sys.stderr)
