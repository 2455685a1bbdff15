//! Teams: tasks whose GPUs are in the same bays, and which can therefore swap cores freely.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use super::layout::{BayId, CellId, Layout, RegionId, Table};
use super::neighbours::{separation, tighten};
use super::score::{Demerits, Fit, Proximity};
use crate::ids::id_type;
use crate::{IdSet, NumaId};

id_type!(KindId, "kind", u32::MAX);

#[derive(Clone, Copy)]
pub struct Team {
    pub kind: KindId,
    pub tasks: usize,
}

pub struct Kind {
    pub bundle: Vec<BayId>,
    pub proximity: Table<RegionId, Proximity>,
    /// The domains of the near cores.
    pub domains: IdSet<NumaId>,
    /// All the cores that are near, and all that are close.
    pub available: Fit,
    /// The first kind with these `domains`, which stands for all its rivals.
    pub first_rival: KindId,
    pub spread: usize,
}

/// Says how well the cores can serve a choice of teams.
pub trait Judge {
    /// A quick upper bound on `fit`.
    fn bound(&self, catalog: &Catalog, teams: &[Team]) -> Fit;
    /// An upper bound on every choice for so many `tasks`. `by_bay` has a team for each bay, of all the
    /// tasks that could have a GPU there.
    fn ceiling(&self, _: &Catalog, _by_bay: &[Team], _tasks: usize) -> Fit {
        Fit { near: usize::MAX, worst: usize::MAX, close: usize::MAX }
    }
    /// An upper bound on the fit of all `tasks`, by how many of them see the regions no better than
    /// `narrow` has them. None sees them better than `wide` has them.
    fn confined(
        &self,
        layout: &Layout,
        narrow: &[Proximity],
        wide: &[Proximity],
        tasks: usize,
    ) -> impl Fn(usize) -> Fit + use<Self>;
    /// The best that any assignment reaches, which is at most `bound`. If that is less than `rival`, any fit that is less too.
    fn fit(&self, catalog: &Catalog, teams: &[Team], bound: Fit, rival: Fit) -> Fit;
    /// For fewer tasks than GPUs: a team for each that no choice beats, if that takes no search.
    fn best_choice(&self, _: &mut Catalog, _gpus_by_bay: &[usize]) -> Option<Vec<Team>> {
        None
    }
    /// Finishes the placement, which takes longest.
    fn outcome(&self, catalog: &Catalog, teams: &[Team]) -> Outcome;
    /// The work that any of these takes for each team.
    fn work_per_team(&self) -> usize;
}

pub struct Outcome {
    pub demerits: Demerits,
    /// Beyond that of `fit`.
    pub work: usize,
    /// Whether it is so good that other choices are not worth finishing.
    pub is_ideal: bool,
}

/// The layout, and the kinds met so far.
pub struct Catalog<'a> {
    pub layout: Layout<'a>,
    pub kinds: Table<KindId, Kind>,
    by_bundle: BTreeMap<Vec<BayId>, KindId>,
    by_domains: BTreeMap<IdSet<NumaId>, KindId>,
    /// From each bay to every bay, worked out when first needed.
    separations: Table<BayId, OnceCell<Table<BayId, usize>>>,
}

impl<'a> Catalog<'a> {
    pub fn new(layout: Layout<'a>) -> Self {
        let separations = Table::new(layout.bays.ids().map(|_| OnceCell::new()));
        let (by_bundle, by_domains) = Default::default();
        Self { layout, kinds: Table::new([]), by_bundle, by_domains, separations }
    }

