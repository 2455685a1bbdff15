//! Matches teams to tasks whose CPU masks were given by hand.

use std::collections::BTreeMap;

use super::layout::Layout;
use super::score::{Demerits, Fit, Proximity, with_highest_floor};
use super::teams::{Catalog, Judge, Kind, KindId, Outcome, Team};
use super::transport::{self, Purpose, Quota};
use crate::{CoreId, IdSet};

pub struct FixedMasks {
    /// In the order of their first task.
    groups: Vec<Group>,
    /// Summed over the tasks.
    cores: usize,
}

/// Tasks that have the same number of cores in each region.
struct Group {
    cores_by_region: Vec<usize>,
    tasks: Vec<usize>,
}

impl Group {
    /// Of one of its tasks, were it to see the regions so.
    fn fit(&self, proximity: &[Proximity]) -> Fit {
        let mut fit = Fit::default();
        for (&cores, &proximity) in self.cores_by_region.iter().zip(proximity) {
            fit.add(cores, proximity);
        }
        Fit { worst: fit.near, ..fit }
    }

    /// Adds the demerits of some of its tasks, were they of this kind.
    fn charge(&self, tasks: usize, kind: &Kind, mut demerits: Demerits) -> Demerits {
        for (cores, &proximity) in self.cores_by_region.iter().zip(kind.proximity.iter()) {
            demerits.add(tasks * cores, proximity);
        }
        demerits
    }
}

impl FixedMasks {
    /// Task i has the cores of `masks[i]`; the list repeats.
    pub fn new(layout: &Layout, masks: &[IdSet<CoreId>], tasks: usize) -> Self {
        let mut alike: BTreeMap<Vec<usize>, Vec<usize>> = BTreeMap::new();
        for (first, mask) in masks.iter().enumerate() {
            let cores_by_region = layout.regions.iter().map(|region| {
                let cores = region.cells.iter().flat_map(|&cell| &layout.cells[cell].cores);
                cores.filter(|&&core| mask.contains(core)).count()
            });
            let with_mask = (first..tasks).step_by(masks.len());
            alike.entry(cores_by_region.collect()).or_default().extend(with_mask);
        }
        let (mut groups, mut cores) = (Vec::new(), 0);
        for (cores_by_region, mut tasks) in alike {
            cores += tasks.len() * cores_by_region.iter().sum::<usize>();
            tasks.sort_unstable();
            groups.push(Group { cores_by_region, tasks });
        }
        groups.sort_by_key(|group| group.tasks[0]);
        Self { groups, cores }
    }

    /// How many tasks of each group join each team, as `[group][team]`, and the worst task's near cores.
    fn amounts(&self, catalog: &Catalog, teams: &[Team]) -> (Vec<Vec<usize>>, usize) {
        let supply: Vec<usize> = self.groups.iter().map(|group| group.tasks.len()).collect();
        let quotas: Vec<Quota> = teams.iter().map(|team| Quota::ONE.times(team.tasks)).collect();
        let pair =
            |group: usize, team: usize| (&self.groups[group], &catalog.kinds[teams[team].kind]);
        let solve = |floor| {
            let amounts = transport::solve(&supply, &quotas, Purpose::Placing, |group, team| {
                let (group, kind) = pair(group, team);
                let mut demerits = group.charge(1, kind, Demerits::default());
                demerits.short = usize::from(group.fit(&kind.proximity).near < floor);
                // The mean, since a cost has few bits for distance.
                demerits.distance /= group.cores_by_region.iter().sum::<usize>();
                demerits
            });
            let mut worst = usize::MAX;
            for (group, row) in amounts.iter().enumerate() {
                for (group, kind) in
                    (0..teams.len()).filter(|&team| row[team] > 0).map(|team| pair(group, team))
                {
                    worst = worst.min(group.fit(&kind.proximity).near);
                }
            }
            (amounts, worst)
        };
        with_highest_floor(self.bound(catalog, teams).worst, solve(0), solve)
    }

