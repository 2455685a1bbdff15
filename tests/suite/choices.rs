//! Which free cores and GPUs a scheduler gives a job, and the key that a subinstance inherits.

use serde_json::json;

use crate::job::{GpuTable, HeldGpu};
use crate::launcher::flux::Resources;
use crate::node::Node;
use crate::options::{Numbering, Options};
use crate::plan::{Nearness, Verdict};
use crate::schedule::inherited::renumber_key;
use crate::schedule::{Demand, Layout, choose};
use crate::support::{machine, node, recorded_nodes, rounds, site_file, topology};
use crate::{CoreId, GpuId, IdSet};

/// One node under a scheduler.
struct Pool {
    node: Node,
    held: Vec<HeldGpu>,
    layout: Layout,
    cores: IdSet<CoreId>,
    gpus: IdSet<GpuId>,
}

impl Pool {
    fn new(node: Node, site: &str) -> Self {
        let table = GpuTable::of_node(&node, Numbering::Topology);
        let held = table.grant(&node, &table.ids()).map_or(Vec::new(), |grant| grant.gpus);
        let options = Options::of_site(Some(site_file(site).path())).unwrap();
        let layout = Layout::of(&machine(&node), &held, &options);
        let gpus = held.iter().map(|held| held.id).collect();
        Self { cores: node.core_ids(), gpus, node, held, layout }
    }

    fn tioga(site: &str) -> Self {
        Self::new(node(&topology("tioga")), site)
    }

    fn take(&mut self, tasks: usize, cores: usize, gpus: usize) -> (IdSet<CoreId>, IdSet<GpuId>) {
        let (free_cores, free_gpus) = (self.cores.iter().collect(), self.gpus.iter().collect());
        let demand =
            Demand { tasks, cores_per_task: cores, gpus_per_task: gpus, free_cores, free_gpus };
        let choice = choose(&self.layout, &demand);
        let taken = (IdSet::from_iter(choice.cores), IdSet::from_iter(choice.gpus));
        assert!(taken.1.is_subset(&self.gpus) && taken.1.len() == tasks * gpus, "{demand:?}");
        (self.cores, self.gpus) = (self.cores.without(&taken.0), self.gpus.without(&taken.1));
        taken
    }

    /// Each job as "cores:GPU ids".
    fn run(&mut self, jobs: usize, tasks: usize, cores: usize, gpus: usize) -> String {
        let taken = (0..jobs).map(|_| self.take(tasks, cores, gpus));
        crate::join(taken.map(|(cores, gpus)| format!("{cores}:{gpus}")), " ")
    }

    fn is_near(&self, cores: &IdSet<CoreId>, gpus: &IdSet<GpuId>) -> bool {
        let own = self.held.iter().filter(|held| gpus.contains(held.id)).map(|held| &held.gpu);
        let verdict = Nearness::of(&self.node, cores, &Vec::from_iter(own)).verdict;
        matches!(verdict, Verdict::Near | Verdict::Unknown)
    }
}

#[test]
fn case_47_gpu_jobs_get_the_cores_of_their_gpus_cache() {
    assert_eq!(Pool::tioga("").run(8, 1, 1, 1), "0:0 8:1 16:2 24:3 32:4 40:5 48:6 56:7");
    assert_eq!(Pool::tioga("").run(3, 1, 7, 1), "0-6:0 8-14:1 16-22:2");
    assert_eq!(Pool::tioga("").run(2, 1, 12, 1), "0-11:0 16-27:2");
    assert_eq!(
        Pool::tioga("").run(2, 2, 4, 2),
        "0-1,8-9,16-17,24-25:0-3 32-33,40-41,48-49,56-57:4-7"
    );
    assert_eq!(
        Pool::tioga("").run(1, 1, 40, 1),
        "0-19,24-27,32-35,40-43,48-51,56-59:0",
        "it spares the other GPUs half"
    );
    for (jobs, width) in [(16, 1), (4, 4), (2, 8), (1, 16), (1, 32)] {
        let mut pool = Pool::tioga("");
        pool.run(jobs, 1, width, 0);
        for _ in 0..8 {
            let (cores, gpus) = pool.take(1, 4, 1);
            assert!(cores.len() == 4 && pool.is_near(&cores, &gpus), "{width}: {cores}:{gpus}");
        }
    }
}

#[test]
fn cpu_jobs_take_spare_cores_first_and_leave_each_free_gpu_some() {
    let mut pool = Pool::tioga("");
    assert_eq!(pool.run(1, 2, 1, 1), "0,8:0-1");
    assert_eq!(pool.run(2, 1, 7, 0), "1-7: 9-15:");
    assert_eq!(pool.run(3, 1, 4, 0), "16-19: 32-35: 48-51:");
    pool.run(30, 1, 1, 0);
    assert_eq!(pool.run(6, 1, 1, 1), "23:2 31:3 39:4 47:5 55:6 63:7");
    let mut plain = Pool::tioga("");
    plain.gpus = IdSet::default();
    assert_eq!(plain.run(3, 1, 10, 0), "0-9: 16-25: 32-41:", "each within one domain");
}

