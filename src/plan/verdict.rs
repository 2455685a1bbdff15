//! How near a task's cores are to its GPUs.

use std::collections::BTreeSet;
use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::{Plan, is_far_at_best, nearer_request};
use crate::job::{HeldGpu, Job};
use crate::node::{Gpu, Locality, Node};
use crate::options::Mode;
use crate::{CoreId, IdSet};

/// A task's locality in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// Every core is in a NUMA domain of its GPUs, and every GPU has one of its cores there.
    Near,
    /// Some are.
    Partial,
    /// None is.
    Far,
    /// The topology does not say where a GPU is.
    Unknown,
    NoGpu,
    /// A task that was seen with the whole node, or with the same domains as all others. No plan has this.
    Unbound,
}

impl Verdict {
    /// Wholly or in part.
    pub fn is_far(self) -> bool {
        matches!(self, Self::Far | Self::Partial)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Nearness {
    pub verdict: Verdict,
    pub cores: usize,
    /// How many of them are in a NUMA domain of its GPUs.
    pub near_cores: usize,
    /// How many of its GPUs have none of its cores in their domain.
    pub far_gpus: usize,
}

impl Nearness {
    /// Judges a task that runs on `cores` and sees `gpus`.
    pub fn of(node: &Node, cores: &IdSet<CoreId>, gpus: &[&Gpu]) -> Self {
        let is_near =
            |&id: &CoreId| gpus.iter().any(|gpu| gpu.locality.numa.contains(node.core(id).numa));
        let near_cores = cores.iter().filter(is_near).count();
        let far_gpus = gpus.iter().filter(|gpu| Self::is_far(node, cores, gpu)).count();
        let verdict = if gpus.is_empty() {
            Verdict::NoGpu
        } else if cores.is_empty() || gpus.iter().any(|gpu| node.lacks_locality(&gpu.locality)) {
            Verdict::Unknown
        } else if near_cores == 0 {
            Verdict::Far
        } else if near_cores < cores.len() || far_gpus > 0 {
            Verdict::Partial
        } else {
            Verdict::Near
        };
        Self { verdict, cores: cores.len(), near_cores, far_gpus }
    }

    /// Whether a GPU is known to be in none of the cores' domains.
    pub fn is_far(node: &Node, cores: &IdSet<CoreId>, gpu: &Gpu) -> bool {
        let (numa, own) = (&gpu.locality.numa, || cores.iter().map(|id| node.core(id).numa));
        !numa.is_empty() && !cores.is_empty() && own().all(|own| !numa.contains(own))
    }
}

impl Display for Nearness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cores, near_cores, far_gpus, .. } = *self;
        match self.verdict {
            Verdict::Near => f.write_str("near"),
            Verdict::Far => f.write_str("far"),
            Verdict::Unknown => f.write_str("unknown"),
            Verdict::Unbound => f.write_str("unbound"),
            Verdict::NoGpu => f.write_str("no GPU"),
            Verdict::Partial if near_cores < cores => {
                write!(f, "partial: {near_cores} of {cores} cores near")
            }
            Verdict::Partial if far_gpus == 1 => f.write_str("partial: 1 GPU far"),
            Verdict::Partial => write!(f, "partial: {far_gpus} GPUs far"),
        }
    }
}

/// For each GPU that is far from a task that has it, a sentence that says why; and what to ask for instead.
pub fn far_gpus(node: &Node, job: &Job, plan: &Plan) -> Vec<String> {
    let (cores, gpus) = (&job.allocation.cores, &job.allocation.gpus);
    let mut far = BTreeSet::new();
    for task in &plan.tasks {
        far.extend(
            task.gpus.iter().filter(|&&at| Nearness::is_far(node, &task.cores, &gpus[at].gpu)),
        );
    }
    let explain = |position: usize| {
        let HeldGpu { id, gpu: Gpu { index, locality: Locality { numa, .. }, .. } } =
            &gpus[position];
        let cause = match cores.iter().filter(|&id| numa.contains(node.core(id).numa)).count() {
            0 => format!("the allocation has cores only in NUMA {}", node.numa_of(cores.iter())),
            all => format!("a task that has it got none of the allocation's {all} cores there"),
        };
        format!("GPU {index} (id {id}) is far: it is in NUMA {numa}, and {cause}")
    };
    let with_gpus = plan.tasks.iter().filter(|task| !task.gpus.is_empty());
    let is_far = with_gpus.clone().any(|task| task.nearness(node, job).verdict.is_far());
    let is_divided =
        *job.options.gpu_mode() == Mode::PerTask && *job.options.cpu_mode() == Mode::PerTask;
    // A plan that gives them all of the cores is their best.
    let has_all = || IdSet::union(with_gpus.clone().map(|task| &task.cores)) == *cores;
    let (allocation, count) = (&job.allocation, with_gpus.clone().count());
    let advice =
        (is_divided && is_far && (has_all() || is_far_at_best(node, cores, allocation, count)))
            .then(|| nearer_request(node, allocation, count, plan.tasks.len()));
    far.into_iter().map(explain).chain(advice.flatten()).collect()
}
