//! Matches teams to tasks whose CPU masks were given by hand.

use std::collections::BTreeMap;

use super::bundles::best_bundles;
use super::layout::Layout;
use super::score::{Demerits, Fit, Proximity, best_fit, with_highest_floor};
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
    /// Their sum.
    cores: usize,
    tasks: Vec<usize>,
}

impl Group {
    /// Of one of its tasks, were it to see the regions so.
    fn fit(&self, proximity: &[Proximity]) -> Fit {
        let fit = Fit::of(self.cores_by_region.iter().copied(), proximity);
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
        let mut groups = Vec::new();
        for (cores_by_region, mut tasks) in alike {
            tasks.sort_unstable();
            groups.push(Group { cores: cores_by_region.iter().sum(), cores_by_region, tasks });
        }
        groups.sort_by_key(|group| group.tasks[0]);
        Self { cores: groups.iter().map(|group| group.cores * group.tasks.len()).sum(), groups }
    }

    /// The fit of one task, as `[group][team]`.
    fn fits(&self, catalog: &Catalog, teams: &[Team]) -> Vec<Vec<Fit>> {
        let seen = |team: &Team| &catalog.kinds[team.kind].proximity;
        let row = |group: &Group| teams.iter().map(|team| group.fit(seen(team))).collect();
        self.groups.iter().map(row).collect()
    }

    /// How many tasks of each group join each team, as `[group][team]`, and how well they fit.
    fn join(
        &self,
        teams: &[Team],
        fits: &[Vec<Fit>],
        floor: usize,
        purpose: Purpose,
        distance: impl Fn(usize, usize) -> usize,
    ) -> (Vec<Vec<usize>>, Fit) {
        let supply: Vec<usize> = self.groups.iter().map(|group| group.tasks.len()).collect();
        let quotas: Vec<Quota> = teams.iter().map(|team| Quota::ONE.times(team.tasks)).collect();
        let amounts = transport::solve(&supply, &quotas, purpose, |group, team| {
            let (Fit { near, close, .. }, cores) = (fits[group][team], self.groups[group].cores);
            Demerits {
                not_near: cores - near,
                short: usize::from(near < floor),
                not_close: cores - close,
                distance: distance(group, team),
                ..Demerits::default()
            }
        });
        let mut fit = Fit { worst: usize::MAX, ..Fit::default() };
        let pairs = amounts.iter().flatten().zip(fits.iter().flatten());
        for (tasks, own) in pairs.filter(|&(&tasks, _)| tasks > 0) {
            fit.near += tasks * own.near;
            fit.worst = fit.worst.min(own.near);
            fit.close += tasks * own.close;
        }
        (amounts, fit)
    }

    /// The best such amounts, and the worst task's near cores.
    fn amounts(&self, catalog: &Catalog, teams: &[Team]) -> (Vec<Vec<usize>>, usize) {
        // The mean, since a cost has few bits for distance.
        let distance = |group: usize, team: usize| {
            let (group, kind) = (&self.groups[group], &catalog.kinds[teams[team].kind]);
            group.charge(1, kind, Demerits::default()).distance / group.cores
        };
        let fits = self.fits(catalog, teams);
        let solve = |floor| {
            let (amounts, fit) = self.join(teams, &fits, floor, Purpose::Placing, distance);
            (amounts, fit.worst)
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
    /// As if every task could join the team that suits it best, less what each team must cost its own.
    fn bound(&self, catalog: &Catalog, teams: &[Team]) -> Fit {
        let mut bound = Fit { worst: self.cores, ..Fit::default() };
        let mut least_losses = vec![(usize::MAX, usize::MAX); teams.len()];
        let mut most_near = vec![0; teams.len()];
        for (group, fits) in self.groups.iter().zip(self.fits(catalog, teams)) {
            let near = fits.iter().map(|fit| fit.near).max().unwrap_or(0);
            let close = fits.iter().map(|fit| fit.close).max().unwrap_or(0);
            bound.near += near * group.tasks.len();
            bound.worst = bound.worst.min(near);
            bound.close += close * group.tasks.len();
            for ((least, most), fit) in least_losses.iter_mut().zip(&mut most_near).zip(fits) {
                *least = (least.0.min(near - fit.near), least.1.min(close - fit.close));
                *most = fit.near.max(*most);
            }
        }
        for ((team, (near, close)), most) in teams.iter().zip(least_losses).zip(most_near) {
            bound.near -= near * team.tasks;
            bound.close -= close * team.tasks;
            if team.tasks > 0 {
                bound.worst = bound.worst.min(most);
            }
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

    fn fit(&self, catalog: &Catalog, teams: &[Team], bound: Fit, rival: Fit) -> Fit {
        let fits = self.fits(catalog, teams);
        best_fit(bound, rival, |floor| self.join(teams, &fits, floor, Purpose::Judging, |_, _| 0).1)
    }

    fn best_choice(&self, catalog: &mut Catalog, gpus_by_bay: &[usize]) -> Option<Vec<Team>> {
        let each = self.groups.iter().flat_map(|group| group.tasks.iter().map(move |_| group));
        let groups = Vec::from_iter(each);
        best_bundles(catalog, gpus_by_bay, groups.len(), |task, kind| {
            groups[task].fit(&kind.proximity)
        })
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