#[test]
fn reserved_cores_go_last_but_stay_with_their_cache() {
    let site = "reserve = 'first-per-l3'";
    assert_eq!(Pool::tioga(site).run(2, 1, 7, 1), "1-7:0 9-15:1");
    assert_eq!(Pool::tioga(site).run(2, 1, 8, 1), "0-7:0 8-15:1");
    let mut pool = Pool::tioga(site);
    pool.run(56, 1, 1, 0);
    assert_eq!(pool.cores.to_string(), "0,8,16,24,32,40,48,56");
}

#[test]
fn only_a_gpu_job_without_near_cores_gets_slots() {
    let mut pool = Pool::tioga("gpu-slots = 2");
    assert_eq!(pool.run(1, 1, 1, 1), "0:0");
    pool.run(63, 1, 1, 0);
    assert_eq!(pool.run(1, 1, 1, 0), ":");
    assert_eq!(pool.run(1, 2, 2, 1), "10002-10005:1-2");
    assert_eq!(pool.run(1, 1, 3, 1), ":3", "too wide for its slots");
}

#[test]
fn a_gpu_that_jobs_cannot_use_goes_last() {
    let mut pool = Pool::tioga("");
    pool.layout = Layout::of(&machine(&pool.node), &pool.held[6..], &Options::default());
    assert_eq!(pool.run(3, 1, 1, 1), "48:6 56:7 0:0");
}

#[test]
fn on_every_recorded_node_a_job_gets_its_amounts_and_is_near_if_it_can_be() {
    let mut near = 0;
    for (name, node) in recorded_nodes().into_iter().filter(|(_, node)| !node.cores.is_empty()) {
        for seed in rounds(20) {
            let (mut pool, mut random) =
                (Pool::new(node.clone(), ""), fastrand::Rng::with_seed(seed));
            while !pool.cores.is_empty() {
                let width = random.usize(1..=pool.cores.len().min(12));
                let gpus = usize::from(!pool.gpus.is_empty() && random.bool());
                let could_be = pool.gpus.iter().any(|gpu| {
                    let own = IdSet::from_iter([gpu]);
                    let is_near = |core: &CoreId| pool.is_near(&IdSet::from_iter([*core]), &own);
                    pool.cores.iter().filter(is_near).count() >= width
                });
                let free = pool.cores.clone();
                let (cores, own) = pool.take(1, width, gpus);
                assert!(cores.len() == width && cores.is_subset(&free), "{name}, seed {seed}");
                if gpus == 1 && could_be {
                    assert!(pool.is_near(&cores, &own), "{name}, seed {seed}: {cores}:{own}");
                    near += 1;
                }
            }
        }
    }
    assert!(near > 200, "{near}");
}

#[test]
fn case_48_an_inherited_key_gets_the_subinstances_ids() {
    let resources = |entries: &[(&str, &str, &str)]| {
        let entry = |(rank, core, gpu): &(_, _, _)| json!({ "rank": rank, "children": { "core": core, "gpu": gpu } });
        let entries = Vec::from_iter(entries.iter().map(entry));
        Resources::parse(&json!({ "version": 1, "execution": { "R_lite": entries } }).to_string())
            .unwrap()
    };
    let leaf = |cores, gpus| json!({ "cores": cores, "gpus": gpus, "memory": 64 });
    let whole = json!({ "apu": [leaf("0-15", "0-1"), leaf("16-31", "2-3"), leaf("32-47", "4-5")] });
    let key = json!({ "writer": "TreePool", "children": [{ "ranks": "3,7", "topo": whole }] });
    let outer = resources(&[("3", "16-47", "2-5"), ("7", "14-17", "4")]);
    let inner = resources(&[("0", "0-31", "2-5"), ("1", "0-3", "0")]);
    let mut children = renumber_key(&key, &outer, &inner).unwrap().unwrap()["children"].take();
    children.as_array_mut().unwrap().sort_by_key(|child| child["ranks"].to_string());
    assert_eq!(
        children,
        json!([
            { "ranks": "0", "topo": { "apu": [leaf("0-15", "2-3"), leaf("16-31", "4-5")] } },
            { "ranks": "1", "topo": { "apu": [leaf("0-1", ""), leaf("2-3", ""), leaf("", "0")] } },
        ])
    );
    for other in [("3", "40-55", "2"), ("4", "0-15", "2")] {
        let inner = resources(&[("0", "0-15", "2")]);
        assert_eq!(renumber_key(&key, &resources(&[other]), &inner).unwrap(), None);
    }
}
