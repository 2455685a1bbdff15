//! The examples that end each command's help.

pub const MAIN: &str = "Examples:
  affinity-check
  affinity-check plan --topology tioga -n 4
  affinity-check help plan";

pub const CHECK: &str = "Examples:
  affinity-check check
  affinity-check check tioga --format json
  affinity-check check --flux
  affinity-check check --runtime
  affinity-check check recordings/ --expect good-node.xml";

pub const PLAN: &str = "Examples:
  affinity-check plan --topology tioga -n 4
  affinity-check plan --topology frontier -N2 -n16 -c7 -g1
  affinity-check plan --topology tioga -n 9 -o no-gpu=0
  affinity-check plan --topology tioga -n 8 -o affinity=per-task,threads=first,omp=on
  affinity-check plan --topology tioga --cores 0-15 --gpus 0-1 -n 2 --format svg";

pub const SHOW: &str = "Examples:
  affinity-check show
  affinity-check show --topology tuolumne --format svg";

pub const EXEC: &str = "Examples:
  mpirun --bind-to none -n 8 affinity-check exec -o threads=first -- ./app
  affinity-check exec --local-rank 0 --local-size 4 -- ./worker";

pub const VERIFY: &str = "Examples:
  flux run -N1 -n8 -c8 -g1 -o affinity=per-task affinity-check verify
  srun -n8 -c16 --gpus-per-node=8 --affinity=per-task affinity-check verify --format json";

pub const JOB: &str = "Examples:
  affinity-check job $(flux job last)
  affinity-check job 4217.0 --interval 5 --format json
  affinity-check job --pid $(pgrep -o torchrun)";

pub const RESOURCES: &str = "Examples:
  affinity-check resources tioga --ranks 0-31
  affinity-check resources tioga --scheduler jgf --level numa
  affinity-check resources tioga --scheduler slurm";

pub const REPORT: &str = "Examples:
  flux run -o affinity.record=records ./app; affinity-check report records
  affinity-check report records --details
  affinity-check report records --format csv";
