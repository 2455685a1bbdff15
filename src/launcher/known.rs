//! The launchers whose tasks can find their place on a node, and the variables that tell it.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Torchrun,
    DeepSpeed,
    OpenMpi,
    Hydra,
    Mvapich,
    Pals,
    Parsl,
    Flux,
    Slurm,
}

pub struct Launcher {
    pub family: Family,
    /// Holds a task's number on its node.
    pub rank: &'static str,
    /// Holds the number of tasks on the node, or under Flux and Slurm what leads to it.
    pub size: &'static str,
    /// Holds a task's number in the whole job.
    pub job_rank: &'static str,
    /// Tell one of its launches from another that it runs inside, and from a script's copy.
    pub launch: &'static [&'static str],
    /// What to change so that it leaves CPUs unbound.
    pub cpu_remedy: &'static str,
    /// What to change so that it shows each task all of the job's GPUs.
    pub gpu_remedy: &'static str,
}

macro_rules! launchers {
    ($($family:ident $rank:literal $size:literal $job_rank:literal $launch:tt $cpus:expr, $gpus:expr;)*) => {
        /// A launcher usually runs inside a later one.
        pub static LAUNCHERS: &[Launcher] = &[$(Launcher {
            family: Family::$family,
            rank: $rank, size: $size, job_rank: $job_rank,
            launch: &$launch, cpu_remedy: $cpus, gpu_remedy: $gpus,
        },)*];
    };
}

const ONE_LIST: &str = "give all tasks one list of GPUs";

launchers! {
    Torchrun "LOCAL_RANK" "LOCAL_WORLD_SIZE" "RANK" ["TORCHELASTIC_RUN_ID"]
        "drop torchrun's --numa-binding", "give all tasks one list, without --virtual-local-rank";
    DeepSpeed "LOCAL_RANK" "LOCAL_SIZE" "RANK" ["CROSS_RANK"]
        "drop deepspeed's --bind_cores_to_rank", ONE_LIST;
    OpenMpi "OMPI_COMM_WORLD_LOCAL_RANK" "OMPI_COMM_WORLD_LOCAL_SIZE" "OMPI_COMM_WORLD_RANK"
        ["PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid"] "give mpirun --bind-to none", ONE_LIST;
    Hydra "MPI_LOCALRANKID" "MPI_LOCALNRANKS" "PMI_RANK" ["PMI_FD"]
        "give mpiexec -bind-to none, or for Intel MPI set I_MPI_PIN=0",
        "give all tasks one list of GPUs, without mpiexec's -gpus-per-proc";
    Mvapich "MV2_COMM_WORLD_LOCAL_RANK" "MV2_COMM_WORLD_LOCAL_SIZE" "MV2_COMM_WORLD_RANK" ["MPIRUN_ID"]
        "start the tasks unbound", ONE_LIST;
    Mvapich "MVP_COMM_WORLD_LOCAL_RANK" "MVP_COMM_WORLD_LOCAL_SIZE" "MVP_COMM_WORLD_RANK" ["MPIRUN_ID"]
        "start the tasks unbound", ONE_LIST;
    Pals "PALS_LOCAL_RANKID" "PALS_LOCAL_SIZE" "PALS_RANKID" ["PALS_APID"]
        "give mpiexec --cpu-bind none", "give all tasks one list, without mpiexec's --gpu-bind";
    Parsl "PARSL_WORKER_RANK" "PARSL_WORKER_COUNT" "PARSL_WORKER_RANK" ["PARSL_WORKER_POOL_ID"]
        "leave Parsl's cpu_affinity at none", "drop Parsl's available_accelerators, or call job_affinity.bind_to_gpu()";
    Flux "FLUX_TASK_LOCAL_ID" "FLUX_JOB_SIZE" "FLUX_TASK_RANK" ["FLUX_JOB_ID", "FLUX_URI"]
        "give flux -o cpu-affinity=on", "give flux -o gpu-affinity=on";
    Slurm "SLURM_LOCALID" "SLURM_STEP_TASKS_PER_NODE" "SLURM_PROCID" ["SLURM_JOB_ID", "SLURM_STEP_ID"]
        "give srun --cpu-bind=none",
        "ask Slurm for --gpus-per-node in place of --gpus-per-task and --gpu-bind";
}

/// Signs of a launcher that does not tell its tasks' places in any of those ways.
pub const OTHER_RANKS: [&str; 6] =
    ["HOROVOD_RANK", "JSM_NAMESPACE_RANK", "PALS_RANKID", "ALPS_APP_PE", "PMIX_RANK", "PMI_RANK"];
