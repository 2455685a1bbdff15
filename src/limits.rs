//! Sizes beyond which input is refused at once. All lie far above real use.

/// CPUs, and so cores, on a node.
pub const CPUS: u32 = 16_384;
/// NUMA domains on a node.
pub const NUMA_DOMAINS: u32 = 1_024;
/// GPUs on a node.
pub const GPUS: u32 = 1_024;
/// Tasks on a node.
pub const TASKS: usize = 65_536;
/// Cores that a node's tasks see, summed over the tasks.
pub const SEEN_CORES: usize = 1 << 25;
/// GPUs, likewise.
pub const SEEN_GPUS: usize = 1 << 21;
/// Nodes in a fleet, a hostlist or a resource set.
pub const NODES: usize = 1 << 20;
/// The highest rank of a broker or a task, plus one.
pub const RANKS: u32 = 1 << 26;
/// Bytes in one input file or XML text.
pub const FILE_BYTES: usize = 64 << 20;
/// Nesting of XML elements. hwloc recurses once for each level.
pub const XML_DEPTH: usize = 128;