    /// Each task's kind, in local order.
    pub fn deal(&self, catalog: &Catalog, teams: &[Team]) -> Vec<KindId> {
        let mut kinds = vec![KindId::default(); teams.iter().map(|team| team.tasks).sum()];
        for (group, amounts) in self.groups.iter().zip(self.amounts(catalog, teams).0) {
            let joined = teams.iter().zip(amounts).flat_map(|(team, tasks)| vec![team.kind; tasks]);
            for (&task, kind) in group.tasks.iter().zip(joined) {
                kinds[task] = kind;
            }
        }
        kinds
    }
}

/// Ascending losses of cores, each with the number of tasks that would have it.
struct Losses(Vec<(usize, usize)>);

impl Losses {
    fn add(&mut self, loss: usize, tasks: usize) {
        self.0.insert(self.0.partition_point(|other| other.0 < loss), (loss, tasks));
    }

    /// Those of the `count` tasks that lose least.
    fn least(&self, count: usize) -> impl Iterator<Item = usize> {
        self.0.iter().flat_map(|&(loss, tasks)| std::iter::repeat_n(loss, tasks)).take(count)
    }
}

impl Judge for FixedMasks {
    /// As if every task could join the team that suits it best.
    fn bound(&self, catalog: &Catalog, teams: &[Team]) -> Fit {
        let mut bound = Fit { near: self.cores, worst: self.cores, close: self.cores };
        for group in &self.groups {
            let (mut not_near, mut not_close) = (usize::MAX, usize::MAX);
            for team in teams {
                let own = group.charge(1, &catalog.kinds[team.kind], Demerits::default());
                not_near = not_near.min(own.not_near);
                not_close = not_close.min(own.not_close);
            }
            bound.worst = bound.worst.min(group.cores_by_region.iter().sum::<usize>() - not_near);
            bound.near -= not_near * group.tasks.len();
            bound.close -= not_close * group.tasks.len();
        }
        bound
    }

    /// As if the tasks that lose least were those that are confined.
    fn confined(
        &self,
        _: &Layout,
        narrow: &[Proximity],
        wide: &[Proximity],
        _: usize,
    ) -> impl Fn(usize) -> Fit + use<> {
        let (mut free, all) = (Fit::default(), self.cores);
        let [mut near, mut worst, mut close] = [const { Losses(Vec::new()) }; 3];
        for group in &self.groups {
            let (narrow, wide, tasks) = (group.fit(narrow), group.fit(wide), group.tasks.len());
            free.near += tasks * wide.near;
            free.close += tasks * wide.close;
            near.add(wide.near - narrow.near, tasks);
            worst.add(all - narrow.near, tasks);
            close.add(wide.close - narrow.close, tasks);
        }
        move |confined| Fit {
            near: free.near - near.least(confined).sum::<usize>(),
            worst: all - worst.least(confined).last().unwrap_or(0),
            close: free.close - close.least(confined).sum::<usize>(),
        }
    }

    fn fit(&self, catalog: &Catalog, teams: &[Team], _: Fit, _: Fit) -> Fit {
        let Demerits { not_near, short, not_close, .. } = self.outcome(catalog, teams).demerits;
        Fit {
            near: self.cores - not_near,
            worst: self.cores - short,
            close: self.cores - not_close,
        }
    }

    fn outcome(&self, catalog: &Catalog, teams: &[Team]) -> Outcome {
        let (amounts, worst) = self.amounts(catalog, teams);
        let mut demerits = Demerits { short: self.cores - worst, ..Demerits::default() };
        for (group, amounts) in self.groups.iter().zip(amounts) {
            for (team, tasks) in teams.iter().zip(amounts) {
                demerits = group.charge(tasks, &catalog.kinds[team.kind], demerits);
            }
        }
        Outcome { demerits, work: 0, is_ideal: demerits.not_near == 0 }
    }

    fn work_per_team(&self) -> usize {
        self.groups.iter().map(|group| group.cores_by_region.len()).sum()
    }
}