    pub fn kind(&mut self, bundle: &[BayId]) -> KindId {
        if let Some(&kind) = self.by_bundle.get(bundle) {
            return kind;
        }
        let Layout { node, bays, regions, .. } = &self.layout;
        let (mut numa, mut own_bays) = (IdSet::default(), IdSet::default());
        for &bay in bundle {
            numa.add(&bays[bay].locality.numa);
            own_bays.insert(bay);
        }
        let proximity = Table::new(regions.iter().map(|region| Proximity {
            is_near: numa.contains(region.numa),
            is_close: region.close_bays.intersects(&own_bays),
            distance: node.distance(region.numa, &numa),
        }));
        let available = Fit::of(regions.iter().map(|region| region.cores), &proximity);
        let near = regions.iter().zip(proximity.iter()).filter(|(_, seen)| seen.is_near);
        let domains: IdSet<NumaId> = near.map(|(region, _)| region.numa).collect();
        let id = KindId(self.kinds.len() as u32);
        let first_rival = *self.by_domains.entry(domains.clone()).or_insert(id);
        let (spread, bundle) = (self.spread(bundle), bundle.to_vec());
        self.by_bundle.insert(bundle.clone(), id);
        self.kinds.push(Kind { bundle, proximity, domains, available, first_rival, spread })
    }

    pub fn is_near(&self, kind: KindId, cell: CellId) -> bool {
        self.kinds[kind].proximity[self.layout.cells[cell].region].is_near
    }

    fn spread(&self, bundle: &[BayId]) -> usize {
        let runs: Vec<&[BayId]> = bundle.chunk_by(|a, b| a == b).collect();
        let mut spread = 0;
        for (position, later) in runs.iter().enumerate() {
            for earlier in &runs[..position] {
                spread += earlier.len() * later.len() * self.separation(earlier[0], later[0]);
            }
        }
        spread
    }

    /// How far apart the GPUs of two bays are.
    pub fn separation(&self, a: BayId, b: BayId) -> usize {
        let Layout { node, gpus, bays, .. } = &self.layout;
        let first = |bay: BayId| gpus[bays[bay].gpus[0]];
        let row = || Table::new(bays.ids().map(|b| separation(node, first(a), first(b))));
        self.separations[a].get_or_init(row)[b]
    }

    pub fn least_separation(&self) -> usize {
        let others =
            |a: BayId| self.layout.bays.ids().filter(move |&b| b != a).map(move |b| (a, b));
        self.layout
            .bays
            .ids()
            .flat_map(others)
            .map(|(a, b)| self.separation(a, b))
            .min()
            .unwrap_or(0)
    }

    /// One team of each kind, in the order of their bundles.
    pub fn merge(&self, teams: &[Team]) -> Vec<Team> {
        let mut teams = teams.to_vec();
        teams.sort_by_key(|team| &self.kinds[team.kind].bundle);
        let runs = teams.chunk_by(|a, b| a.kind == b.kind);
        runs.map(|run| Team { tasks: run.iter().map(|team| team.tasks).sum(), ..run[0] }).collect()
    }

    /// Gives tasks of these kinds particular GPUs, so that those that share one are consecutive.
    pub fn deal_gpus(&self, kinds: &[KindId]) -> Vec<Vec<usize>> {
        let Layout { node, gpus, bays, .. } = &self.layout;
        let mut turns = Table::new(vec![Turns::default(); bays.len()]);
        for &bay in kinds.iter().flat_map(|&kind| &self.kinds[kind].bundle) {
            turns[bay].total += 1;
        }
        let mut tasks = Vec::with_capacity(kinds.len());
        for &kind in kinds {
            let bundle = self.kinds[kind].bundle.iter();
            tasks.push(bundle.map(|&bay| turns[bay].next_of(&bays[bay].gpus)).collect());
        }
        if kinds.len() < gpus.len() {
            tighten(node, gpus, &mut tasks);
        }
        tasks
    }
}

/// Deals a bay's GPUs, or a cell's cores, in order and evenly over `total` turns.
#[derive(Clone, Default)]
pub struct Turns {
    pub total: usize,
    taken: usize,
}

impl Turns {
    pub fn next_of<T: Copy>(&mut self, items: &[T]) -> T {
        self.taken += 1;
        items[(self.taken - 1) * items.len() / self.total]
    }
}
