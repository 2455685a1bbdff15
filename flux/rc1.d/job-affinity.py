"""Makes a Flux instance that starts inside a job load job-affinity, as that job's shell did.

The plugin names this file's folder in FLUX_MODPROBE_PATH_APPEND, so every broker of the new
instance runs setup() before it accepts jobs.
"""

import contextlib
import json
import os
import shutil
from pathlib import Path
from typing import Any

HOOK_PATH = "FLUX_MODPROBE_PATH_APPEND"


def setup(context: Any) -> None:
    handoff = os.environ.get("JOB_AFFINITY_HANDOFF", "")
    if not handoff:
        return
    told = json.loads(Path(handoff).read_text() if handoff.startswith("/") else handoff)
    conf, broker = told["conf"], context.handle
    # The broker is about to count its cores from its mask, which a key may have reshaped.
    if told["cpus"] and told["job"] == broker.attr_get("jobid-path"):
        for thread in Path("/proc", broker.attr_get("broker.pid"), "task").iterdir():
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread.name), told["cpus"])
    # Brokers of a test instance share one rundir.
    folder = Path(broker.attr_get("rundir"), f"job-affinity-{broker.get_rank()}")
    library = Path(conf["library"]).resolve()
    if folder.exists() or not library.exists():
        return

    # The shell loads every library on its search path, so ours gets a folder of its own.
    (folder / "rc1.d").mkdir(parents=True)
    (folder / "libjob_affinity.so").symlink_to(library)
    shutil.copyfile(__file__, folder / "rc1.d" / "job-affinity.py")
    (folder / "job-affinity.json").write_text(json.dumps({**conf, "hooks": str(folder)}))
    search_path = broker.attr_get("conf.shell_pluginpath")
    broker.attr_set("conf.shell_pluginpath", f"{folder}:{search_path}")

    # A path of this node must not reach the batch script, whose environment is copied elsewhere.
    others = [path for path in os.environ.get(HOOK_PATH, "").split(":") if path not in ("", conf["hooks"])]
    context.setenv(HOOK_PATH, ":".join(others) or None)
