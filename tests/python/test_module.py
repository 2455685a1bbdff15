"""The installed wheel, on a model of Tioga whose masks are pretended, and with this machine's own."""

import json
import os
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import job_affinity

ROOT = Path(__file__).resolve().parents[2]
TIOGA = ROOT / "topologies/tioga.xml"
PRELUDE = """
import json, os, sys, threading, time, job_affinity
def seen():
    return [sorted(os.sched_getaffinity(0)), os.environ.get("ROCR_VISIBLE_DEVICES")]
def show(value):
    os.write(1, (json.dumps(value) + "\\n").encode())
"""


def need(is_there, what, why):
    if not is_there:
        assert what not in os.environ.get("REQUIRE", "").split(","), why
        pytest.skip(why)


def run(folder, code, *launcher, node=TIOGA, env=None, python=sys.executable):
    """What a program shows, as a list of JSON values."""
    (folder / "program.py").write_text(PRELUDE + code)
    as_node = [ROOT / "tests/tools/as-node", node, "env", f"HWLOC_XMLFILE={node}"] if node else []
    command = [*as_node, *launcher, *([python] if python else []), folder / "program.py"]
    done = subprocess.run(command, cwd=folder, env={**os.environ, **(env or {})}, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def planned(tasks, options="", **where):
    placement = job_affinity.plan(tasks, options, topology=TIOGA, **where)
    return [[task.cpus, task.variables["ROCR_VISIBLE_DEVICES"]] for task in placement.tasks]


def stand_in(folder, library):
    subprocess.run(["cc", "-shared", "-fPIC", f"-Wl,-soname,{library}", "-o", folder / "runtime.so", ROOT / "tests/tools/stand-in-runtime.c"], check=True)


def recipe(word):
    """The block of the manual that has a word."""
    (block,) = [code for code in re.findall(r"```python\n(.*?)```", (ROOT / "docs/launchers.md").read_text(), re.S) if word in code]
    return block


def test_plan_gives_typed_objects_that_agree_with_the_command():
    command = ["affinity-check", "plan", "--topology=frontier", "-n9", "-ono-gpu=0", "--format=json"]
    tasks = job_affinity.plan(9, "no-gpu=0", topology="frontier").tasks
    for task, told in zip(tasks, json.loads(subprocess.check_output(command))["tasks"]):
        assert [(gpu.index, gpu.uuid, gpu.pci) for gpu in task.gpus] == [(gpu["index"], gpu["uuid"], gpu["pci"]) for gpu in told["gpus"]]
        assert task.variables == {**dict.fromkeys(told["unset"]), **told["env"]}
    assert repr(tasks[0]) == "<Task on CPUs [0,64] with GPUs []>"
    assert Path(shutil.which("affinity-check")).read_bytes().startswith(b"\x7fELF")
    with pytest.raises(job_affinity.Error, match="did you mean 'threads'"):
        job_affinity.plan(1, "thread=first", topology="tioga")
    exec(recipe("plan("))
    placement = job_affinity.plan(2, topology="tioga")
    assert pickle.loads(pickle.dumps(placement)) == placement and len({*placement.tasks[0].gpus}) == 4
    with pytest.raises(job_affinity.Error, match="rank is -1"):
        job_affinity.bind(-1, 2)


def test_bind_reaches_every_thread_and_the_memory_policy(tmp_path):
    need(len(os.sched_getaffinity(0)) > 1, "cpus", "this machine has one CPU")
    code = """
thread = threading.Thread(target=time.sleep, args=[5], daemon=True); thread.start()
policy = lambda: open("/proc/self/numa_maps").read().split()[1].split(":")[0]
for options in "cpu-affinity=map:%d,mem=bind" % max(os.sched_getaffinity(0)), "":
    task = job_affinity.bind(options=options)
    show([task.cpus, sorted(os.sched_getaffinity(thread.native_id)), policy()])
"""
    every = sorted(os.sched_getaffinity(0))
    assert run(tmp_path, code, node=None) == [[every[-1:], every[-1:], "bind"], [every, every, "default"]]


def test_a_second_bind_starts_from_the_first_state_and_a_failed_one_changes_nothing(tmp_path):
    code = """
for rank, size, options in (3, 8, "omp=on"), (0, 4, ""), (9, 4, ""):
    try:
        job_affinity.bind(rank, size, options)
    except job_affinity.Error as why:
        show(str(why))
    show(seen() + [os.popen("printenv ROCR_VISIBLE_DEVICES").read().strip(), os.environ.get("OMP_NUM_THREADS")])
"""
    first, second, error, third = run(tmp_path, code)
    assert first == [*planned(8)[3], planned(8)[3][1], "16"]
    assert second == third == [*planned(4)[0], planned(4)[0][1], None]
    assert "local rank 9 of 4" in error


@pytest.mark.parametrize("library, start, name", [
    ("libcuda.so.1", "cuInit", "CUDA"), ("libhsa-runtime64.so.1", "hsa_init", "ROCr"), ("libze_loader.so.1", "zeInit", "Level Zero"),
])
def test_bind_fails_once_a_runtime_has_started(tmp_path, library, start, name):
    stand_in(tmp_path, library)
    code = f"""
import ctypes
runtime = ctypes.CDLL("./runtime.so")
job_affinity.bind(0, 8)
output = os.dup(1); os.dup2(2, 1); runtime.{start}(0); ctypes.CDLL(None).fflush(None); os.dup2(output, 1)
job_affinity.bind(0, 8, "threads=first")
try:
    job_affinity.bind(1, 8)
except job_affinity.Error as why:
    show([str(why), seen()])
"""
    [[error, after]] = run(tmp_path, code, env={"STAND_IN_GPUS": "0000:d1:00.0=GPU-0de1000000000004"})
    assert error.startswith(f"{name} has started") and after == planned(8, "threads=first")[0]


def test_bind_to_gpu_takes_the_cores_beside_it_and_leaves_the_variables(tmp_path):
    code = recipe("bind_to_gpu") + "show(seen()); job_affinity.bind_to_gpu(1, 'threads=first'); show(seen())"
    lists = {"ROCR_VISIBLE_DEVICES": "0,4"}
    assert run(tmp_path, code, env=lists) == [[[*range(48, 56), *range(112, 120)], "0,4"], [[*range(8)], "0,4"]]
    far = "import warnings\nwith warnings.catch_warnings(record=True) as said:\n    job_affinity.bind_to_gpu()\nshow([seen()[0], str(said[0].message)])"
    [[cpus, warning]] = run(tmp_path, far, "taskset", "-c", "0-3", env=lists)
    assert cpus == [0, 1, 2, 3] and "beside GPU 0" in warning


def test_bind_to_gpu_keeps_the_gpu_of_an_earlier_bind(tmp_path):
    code = "job_affinity.bind(3, 8); job_affinity.bind_to_gpu(); show(seen()); job_affinity.bind(0, 2); show(seen())"
    assert run(tmp_path, code) == [planned(8)[3], planned(2)[0]]


POOL_OF_TWO = """
import multiprocessing
def share(_):
    time.sleep(1)
    return job_affinity.Workers.task
with multiprocessing.get_context("fork").Pool(2, job_affinity.Workers(2)) as pool:
    for task in pool.map(share, range(2), chunksize=1):
        show([task.cpus, task.variables["ROCR_VISIBLE_DEVICES"]])
"""


def test_a_launchers_tasks_each_have_a_pool_of_the_same_size(tmp_path):
    need(shutil.which("mpiexec.hydra"), "tools", "MPICH is not installed")
    assert sorted(run(tmp_path, "job_affinity.bind()" + POOL_OF_TWO, "mpiexec.hydra", "-n", "2")) == sorted(planned(4))


def test_workers_that_are_forked_after_a_runtime_has_started_still_work(tmp_path):
    stand_in(tmp_path, "libhsa-runtime64.so.1")
    start = "import ctypes; output = os.dup(1); os.dup2(2, 1); ctypes.CDLL('./runtime.so').hsa_init(); ctypes.CDLL(None).fflush(None); os.dup2(output, 1)"
    assert sorted(run(tmp_path, start + POOL_OF_TWO, env={"STAND_IN_GPUS": "0000:d1:00.0=GPU-0de1000000000004"})) == sorted(planned(2))


# It returns once eight workers have called it.
WORK = """
def work(_):
    open(f"here-{os.getpid()}", "w").close()
    while sum(name.startswith("here-") for name in os.listdir()) < 8:
        time.sleep(0.05)
    show(seen())
"""


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_the_workers_of_the_manuals_pool_get_the_planned_shares(tmp_path, method):
    start = f"import multiprocessing\nif __name__ == '__main__': multiprocessing.set_start_method({method!r})\n"
    assert sorted(run(tmp_path, WORK + start + recipe("ProcessPoolExecutor"), env={"TMPDIR": str(tmp_path)})) == sorted(planned(8))
    assert not list(tmp_path.glob("job-affinity-seats-*"))


def test_a_worker_that_replaces_a_dead_one_gets_its_share(tmp_path):
    code = WORK + """
import multiprocessing
def die(_):
    os._exit(1)
if __name__ == "__main__":
    with multiprocessing.Pool(8, job_affinity.Workers(8)) as pool:
        for _ in range(3):
            pool.apply_async(die, [0])
        pool.map(work, range(8), chunksize=1)
    try:
        job_affinity.Workers(8, "thread=1")
    except job_affinity.Error:
        show([[999], "refused in the parent"])
"""
    assert sorted(run(tmp_path, code)) == [*sorted(planned(8)), [[999], "refused in the parent"]]


def test_bind_finds_mpirun(tmp_path):
    need(shutil.which("mpiexec.hydra"), "tools", "MPICH is not installed")
    code = "job_affinity.bind(options='no-gpu=2'); show([int(os.environ['PMI_RANK']), seen()])"
    assert [own for _, own in sorted(run(tmp_path, code, "mpiexec.hydra", "-n", "5"))] == planned(5, "no-gpu=2")


def test_bind_keeps_to_its_job_inside_a_flux_allocation(tmp_path):
    need(shutil.which("flux"), "flux", "flux is not on PATH")
    launcher = "flux start flux alloc -n1 -c32 -g4 flux run -n2 -c8 -g1".split()
    shares = sorted(run(tmp_path, "job_affinity.bind(); show(seen())", *launcher))
    assert shares == planned(2, cores="0-15", gpus="0-1")


def test_the_manuals_parsl_workers_get_the_planned_shares_by_bind_and_by_exec(tmp_path):
    (tmp_path / "app").write_text(f"#!{sys.executable}\n{PRELUDE}{WORK}work(0)")
    (tmp_path / "app").chmod(0o755)
    code = recipe("parsl") + """
@parsl.bash_app
def outside(stdout):
    return "affinity-check exec -- ./app"
def train_here():
    import os, time
    open(f"bound-{os.getpid()}", "w").close()
    while sum(name.startswith("bound-") for name in os.listdir()) < 8:
        time.sleep(0.05)
    return [sorted(os.sched_getaffinity(0)), os.environ["ROCR_VISIBLE_DEVICES"]]
with parsl.load(config):
    [future.result() for future in [outside(stdout=f"out-{number}") for number in range(8)]]
    show(sorted(json.load(open(f"out-{number}")) for number in range(8)))
    for _ in range(2):
        show(sorted(future.result() for future in [bound(train_here) for _ in range(8)]))
        os.system("rm bound-*")
"""
    assert run(tmp_path, code) == [sorted(planned(8))] * 3


def test_the_manuals_torchrun_workers_get_the_planned_shares(tmp_path):
    python = os.environ.get("TORCH_PYTHON")
    need(python, "torch", "TORCH_PYTHON does not name a Python with PyTorch")
    (tmp_path / "job_affinity").symlink_to(Path(job_affinity.__file__).parent)
    launcher = [python, "-m", "torch.distributed.run", "--nproc-per-node=4", "--master-addr=127.0.0.1"]
    code = recipe("torch") + "show([int(os.environ['LOCAL_RANK']), seen()])"
    assert [own for _, own in sorted(run(tmp_path, code, *launcher, python=None))] == planned(4, "visible=all")
