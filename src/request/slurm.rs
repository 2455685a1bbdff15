//! What Slurm's variables say that a job step holds on this node.

use super::binding::MapEntry;
use crate::environment::{self, DEVICE_LISTS, Variables, visible};
use crate::error::join;
use crate::ids::{Cpu, GpuIndex, IdSet};
use crate::node::Gpu;
use crate::{Node, Result, bail};

/// The step's GPUs. Slurm names none for a step that has none, and also where it does not
/// schedule GPUs, so only a job that has every core may then take them.
pub fn gpus(
    node: &Node,
    has_every_core: bool,
    get: &dyn Fn(&str) -> Option<String>,
) -> Result<Vec<Gpu>> {
    let open = visible::gpus(node, &Variables::new());
    if let Some(named) = visible::granted(node, &environment::inherited(get)) {
        return Ok(contained(open, get).unwrap_or(named));
    }
    match gpu_count(get) {
        None => Ok(if has_every_core { open } else { Vec::new() }),
        // Under --gpu-bind=none, some releases give only the count.
        Some(count) if count >= open.len() => Ok(open),
        Some(0) => Ok(Vec::new()),
        Some(count) => bail!(
            "Slurm gives this step {count} GPUs, but no variable says which; drop --gpu-bind=none"
        ),
    }
}

/// How many GPUs the step has on this node.
pub fn gpu_count(get: &dyn Fn(&str) -> Option<String>) -> Option<usize> {
    get("SLURM_GPUS_ON_NODE")?.parse().ok()
}

/// Under ConstrainDevices the lists count from 0 among the step's devices, while more may seem
/// `open` to this process. Slurm's own variable still counts over the node.
fn contained(mut open: Vec<Gpu>, get: &dyn Fn(&str) -> Option<String>) -> Option<Vec<Gpu>> {
    let on_node: IdSet<GpuIndex> = get("SLURM_STEP_GPUS")?.parse().ok()?;
    let from_zero = Some(join(0..on_node.len(), ","));
    let is_renumbered = open.len() > on_node.len()
        && on_node != IdSet::below(on_node.len())
        && DEVICE_LISTS.iter().any(|&name| get(name) == from_zero);
    open.retain(|gpu| on_node.contains(gpu.index));
    open.iter_mut().zip(0..).for_each(|(gpu, index)| gpu.runtime_index = Some(GpuIndex(index)));
    (is_renumbered && open.len() == on_node.len()).then_some(open)
}

/// The masks that Slurm has given the node's tasks, in local order, if the list is still true of
/// the task with `local_id` and the mask `own`.
pub fn masks(
    local_id: usize,
    own: &IdSet<Cpu>,
    get: &dyn Fn(&str) -> Option<String>,
) -> Option<Vec<IdSet<Cpu>>> {
    let (kind, list) = (get("SLURM_CPU_BIND_TYPE")?, get("SLURM_CPU_BIND_LIST")?);
    let entry = |text: &str| match kind.rsplit(',').next()? {
        "mask_cpu:" => IdSet::parse(&format!("0x{}", text.trim_start_matches("0x"))).ok(),
        "map_cpu:" => IdSet::parse(text).ok(),
        _ => None,
    };
    let masks: Vec<IdSet<Cpu>> = list.split(',').map(entry).collect::<Option<_>>()?;
    (masks[local_id % masks.len()] == *own).then_some(masks)
}

/// How many threads of each core the step uses, if it is told not to use all.
pub fn threads_per_core(get: &dyn Fn(&str) -> Option<String>) -> Option<usize> {
    let stated = get("SLURM_THREADS_PER_CORE")
        .and_then(|count| count.parse().ok())
        .filter(|&count| count > 0);
    stated.or((get("SLURM_HINT").as_deref() == Some("nomultithread")).then_some(1))
}
