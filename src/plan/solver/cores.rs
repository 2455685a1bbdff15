//! Shares the allocation's cores among teams, and then among their tasks.

use super::carve::{Piece, Pieces, Stock, carve, size};
use super::layout::{Layout, RegionId, Table};
use super::polish::{Draft, demerits, lift, polish};
use super::score::{Demerits, Fit, Proximity, best_fit, with_highest_floor};
use super::teams::{Catalog, Judge, Kind, KindId, Outcome, Team, Turns};
use super::transport::{self, Purpose, Quota};
use crate::{CoreId, IdSet};

/// Tasks without a GPU, and the cores that they have together. Any cores will do.
#[derive(Clone, Copy, Default)]
pub struct Aside {
    pub tasks: usize,
    pub cores: usize,
}

/// The hard rule on shares. With more tasks than cores, amounts count tasks instead of cores.
pub struct EqualShares {
    /// What one task takes.
    per_task: Quota,
    /// What one core gives.
    per_core: Quota,
    /// How many tasks, or cores, get the most that their quota allows.
    spare: usize,
    is_crowded: bool,
    aside: Aside,
}

impl EqualShares {
    /// `tasks` share the cores that are not set aside, which must be enough for them if any are.
    pub fn new(cores: usize, tasks: usize, aside: Option<Aside>) -> Self {
        let aside = aside.unwrap_or_default();
        let cores = cores - aside.cores;
        let (more, fewer) = (cores.max(tasks), cores.min(tasks).max(1));
        let even = Quota { least: more / fewer, most: more.div_ceil(fewer) };
        let is_crowded = tasks > cores;
        let (per_task, per_core) = if is_crowded { (Quota::ONE, even) } else { (even, Quota::ONE) };
        Self { per_task, per_core, spare: more % fewer, is_crowded, aside }
    }

    fn solve(&self, floor: usize, purpose: Purpose, catalog: &Catalog, teams: &[Team]) -> Solved {
        let amounts = self.amounts_with(floor, purpose, catalog, teams);
        let of_each_task = |(position, team): (usize, &Team)| {
            let kind = &catalog.kinds[team.kind];
            let near = amounts.iter().zip(kind.proximity.iter()).filter(|(_, it)| it.is_near);
            (!kind.bundle.is_empty())
                .then(|| near.map(|(row, _)| row[position]).sum::<usize>() / team.tasks)
        };
        let worst = teams.iter().enumerate().filter_map(of_each_task).min();
        (amounts, worst.unwrap_or(0))
    }

    /// A bound on the worst task's near cores: rivals divide theirs.
    fn most_for_worst(&self, catalog: &Catalog, teams: &[Team]) -> usize {
        let kinds = teams
            .iter()
            .map(|team| &catalog.kinds[team.kind])
            .filter(|kind| !kind.bundle.is_empty());
        let mut rivals = Vec::from_iter(
            teams.iter().map(|team| (catalog.kinds[team.kind].first_rival, team.tasks)),
        );
        rivals.sort_unstable();
        let each = |kind: &Kind| {
            let own = rivals[rivals.partition_point(|it| it.0 < kind.first_rival)..].iter();
            let tasks: usize = own.take_while(|it| it.0 == kind.first_rival).map(|it| it.1).sum();
            kind.available.near * self.per_core.most / tasks
        };
        kinds.map(each).min().unwrap_or(0).min(self.per_task.least)
    }

    fn amounts_with(
        &self,
        floor: usize,
        purpose: Purpose,
        catalog: &Catalog,
        teams: &[Team],
    ) -> Vec<Vec<usize>> {
        let proximity = |team: usize| &catalog.kinds[teams[team].kind].proximity;
        let of_one_core = |region: usize, team: usize| {
            let mut demerits = Demerits::default();
            demerits.add(1, proximity(team)[RegionId(region as u32)]);
            demerits
        };
        let cores: Vec<usize> = catalog.layout.regions.iter().map(|region| region.cores).collect();
        if !self.is_crowded {
            // What a team must have near is a column of its own, beside that of the rest.
            let mut columns = Vec::with_capacity(2 * teams.len() + 1);
            if self.aside.cores > 0 {
                let quota = Quota::ONE.times(self.aside.cores);
                columns.push(Column { team: teams.len(), quota, is_floor: false });
            }
            for (position, team) in teams.iter().enumerate() {
                let floor = if catalog.kinds[team.kind].bundle.is_empty() { 0 } else { floor };
                let rest =
                    Quota { least: self.per_task.least - floor, most: self.per_task.most - floor };
                if floor > 0 {
                    let quota = Quota::ONE.times(floor * team.tasks);
                    columns.push(Column { team: position, quota, is_floor: true });
                }
                columns.push(Column {
                    team: position,
                    quota: rest.times(team.tasks),
                    is_floor: false,
                });
            }
            let quotas = Vec::from_iter(columns.iter().map(|column| column.quota));
            let solved = transport::solve(&cores, &quotas, purpose, |region, column| {
                let Column { team, is_floor, .. } = columns[column];
                let demerits = if team < teams.len() {
                    of_one_core(region, team)
                } else {
                    Demerits::default()
                };
                Demerits { short: demerits.not_near * usize::from(is_floor), ..demerits }
            });
            let by_team = |row: Vec<usize>| {
                let mut sums = vec![0; teams.len() + 1];
                for (amount, column) in row.into_iter().zip(&columns) {
                    sums[column.team] += amount;
                }
                sums
            };
            return solved.into_iter().map(by_team).collect();
        }
        // Where locality does not decide, the cores with one task more lie all over the node.
        if teams.len() == 1 && proximity(0).windows(2).all(|pair| pair[0] == pair[1]) {
            return apportion(teams[0].tasks, &cores).map(|amount| vec![amount]).collect();
        }
        let tasks: Vec<usize> = teams.iter().map(|team| team.tasks).collect();
        let quotas: Vec<Quota> = cores.iter().map(|&cores| self.per_core.times(cores)).collect();
        let by_team =
            transport::solve(&tasks, &quotas, purpose, |team, region| of_one_core(region, team));
        (0..cores.len()).map(|region| by_team.iter().map(|row| row[region]).collect()).collect()
    }

