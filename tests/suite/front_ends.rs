//! One table of jobs, which every front end must place alike.

use crate::exec::on_tioga;
use crate::support::instance::{Job, Run, Setup};
use crate::support::slurm::Cluster;
use crate::support::{model_file, node, planned};

/// Cores and vendor's indexes from 0, which is what Slurm hands out, then tasks and options.
const JOBS: [(usize, usize, usize, &str); 12] = [
    (64, 8, 4, "per-task"),
    (64, 8, 8, "per-task,reserve=first-per-l3,threads=first,order=gpu"),
    (64, 8, 16, "per-task,visible=all,omp=on"),
    (63, 8, 3, "per-task,gpu-env=rocr,hip"),
    (40, 5, 5, "per-task,cores=near,gpu-ids=index"),
    (64, 8, 8, "per-task,order=spread,nic=on,threads=last"),
    (24, 6, 12, "per-task,omp=on,threads=1"),
    (16, 1, 2, "per-task,mem=bind"),
    (6, 0, 3, "per-task"),
    (64, 8, 2, "cpu-affinity=per-task,gpu-affinity=map:0;4,5"),
    (64, 8, 2, "cpu-affinity=map:49;1,gpu-affinity=per-task"),
    (32, 2, 2, "cpu-affinity=on,gpu-affinity=per-task,reserve=first-per-numa"),
];

fn summary(run: &Run) -> Vec<String> {
    assert!(!run.has_failed, "{}", run.log);
    let task = |task: &crate::support::instance::Task| {
        let tuning = task
            .env
            .iter()
            .filter(|(name, _)| name.starts_with("OMP_") || name.starts_with("FI_CXI"));
        let tuning = String::from_iter(tuning.map(|(name, value)| format!(" {name}={value}")));
        format!("{} {} {}{tuning}", task.mask(), task.memory, task.variables())
    };
    run.tasks.iter().map(task).collect()
}

#[test]
fn flux_slurm_exec_and_the_c_api_give_the_same_placement() {
    let (file, slurm) =
        (model_file("tioga"), Cluster { binds: true, ..Cluster::default() }.start());
    let tioga = node(&file);
    let first = |count: usize| if count == 0 { String::new() } else { format!("0-{}", count - 1) };
    let ids = |gpus: usize| {
        Vec::from_iter(
            (0..8).filter(|&id| (tioga.gpus[id].index.0 as usize) < gpus).map(|id| id.to_string()),
        )
        .join(",")
    };
    let mut wanted = Vec::new();
    for (cores, gpus, tasks, options) in JOBS {
        let each = |command: String| {
            summary(&on_tioga(
                &format!("for RANK in $(seq 0 {}); do {command}; done", tasks - 1),
                "",
            ))
        };
        let (core_list, gpu_list, example) =
            (first(cores), first(gpus), crate::c_api::example().display());
        let by_c =
            each(format!("{example} - {core_list} '{gpu_list}' {tasks} '{options}' $RANK $PROBE"));
        let masks = crate::support::masks(&planned(&tioga, &core_list, &ids(gpus), tasks, options));
        assert!(by_c.iter().map(|task| task.split(' ').next().unwrap()).eq(&masks), "C: {options}");

        let named = Vec::from_iter((0..gpus).map(|gpu| gpu.to_string())).join(",");
        let held = format!("ROCR_VISIBLE_DEVICES={named} taskset -c {core_list},64-{}", 63 + cores);
        assert_eq!(
            each(format!(
                "{held} $EXEC --local-rank $RANK --local-size {tasks} -o '{options}' $PROBE"
            )),
            by_c,
            "exec: {options}"
        );
        if let Some(slurm) = &slurm {
            let job = format!("salloc -Q -n1 -c{} --gres=gpu:{gpus}", 2 * cores);
            let run = slurm.script(&format!(
                "{job} srun -n{tasks} --overcommit --affinity='{options}' $PROBE"
            ));
            assert_eq!(summary(&run), by_c, "Slurm: {options}");
        }
        wanted
            .push((Job::new(&core_list, &ids(gpus), tasks, &format!("affinity={options}")), by_c));
    }
    Setup::on(&file).each(|instance| {
        wanted.iter().for_each(|(job, wanted)| {
            assert_eq!(&summary(&instance.run(job)), wanted, "Flux: {:?}", job.options)
        });
    });
}
