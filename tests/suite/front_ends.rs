//! One table of jobs, which every front end must place alike, at any depth under Flux.

use std::path::PathBuf;

use serde_json::Value;

use crate::exec::on_node;
use crate::ids::{CoreId, GpuId, IdSet};
use crate::node::{Node, Vendor};
use crate::support::flux::RealFlux;
use crate::support::host::TestHost;
use crate::support::instance::{Instance, Job, Run, Setup, Task};
use crate::support::model::Model;
use crate::support::slurm::Cluster;
use crate::support::{affinity_check, ids, node, runtimes, scratch, succeed};

/// Core ids, GPU ids, tasks, options, and each task's cores and visible GPUs where they are whole.
type Row = (&'static str, &'static str, usize, &'static str, Option<&'static str>);

#[rustfmt::skip]
const ON_TIOGA: [Row; 17] = [
    ("0-63", "0-7", 4, "per-task", Some("0-15:4,5 16-31:2,3 32-47:6,7 48-63:0,1")),
    ("0-63", "0-7", 8, "per-task,reserve=first-per-l3,threads=first,order=gpu", None),
    ("0-63", "0-7", 16, "per-task,visible=all,omp=on", None),
    ("0-63", "0-7", 8, "per-task,order=spread,nic=on,threads=last", None),
    ("0-63", "0-7", 2, "cpu-affinity=per-task,gpu-affinity=map:0;4,5", Some("32-63:0 0-31:4,5")),
    ("0-63", "0-7", 2, "cpu-affinity=map:49;1,gpu-affinity=per-task", None),
    ("0-55", "0-7", 8, "per-task", None),
    ("0-62", "0-7", 9, "no-gpu=2,visible=all", None),
    ("0-15", "0-1", 4, "per-task,no-gpu=last-per-node,no-gpu-cores=4,helper-cores=1,omp=on", None),
    ("0-23", "0,2", 3, "cpu-affinity=per-task,gpu-affinity=map:2;none;4", Some("16-23:2 8-15: 0-7:4")),
    ("0-62", "0-7", 3, "per-task,gpu-env=rocr,hip", None),
    ("0-39", "0,2-3,6-7", 5, "per-task,cores=near,gpu-ids=index", None),
    ("0-23", "0-3,6-7", 12, "per-task,omp=on,threads=1", None),
    ("0-15", "6", 2, "per-task,mem=bind", Some("0-7:0 8-15:0")),
    ("0-5", "", 3, "per-task", Some("0-1: 2-3: 4-5:")),
    ("0-31", "6-7", 2, "cpu-affinity=on,gpu-affinity=per-task,reserve=first-per-numa", None),
    ("20-23,40-55", "3,5-6", 3, "per-task,reserve=first-per-l3,nic=on", None),
];

/// In each domain, the order of the indexes is not that of the PCI addresses.
#[rustfmt::skip]
const ON_EQUALLY_NEAR: [Row; 4] = [
    ("0-15", "0-7", 8, "per-task", Some("0-1:2 2-3:3 4-5:1 6-7:0 8-9:6 10-11:7 12-13:5 14-15:4")),
    ("0-15", "0-7", 3, "per-task,visible=all", None),
    ("0-7", "0-3", 2, "per-task", Some("0-3:2,3 4-7:0,1")),
    ("6-11", "1-2,5", 3, "per-task", None),
];

#[rustfmt::skip]
const WITHOUT_BACK_END: [Row; 4] = [
    ("0-31", "0-3", 4, "per-task", Some("0-7:3 8-15:2 16-23:1 24-31:0")),
    ("0-31", "0-3", 2, "per-task,visible=all", Some("0-15:2,0,3,1 16-31:2,0,3,1")),
    ("16-31", "0-1", 2, "per-task", Some("16-23:1 24-31:0")),
    ("0-3", "", 2, "per-task", Some("0-1: 2-3:")),
];

#[rustfmt::skip]
const WITH_TWO_VENDORS: [Row; 4] = [
    ("0-15", "0-3", 4, "per-task", Some("0-3:1 4-7:0 8-11:0 12-15:1")),
    ("0-15", "0-3", 1, "per-task", Some("0-15:0,1,0,1")),
    ("8-15", "2-3", 2, "per-task", Some("8-11:0 12-15:1")),
    ("0-3", "", 1, "per-task", Some("0-3:")),
];