    fn drafts(&self, catalog: &Catalog, teams: &[Team]) -> Drafted {
        let Layout { regions, cells, .. } = &catalog.layout;
        let mut pools = vec![Pieces::new(); teams.len() + 1];
        let most = if self.is_crowded { 0 } else { self.most_for_worst(catalog, teams) };
        let solve = |floor| self.solve(floor, Purpose::Placing, catalog, teams);
        let (amounts, floor) = with_highest_floor(most, solve(0), solve);
        for (region, amounts) in regions.iter().zip(amounts) {
            let sizes = Vec::from_iter(region.cells.iter().map(|&cell| cells[cell].cores.len()));
            let in_cells = region.cells.iter().zip(apportion(amounts.iter().sum(), &sizes));
            let mut stock = Stock::of(in_cells.map(|(&cell, amount)| Piece { cell, amount }));
            for (pool, amount) in pools.iter_mut().zip(amounts) {
                stock.take(amount, pool);
            }
        }
        let (mut drafts, aside) = (Vec::new(), pools.pop().unwrap_or_default());
        for (&Team { kind, tasks }, mut pool) in teams.iter().zip(pools) {
            pool.sort_unstable();
            let shares = carve(cells, &pool, tasks);
            drafts.extend(shares.into_iter().map(|share| Draft { kind, share }));
            if !catalog.kinds[kind].bundle.is_empty() {
                let first = drafts.len() - tasks;
                lift(catalog, &mut drafts[first..], floor);
            }
        }
        let work = polish(catalog, floor, &mut drafts);
        Drafted { drafts, aside, floor, work }
    }

    /// Each task's kind and cores, by ascending lowest core; and the cores of each task that is set aside.
    pub fn deal(&self, catalog: &Catalog, teams: &[Team]) -> (Vec<Dealt>, Vec<IdSet<CoreId>>) {
        let cells = &catalog.layout.cells;
        if cells.is_empty() {
            let without_cores = |team: &Team| vec![(team.kind, IdSet::default()); team.tasks];
            return (teams.iter().flat_map(without_cores).collect(), Vec::new());
        }
        let Drafted { mut drafts, aside: mut pool, .. } = self.drafts(catalog, teams);
        // In this order a task that crosses into the next cell gets adjacent cores.
        drafts.sort_by_key(|Draft { share, .. }| (share[0].cell, share[share.len() - 1].cell));
        let mut turns = Table::new(vec![Turns::default(); cells.len()]);
        for piece in drafts.iter().flat_map(|draft| &draft.share).chain(&pool) {
            turns[piece.cell].total += piece.amount;
        }
        let mut cores_of = |share: &[Piece]| {
            let mut cores = IdSet::default();
            for &Piece { cell, amount } in share {
                cores.extend((0..amount).map(|_| turns[cell].next_of(&cells[cell].cores)));
            }
            cores
        };
        pool.sort_unstable();
        let shares =
            if pool.is_empty() { Vec::new() } else { carve(cells, &pool, self.aside.tasks) };
        let mut aside = Vec::from_iter(shares.iter().map(|share| cores_of(share)));
        let mut tasks =
            Vec::from_iter(drafts.iter().map(|draft| (draft.kind, cores_of(&draft.share))));
        aside.sort_by_key(IdSet::first);
        tasks.sort_by_cached_key(|(_, cores)| cores.first());
        (tasks, aside)
    }
}

/// A part of a team's cores. Those that are set aside count as a team after the last.
struct Column {
    team: usize,
    quota: Quota,
    is_floor: bool,
}

struct Drafted {
    /// In the order of the teams.
    drafts: Vec<Draft>,
    /// The pool of the tasks that are set aside.
    aside: Pieces,
    floor: usize,
    work: usize,
}

/// Amounts as `[region][team]` with what is set aside last, and the worst task's near cores.
type Solved = (Vec<Vec<usize>>, usize);
type Dealt = (KindId, IdSet<CoreId>);

