"""Runs in each broker's rc1: tells of this node and, on rank 0, loads the scheduler with our pool."""

import json
import sys
from typing import Any, Callable, Dict, Optional

from flux.modprobe import task  # type: ignore

from . import FOLDER, URI_FILE, ask, kinds

FLUXION = ["sched-fluxion-resource", "sched-fluxion-feasibility", "sched-fluxion-qmanager"]
TAKE_A_POOL = ["sched-simple", "sched-fifo", "sched-backfill"]
SEARCH_PATH = "FLUX_PYTHONPATH_PREPEND"


def say(why: object) -> None:
    print(f"job-affinity: the scheduler gets no locality: {why}", file=sys.stderr, flush=True)


def prepare(context: Any, conf: Dict[str, Any]) -> None:
    def add_task(work: Callable[[Any], None], **order: Any) -> None:
        context.modprobe.add_active_task(task("job-affinity", after=["resource"], needs=["resource"], **order)(work))

    version = context.attr_get("version")
    if [int(number) for number in version.split(".")[:2]] < [0, 87]:
        if context.rank == 0 and ask("schedule", conf) == "near":
            say(f"Flux {version} is older than 0.87")
        return
    if context.rank > 0:
        # Flux trusts an R that came with its job, but not the same R once rank 0 has mended its key.
        own_choices = [context.conf_get(f"resource.{key}") for key in ["path", "config", "rediscover", "verify"]]
        if context.attr_get("instance-level") != "0" and not any(own_choices):
            context.setopt("resource", "noverify")
        return add_task(lambda context: tell_of_node(context, conf))
    mode = ask("schedule", conf)
    if mode == "off":
        return
    scheduler = Scheduler(context, conf, mode == "near")
    add_task(scheduler.survey, before=[module.name for module in scheduler.modules])
    scheduler.take_over()


def tell_of_node(context: Any, conf: Dict[str, Any]) -> None:
    try:
        known = kinds.Kinds(context.handle)
        try:
            known.add(ask("survey", conf))
        except RuntimeError as failure:
            kinds.write(context.handle, {"failure": str(failure)})
    except FileNotFoundError:
        pass
    except Exception as why:
        say(why)


class Scheduler:
    """Stands in for the loading of the scheduler's modules, which it does after all if anything fails."""

    def __init__(self, context: Any, conf: Dict[str, Any], is_demanded: bool) -> None:
        self.conf, self.is_demanded = conf, is_demanded
        find = context.modprobe.get_task
        self.module = context.modprobe.resolve_service("sched")
        self.is_fluxion = self.module.name in FLUXION
        self.modules = [find(name) for name in FLUXION] if self.is_fluxion else [self.module]
        self.loaders = [module.run for module in self.modules]
        self.may_stay = self.is_fluxion and not is_demanded
        if self.is_fluxion:
            self.module = find("sched-simple")
        self.arguments = context.getopts(self.module.name, default=self.module.args, also=self.module.provides)
        self.pool: Optional[str] = None

    def take_over(self) -> None:
        if not self.may_stay:
            for module in self.modules[:-1]:
                module.run = lambda context: None
            self.modules[-1].run = self.load

    def survey(self, context: Any) -> None:
        try:
            writer = self.mend_key(context)
            chosen = [word for word in self.arguments if word.startswith("pool-class=")]
            if self.module.name not in TAKE_A_POOL or chosen or writer not in (None, "TreePool"):
                if self.is_demanded:
                    say(f"it is configured as {' '.join([self.module.name, *chosen, writer or ''])}".strip())
            elif not self.may_stay:
                kinds.write(context.handle, ask("survey", self.conf))
                URI_FILE.write_text(context.attr_get("local-uri"))
                self.pool = "Tree" if writer else "Flat"
        except Exception as why:
            say(why)

    def mend_key(self, context: Any) -> Optional[str]:
        """Makes an inherited key right or else drops it. Returns the pool that R's key now names."""
        try:
            inventory = context.rpc("resource.get").get()
        except FileNotFoundError:
            return None
        resources = inventory["R"]
        key = resources.pop("scheduling", None)
        writer: Optional[str] = key and key.get("writer", "fluxion")
        is_graph = str(writer).startswith("fluxion")
        if inventory["method"] != "job-info" or not (writer == "TreePool" or is_graph and self.is_demanded):
            return None if is_graph else writer
        # TreePool's key stops Fluxion from starting, and any instance that excludes a rank.
        if not (is_graph or self.may_stay or context.conf_get("resource.exclude")):
            mended = ask("inherited_key", {"key": key, "resources": resources})
            resources.update({"scheduling": mended} if mended else {})
        (FOLDER / "R").write_text(json.dumps(resources))
        context.rpc("resource.reload", {"path": str(FOLDER / "R"), "xml": False, "force": False}).get()
        return writer if "scheduling" in resources else None

    def load(self, context: Any) -> None:
        if self.pool:
            try:
                return self.load_with_pool(context)
            except Exception as why:
                say(why)
        for load in self.loaders:
            load(context)

    def load_with_pool(self, context: Any) -> None:
        before = context.getenv(SEARCH_PATH)
        context.setenv(SEARCH_PATH, ":".join(filter(None, [str(FOLDER / "python"), before])))
        try:
            arguments = [*self.arguments, f"pool-class={__package__}.pool:{self.pool}"]
            context.rpc("module.load", {"path": self.module.module, "args": arguments, "exec": self.module.exec}).get()
        finally:
            context.setenv(SEARCH_PATH, before)