#[test]
fn on_tioga() {
    agree(&Model::named("tioga").xml(), &ON_TIOGA);
}

#[test]
fn on_a_node_with_equally_near_gpus() {
    let mut model = Model::shaped([2, 1, 1, 8, 2]);
    for (position, index) in [2, 3, 1, 0, 6, 7, 5, 4].into_iter().enumerate() {
        model = model.with_gpu("amd", position, &format!("numa {}", position / 4));
        model.gpus[position].index = index;
    }
    agree(&model.xml(), &ON_EQUALLY_NEAR);
}

#[test]
fn on_a_node_whose_hwloc_has_no_gpu_back_end() {
    let xml = Model::named("polaris").xml().replace("name=\"Backend\"", "name=\"Absent\"");
    assert_eq!(Node::from_xml(&xml).unwrap().uncounted_gpus.len(), 4);
    agree(&xml, &WITHOUT_BACK_END);
}

#[test]
fn on_a_node_with_two_vendors() {
    let mut model = Model::shaped([1, 4, 1, 4, 2]);
    let gpus = [("amd", 1), ("nvidia", 0), ("amd", 0), ("nvidia", 1)];
    for (numa, (vendor, index)) in gpus.into_iter().enumerate() {
        model = model.with_gpu(vendor, numa, &format!("numa {numa}"));
        model.gpus[numa].index = index;
    }
    agree(&model.xml(), &WITH_TWO_VENDORS);
}

/// One row on one node, and what the first front end made of it.
struct Scenario<'a> {
    row: &'a Row,
    file: PathBuf,
    node: Node,
    wanted: Run,
}

fn agree(xml: &str, rows: &[Row]) {
    let folder = scratch();
    let file = folder.path().join("node.xml");
    std::fs::write(&file, xml).unwrap();
    let scenarios = Vec::from_iter(rows.iter().map(|row| Scenario::new(row, file.clone())));
    for scenario in &scenarios {
        scenario.through_the_c_api();
        scenario.through_plan();
    }
    if let Some(slurm) =
        (Cluster { binds: true, topology: Some(&file), ..Cluster::default() }).start()
    {
        scenarios.iter().for_each(|scenario| scenario.through_slurm(|script| slurm.script(script)));
    }

    let (setup, node) = (Setup::on(&file), node(&file));
    let all_gpus = IdSet::<GpuId>::below(node.numbered_gpus().len()).to_string();
    let whole = Job::new(&node.core_ids().to_string(), &all_gpus, 1, "");
    let host = TestHost::start(&setup);
    let inside_whole = host.nest(&whole);
    for scenario in &scenarios {
        scenario.through_the_plugin("the test host", &host, scenario.row.0);
        scenario.through_the_plugin("a whole node of it", &*inside_whole, scenario.row.0);
        scenario.through_the_plugin(
            "part of a node of it",
            &*host.nest(&scenario.batch()),
            &scenario.inner_cores(),
        );
    }
    let Some(flux) = RealFlux::start(&setup) else { return };
    let inside_whole = flux.allocate(&whole);
    for scenario in &scenarios {
        scenario.through_flux("Flux", &flux, scenario.row.0);
        scenario.through_flux("a whole node of Flux", &inside_whole, scenario.row.0);
        if (scenario.row.0, scenario.row.1) != (whole.cores.as_str(), whole.gpus.as_str()) {
            scenario.through_flux(
                "part of a node of Flux",
                &flux.allocate(&scenario.batch()),
                &scenario.inner_cores(),
            );
        }
    }
}

fn summary(task: &Task) -> String {
    let is_tuning = |name: &str| name.starts_with("OMP_") || name.starts_with("FI_CXI");
    let tuning = task.env.iter().filter(|(name, _)| is_tuning(name));
    let tuning = String::from_iter(tuning.map(|(name, value)| format!(" {name}={value}")));
    format!("{} {} {}{tuning}", task.mask(), task.memory, task.variables())
}

