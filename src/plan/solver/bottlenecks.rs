//! Bounds on a choice that is only partly made, which let the search skip nearly all others.
//!
//! Tasks that have all their GPUs in some set of bays compete for the cores beside those bays. Every
//! set gives a bound in this way, and for equal shares the least of them is the true count of near cores.

use super::layout::{BayId, Layout};
use super::score::{Fit, Proximity};
use super::teams::{Catalog, Judge, Team};
use crate::Id;

/// With more, there are too many sets.
const MOST_BAYS: usize = 10;

/// A bit for each bay.
type Bays = u32;

fn set_of(bays: impl IntoIterator<Item = BayId>) -> Bays {
    bays.into_iter().fold(0, |set, bay| set | 1 << bay.position())
}

/// The best fit, by the number of tasks that are confined to one set.
struct Limits {
    /// No choice confines fewer.
    fewest: usize,
    /// With so many, with one more, and so on.
    fits: Vec<Fit>,
}

/// The tasks that a choice has yet to place, and the GPUs in each bay that are open to them.
#[derive(Clone, Copy, Default)]
pub struct Unplaced<'a> {
    pub tasks: usize,
    pub gpus: &'a [usize],
}

/// The sets of bays that can keep a choice below the ceiling.
#[derive(Default)]
pub struct Bottlenecks {
    sets: Vec<Bays>,
    limits: Vec<Limits>,
}

impl Bottlenecks {
    pub fn new(layout: &Layout, judge: &impl Judge, tasks: usize, ceiling: Fit) -> Self {
        let Layout { bays, regions, gpus, .. } = layout;
        if bays.len() > MOST_BAYS {
            return Self::default();
        }
        let beside = Vec::from_iter(regions.iter().map(|region| {
            let near = bays.ids().filter(|&bay| bays[bay].locality.numa.contains(region.numa));
            (set_of(near), set_of(region.close_bays.iter()))
        }));
        let seen_from = |set: Bays| {
            Vec::from_iter(beside.iter().map(|(near, close)| Proximity {
                is_near: near & set != 0,
                is_close: close & set != 0,
                distance: 0,
            }))
        };
        let all = set_of(bays.ids());
        let widest = seen_from(all);
        let bottleneck = |set: Bays| {
            let own = bays.ids().filter(|&bay| set & set_of([bay]) != 0);
            let count: usize = own.map(|bay| bays[bay].gpus.len()).sum();
            let fewest = count * (tasks / gpus.len());
            let most = (fewest + count / (gpus.len() / tasks).max(1)).min(tasks);
            let fit = judge.confined(layout, &seen_from(set), &widest, tasks);
            (ceiling.capped(fit(most)) < ceiling)
                .then(|| (set, Limits { fewest, fits: (fewest..=most).map(fit).collect() }))
        };
        let (sets, limits) = (1..=all).filter_map(bottleneck).unzip();
        Self { sets, limits }
    }

    pub fn len(&self) -> usize {
        self.sets.len()
    }

    /// For each set, the sum of the amounts that lie wholly within it.
    fn within(&self, amounts: impl Iterator<Item = (Bays, usize)>) -> Vec<u32> {
        let mut sums = vec![0; self.sets.len()];
        if !sums.is_empty() {
            for (bays, amount) in amounts {
                for (sum, set) in sums.iter_mut().zip(&self.sets) {
                    *sum += if bays & !set == 0 { amount as u32 } else { 0 };
                }
            }
        }
        sums
    }

    /// How a choice that starts with these teams presses on each set.
    pub fn under(&self, catalog: &Catalog, teams: &[Team], rest: Unplaced) -> Pressure<'_> {
        let bays_of = |team: &Team| set_of(catalog.kinds[team.kind].bundle.iter().copied());
        let open = (0..).map(BayId).zip(rest.gpus).filter(|(_, gpus)| **gpus > 0);
        Pressure {
            limits: &self.limits,
            confined: self.within(teams.iter().map(|team| (bays_of(team), team.tasks))),
            open: self.within(open.map(|(bay, &gpus)| (set_of([bay]), gpus))),
            all_open: rest.gpus.iter().sum(),
            unplaced: rest.tasks,
        }
    }
}

pub struct Pressure<'a> {
    limits: &'a [Limits],
    /// For each set, the tasks that it confines so far, and its open GPUs.
    confined: Vec<u32>,
    open: Vec<u32>,
    all_open: usize,
    unplaced: usize,
}

impl Pressure<'_> {
    fn each(&self) -> impl Iterator<Item = (&Limits, usize, usize)> {
        let counts = self.confined.iter().zip(&self.open);
        self.limits
            .iter()
            .zip(counts)
            .map(|(limits, (&tasks, &gpus))| (limits, tasks as usize, gpus as usize))
    }

    /// No way to finish the choice fits better.
    pub fn bound(&self, ceiling: Fit) -> Fit {
        self.each().fold(ceiling, |bound, (limits, confined, open)| {
            // A task escapes a set only with a GPU outside it.
            let more = self.unplaced.saturating_sub(self.all_open - open);
            bound.capped(limits.fits[confined + more - limits.fewest])
        })
    }

    /// To fit as well as `rival`, so many open GPUs must join one of another bay, if a task has `largest` at most.
    pub fn mixed_gpus(&self, ceiling: Fit, rival: Fit, largest: usize) -> usize {
        let of_set = |(limits, confined, open): (&Limits, usize, usize)| {
            let too_many =
                limits.fewest + limits.fits.partition_point(|&fit| ceiling.capped(fit) >= rival);
            open.saturating_sub(too_many.saturating_sub(confined + 1) * largest)
        };
        self.each().map(of_set).max().unwrap_or(0)
    }
}