/// Divides `total` in proportion to `sizes`.
fn apportion(total: usize, sizes: &[usize]) -> impl Iterator<Item = usize> {
    let whole: usize = sizes.iter().sum();
    sizes.iter().scan(0, move |before, size| {
        let start = (*before * total).div_ceil(whole);
        *before += size;
        Some((*before * total).div_ceil(whole) - start)
    })
}

/// The fit if teams competed for cores with their rivals only.
fn fit_among_rivals(catalog: &Catalog, teams: &[Team], per_task: usize, per_core: usize) -> Fit {
    let mut fit = Fit::default();
    let mut claimed: Vec<(KindId, usize)> = Vec::with_capacity(teams.len());
    for team in teams {
        let (kind, wanted) = (&catalog.kinds[team.kind], team.tasks * per_task);
        let latest = claimed.iter().rfind(|&&(rival, _)| rival == kind.first_rival);
        let by_rivals = latest.map_or(0, |&(_, amount)| amount);
        let near = wanted.min(kind.available.near * per_core - by_rivals);
        claimed.push((kind.first_rival, by_rivals + near));
        fit.near += near;
        fit.close += wanted.min(kind.available.close * per_core);
    }
    fit
}

impl Judge for EqualShares {
    fn bound(&self, catalog: &Catalog, teams: &[Team]) -> Fit {
        let least = fit_among_rivals(catalog, teams, self.per_task.least, self.per_core.least);
        let most = fit_among_rivals(catalog, teams, self.per_task.most, self.per_core.most);
        let with_spare =
            Fit { near: least.near + self.spare, worst: 0, close: least.close + self.spare };
        // Nor can a domain give more than the teams beside it take.
        let cores = &catalog.layout.domain_cores;
        let mut wanted = Table::new(vec![0; cores.len()]);
        for team in teams {
            for numa in catalog.kinds[team.kind].domains.iter() {
                wanted[numa] += team.tasks;
            }
        }
        let given = |per_task: usize, per_core: usize| -> usize {
            cores.ids().map(|numa| (wanted[numa] * per_task).min(cores[numa] * per_core)).sum()
        };
        let given = given(self.per_task.most, self.per_core.most)
            .min(given(self.per_task.least, self.per_core.least) + self.spare);
        let fit = most.capped(with_spare).capped(Fit { near: given, worst: 0, close: given });
        let tasks: usize = teams.iter().map(|team| team.tasks).sum();
        Fit { worst: self.most_for_worst(catalog, teams).min(fit.near / tasks), ..fit }
    }

    fn ceiling(&self, catalog: &Catalog, by_bay: &[Team], tasks: usize) -> Fit {
        let fit = self.bound(catalog, by_bay);
        // A task with one GPU cannot be nearer than that GPU's own cores allow.
        let single = if tasks >= catalog.layout.gpus.len() { by_bay } else { &[] };
        let alone =
            single.iter().map(|team| self.most_for_worst(catalog, &[Team { tasks: 1, ..*team }]));
        Fit { worst: alone.fold(fit.near / tasks, usize::min), ..fit }
    }

    fn confined(
        &self,
        layout: &Layout,
        narrow: &[Proximity],
        _: &[Proximity],
        tasks: usize,
    ) -> impl Fn(usize) -> Fit + use<> {
        let Self { per_task, per_core, spare, .. } = *self;
        let amount =
            move |each: Quota, count: usize| (count * each.least + spare).min(count * each.most);
        let cores = Fit::of(layout.regions.iter().map(|region| region.cores), narrow);
        let [near, close] = [cores.near, cores.close].map(|cores| amount(per_core, cores));
        move |confined| {
            let others = amount(per_task, tasks - confined);
            let worst = near.checked_div(confined).unwrap_or(usize::MAX);
            Fit { near: near + others, worst, close: close + others }
        }
    }

    fn fit(&self, catalog: &Catalog, teams: &[Team], bound: Fit, rival: Fit) -> Fit {
        let bound = if self.is_crowded { Fit { worst: 0, ..bound } } else { bound };
        best_fit(bound, rival, |floor| {
            let (amounts, worst) = self.solve(floor, Purpose::Judging, catalog, teams);
            let mut fit = Fit { worst, ..Fit::default() };
            for (position, team) in teams.iter().enumerate() {
                let cores = amounts.iter().map(|row| row[position]);
                let own = Fit::of(cores, &catalog.kinds[team.kind].proximity);
                fit.near += own.near;
                fit.close += own.close;
            }
            fit
        })
    }

    fn outcome(&self, catalog: &Catalog, teams: &[Team]) -> Outcome {
        let Drafted { drafts, floor: worst, work, .. } = self.drafts(catalog, teams);
        let demerits @ Demerits { not_near, domains, caches, .. } =
            Demerits { short: self.per_task.most - worst, ..demerits(catalog, worst, &drafts) };
        let widest = catalog.layout.cells.iter().map(|cell| cell.cores.len()).max().unwrap_or(1);
        let fewest: usize = drafts.iter().map(|draft| size(&draft.share).div_ceil(widest)).sum();
        Outcome {
            demerits,
            work,
            is_ideal: not_near == 0 && domains == drafts.len() && caches <= fewest,
        }
    }

    fn work_per_team(&self) -> usize {
        4
    }
}