impl<'a> Scenario<'a> {
    /// `exec` goes first, and is held to the row's own answer.
    fn new(row: &'a Row, file: PathBuf) -> Self {
        let mut scenario = Self { row, node: node(&file), file, wanted: Run::default() };
        let (_, _, tasks, options, placement) = *row;
        scenario.wanted = scenario
            .each_task(&format!("$EXEC --local-rank $RANK --local-size {tasks} -o '{options}'"));
        assert_eq!(scenario.wanted.masks().len(), tasks, "{row:?}");
        if let Some(placement) = placement {
            assert_eq!(scenario.wanted.placement(&scenario.file), placement, "{row:?}");
        }
        scenario
    }

    #[track_caller]
    fn check(&self, front_end: &str, run: &Run) {
        assert!(!run.has_failed, "{front_end}: {:?}: {}", self.row, run.log);
        let [got, wanted] =
            [run, &self.wanted].map(|run| Vec::from_iter(run.tasks.iter().map(summary)));
        assert_eq!(got, wanted, "{front_end}: {:?}", self.row);
    }

    fn indexes(&self, vendor: Vendor) -> Vec<String> {
        let held = Vec::from_iter(
            ids::<IdSet<GpuId>>(self.row.1)
                .iter()
                .map(|id| &self.node.numbered_gpus()[id.0 as usize]),
        );
        held.iter().filter(|gpu| gpu.vendor == vendor).map(|gpu| gpu.index.to_string()).collect()
    }

    /// Runs a binder for each task, in a process that has the job's mask and lists.
    fn each_task(&self, binder: &str) -> Run {
        let mut lists = String::new();
        for (vendor, name) in
            [(Vendor::Amd, "ROCR_VISIBLE_DEVICES"), (Vendor::Nvidia, "CUDA_VISIBLE_DEVICES")]
        {
            if self.node.all_gpus().any(|gpu| gpu.vendor == vendor) {
                lists += &format!("{name}={} ", self.indexes(vendor).join(","));
            }
        }
        // HIP would read CUDA's list as its own.
        if lists.matches('=').count() == 2 {
            let count = self.indexes(Vendor::Amd).len();
            lists += &format!("HIP_VISIBLE_DEVICES={} ", ["", "0", "0,1"][count]);
        }
        let (mask, last) =
            (self.node.cpus_of(ids::<IdSet<CoreId>>(self.row.0).iter()), self.row.2 - 1);
        on_node(
            &self.file,
            &format!(
                "for RANK in $(seq 0 {last}); do {lists} taskset -c {mask} {binder} $PROBE; done"
            ),
            "",
        )
    }

    fn through_the_c_api(&self) {
        let (example, (cores, _, tasks, options, _)) =
            (crate::c_api::example().display(), *self.row);
        self.check("C", &self.each_task(&format!("{example} - - - {tasks} '{options}' $RANK")));
        if self.node.all_gpus().all(|gpu| gpu.vendor == self.node.numbered_gpus()[0].vendor) {
            let gpus =
                [Vendor::Amd, Vendor::Nvidia].map(|vendor| self.indexes(vendor)).concat().join(",");
            let call = format!(
                "{example} {} {cores} '{gpus}' {tasks} '{options}' $RANK",
                self.file.display()
            );
            self.check("C, from XML", &self.each_task(&call));
        }
    }

    fn through_plan(&self) {
        let (cores, gpus, tasks, options, _) = *self.row;
        let mut command = affinity_check();
        command.args(["plan", "--format=json", "--cores", cores, "--gpus", gpus, "-o", options]);
        self.check_plan(
            "plan",
            &succeed(command.arg(format!("-n{tasks}")).arg("--topology").arg(&self.file)),
        );
    }

    #[track_caller]
    fn check_plan(&self, front_end: &str, json: &str) {
        let report: Value =
            serde_json::from_str(json).unwrap_or_else(|_| panic!("{front_end}: {json}"));
        let task = |task: &Value| Task {
            cpus: ids::<IdSet<_>>(task["cpus"].as_str().unwrap()).iter().collect(),
            memory: match task["memory"]["policy"].as_str() {
                Some(policy) => format!("{policy}:{}", task["memory"]["numa"].as_str().unwrap()),
                None => "default".into(),
            },
            env: serde_json::from_value(task["env"].clone()).unwrap(),
        };
        self.check(
            front_end,
            &Run {
                tasks: report["tasks"].as_array().unwrap().iter().map(task).collect(),
                ..Run::default()
            },
        );
    }

