//! What can be wrong: each kind has a stable name, a severity and a remedy.

use std::borrow::Cow;
use std::fmt::Display;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::cli::table::{BAD, DOUBTFUL};
use crate::ids::serde_as_text;
use crate::options::unknown;
use crate::{Error, Result, printable};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Fail,
    Warn,
}

macro_rules! kinds {
    ($($kind:ident $name:literal $severity:ident $remedy:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
        pub enum Kind {
            $(#[display($name)] $kind,)*
        }

        impl Kind {
            pub fn found(self, evidence: impl Display) -> Finding {
                let (severity, remedy) = match self {
                    $(Self::$kind => (Severity::$severity, $remedy),)*
                };
                Finding { severity, kind: self, evidence: printable(&evidence.to_string()), remedy: remedy.into() }
            }
        }

        impl FromStr for Kind {
            type Err = Error;

            fn from_str(name: &str) -> Result<Self> {
                match name.trim() {
                    $($name => Ok(Self::$kind),)*
                    _ => Err(unknown("finding", name, &[$($name),*])),
                }
            }
        }
    };
}

serde_as_text!(Kind);

kinds! {
    NoCores "no-cores" Fail "record the whole node with lstopo"
    NoLocality "gpu-no-locality" Fail
        "update hwloc or the firmware; on Tioga, a newer hwloc or HWLOC_COMPONENTS=x86 in the broker's environment cured it"
    Uncounted "gpu-uncounted" Fail
        "give Flux an hwloc with the RSMI, NVML, CUDA or OpenCL back end, check that the GPU's driver is loaded, and restart the broker"
    CountedTwice "gpu-counted-twice" Fail "list each GPU once in R, or give hwloc only one GPU back end"
    BeyondNode "resources-beyond-node" Fail "correct R, or repair the node if it has lost a part"
    NotGranted "resources-not-granted" Fail
        "give the enclosing job whole nodes, or start the instance without resource.rediscover"
    NotInResources "not-in-resources" Warn "name each file after its host or rank"
    Stale "topology-stale" Fail
        "check the GPUs and their partition mode, then restart the broker so that it reads the topology again"
    BindIgnored "bind-not-honoured" Fail
        "bring the CPUs back online or restart the broker, and check for a sandbox that ignores CPU masks"
    Unexpected "expectation-not-met" Fail "repair the node, or correct the file given to --expect"
    SiteFile "site-file" Fail "correct the site file; until then jobs fail on this node"
    Odd "odd-node" Fail "repair the nodes or, if they are meant to differ, check them apart"
    GpuClosed "gpu-closed" Fail "make the device file, and let users read and write it"
    GpuUnknown "gpu-unknown" Fail "reset the GPU, and look for its errors in the kernel's log"
    GpuUnlisted "gpu-no-driver" Fail "load the GPU's driver, and look for its errors in the kernel's log"
    LinkDegraded "link-degraded" Fail "reseat the card, or reset the node"
    PortDown "port-down" Fail "check the cable, the switch and the subnet manager"
    MemoryLost "memory-lost" Fail "look for failed memory in the kernel's and the BMC's logs"
    NodeNotAsked "node-not-asked" Warn "with --flux, run this as the instance's owner, from a path that every node has; to ask the kernel about another host's XML, give --sysroot /"
    RecordFolder "record-folder" Fail "make the folder with `install -d -m 1777`, or start record with ~/"
    SlurmPlugin "slurm-plugin" Fail "build job-affinity again with this Slurm's headers; until then Slurm binds alone"
    SlurmPluginRequired "slurm-plugin-required" Warn "write `optional` in plugstack.conf; a failed bind still fails its task"
    FluxTooOld "flux-too-old" Fail "upgrade Flux; until then it binds alone"
    Off "plugin-off" Warn "remove the file while the node runs no GPU job"
    RuntimeDiffers "runtime-differs" Fail "check that the GPU works and that no library sets the variables; otherwise report it"
    RuntimeFailed "runtime-failed" Fail "check the GPU and its driver, or give a longer --timeout"
    RuntimeAbsent "runtime-absent" Fail "load the runtime's module, or put its folder in LD_LIBRARY_PATH"
    RuntimeNotAsked "runtime-not-asked" Warn "run this where the GPUs are open to it"
    SharedUuid "uuid-on-two-nodes" Fail "record each node's XML on that node, rather than copying one"
    UuidAbsent "uuid-absent" Warn "none needed: tasks get indexes, or UUIDs from the driver where it has them"
    UuidPlaceholder "uuid-placeholder" Warn "update the GPU's driver or firmware; until then tasks get indexes"
    UuidRepeated "uuid-repeated" Warn "update the GPU's driver; until then tasks get indexes"
    UuidDiffers "uuid-differs" Warn "none needed, as tasks get the driver's; but check that the XML is this node's own"
    Mig "gpu-mig" Warn "list the instances in the CUDA_VISIBLE_DEVICES of Flux's broker, or in Slurm's GRES"
    Hidden "gpus-hidden" Warn "unset the variables in login scripts, modules and the broker's environment"

    Far "gpu-far" Fail "run with -o gpu-affinity=per-task under job-affinity"
    FarByAllocation "allocation-far" Fail "ask for whole nodes, or give the scheduler locality with `affinity-check resources`"
    PartlyFar "partly-far" Warn "none: no placement of these cores and GPUs is nearer"
    Overlap "cpus-overlap" Fail "bind each task, as with -o cpu-affinity=per-task"
    Crowded "cpus-shared" Warn "ask for at least one core a task"
    WithoutGpu "task-without-gpu" Fail "give tasks their GPUs with -o gpu-affinity=per-task, and unset inherited lists"
    SharedGpu "gpus-overlap" Warn "none, if the tasks are meant to share GPUs or to choose their own"
    FarMemory "memory-far" Fail "bind memory to the task's own domains, as with -o affinity.mem=bind"
    UnknownLocality "locality-unknown" Warn "run affinity-check on this node"

    Collapsed "threads-collapsed" Fail
        "a library or a variable has narrowed the mask: unset OMP_PROC_BIND, GOMP_CPU_AFFINITY and KMP_AFFINITY; if tasks have no cores of their own, give -o affinity=per-task"
    Oversubscribed "threads-oversubscribed" Fail
        "the program counts more CPUs than it has: give -o affinity=per-task,omp=on, set its thread count, or ask for more cores a task"
    Competing "tasks-compete" Fail "give each task cores of its own with -o affinity=per-task, and at least one core a task"
    Unbound "tasks-unbound" Warn "bind each task beside its GPU with -o affinity=per-task"
    Unplanned "gpu-unplanned" Fail "the program sets the GPU variables itself, and may take another job's GPU: let it use device 0 of those that it is given"
    Unopened "gpu-unopened" Fail
        "if the program is past its start, ask for fewer GPUs; if every task opens device 0, give -o affinity=per-task"
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Finding {
    pub severity: Severity,
    #[serde(rename = "name")]
    pub kind: Kind,
    pub evidence: String,
    pub remedy: Cow<'static, str>,
}

impl Finding {
    pub fn into_warning(self) -> Self {
        Self { severity: Severity::Warn, ..self }
    }

    /// Two lines; `place` says where it was found, if that is not clear.
    pub fn render(&self, place: Option<&str>) -> String {
        let Self { severity, kind, evidence, remedy } = self;
        let (word, style) =
            if *severity == Severity::Fail { ("FAIL", BAD) } else { ("WARN", DOUBTFUL) };
        let place = place.map(|place| format!(" on {}", printable(place))).unwrap_or_default();
        format!("{style}{word}{style:#} {kind}{place}: {evidence}\n     remedy: {remedy}\n")
    }
}