    /// `verify` reports each task's mask, and the GPUs that the runtimes would show it.
    #[track_caller]
    fn check_verify(&self, front_end: &str, run: &Run) {
        let line = run.log.lines().find(|line| line.starts_with('{'));
        let report: Value =
            serde_json::from_str(line.unwrap_or_else(|| panic!("{front_end}: {}", run.log)))
                .unwrap();
        let seen = report["tasks"]
            .as_array()
            .unwrap()
            .iter()
            .map(|task| (task["cpus"].clone(), task["gpus"].clone()));
        let wanted = self.wanted.tasks.iter().map(|task| {
            (
                Value::from(task.mask().to_string()),
                Value::from(runtimes::seen(&self.node, &task.env)),
            )
        });
        assert_eq!(
            Vec::from_iter(seen),
            Vec::from_iter(wanted),
            "verify under {front_end}: {:?}",
            self.row
        );
    }

    /// Slurm hands out cores and indexes from 0, and its lists do not tell two vendors apart.
    fn through_slurm(&self, script: impl Fn(&str) -> Run) {
        let (cores, (_, _, tasks, options, _)) = (ids::<IdSet<CoreId>>(self.row.0), *self.row);
        let [amd, nvidia] = [Vendor::Amd, Vendor::Nvidia].map(|vendor| self.indexes(vendor));
        let (indexes, count) = (
            ids::<IdSet<GpuId>>(&[&amd[..], &nvidia].concat().join(",")),
            amd.len() + nvidia.len(),
        );
        let is_from_zero = indexes == IdSet::below(count) || count == self.node.all_gpus().count();
        if cores != IdSet::below(cores.len()) || !is_from_zero {
            return;
        }
        let step = format!(
            "salloc -Q -n1 -c{} --gres=gpu:{count} srun -n{tasks} --overcommit",
            2 * cores.len()
        );
        self.check("SPANK", &script(&format!("{step} --affinity='{options}' $PROBE")));
        self.check(
            "exec under Slurm",
            &script(&format!("{step} --cpu-bind=none $CHECK exec -o '{options}' $PROBE")),
        );
        self.check_verify(
            "Slurm",
            &script(&format!("{step} --affinity='{options}' $CHECK verify --format json")),
        );
    }

    /// A job that holds exactly the row's cores and GPUs, for a subinstance.
    fn batch(&self) -> Job {
        Job::new(self.row.0, self.row.1, 1, "")
    }

    /// That subinstance numbers them from 0.
    fn inner_cores(&self) -> String {
        IdSet::<CoreId>::below(ids::<IdSet<CoreId>>(self.row.0).len()).to_string()
    }

    fn job(&self, cores: &str) -> Job {
        Job::new(cores, self.row.1, self.row.2, &format!("affinity={}", self.row.3))
            .inheriting_nothing()
    }

    fn through_the_plugin(&self, place: &str, instance: &dyn Instance, cores: &str) {
        self.check(&format!("the plugin in {place}"), &instance.run(&self.job(cores)));
    }

    fn through_flux(&self, place: &str, flux: &RealFlux, cores: &str) {
        let (_, gpus, tasks, options, _) = *self.row;
        self.through_the_plugin(place, flux, cores);
        let verify = Job { inherits_nothing: false, ..self.job(cores) };
        self.check_verify(place, &flux.run_script(&verify, "$CHECK verify --format json"));
        let unbound =
            Job::new(cores, gpus, tasks, "gpu-affinity=off").env("CUDA_VISIBLE_DEVICES", "-1");
        let exec = format!(
            "unset CUDA_VISIBLE_DEVICES CUDA_DEVICE_ORDER ROCR_VISIBLE_DEVICES HIP_VISIBLE_DEVICES; $CHECK exec -o '{options}' $PROBE"
        );
        self.check(&format!("exec in {place}"), &flux.run_script(&unbound, &exec));
        let plan = format!(
            "$CHECK plan --format json --cores {cores} --gpus '{gpus}' -n{tasks} -o '{options}'"
        );
        self.check_plan(&format!("plan in {place}"), &flux.script(&plan).log);
    }
}
