//! Chooses the teams: which GPUs take one task more than others, or which GPUs a task has together.
//!
//! A good first choice is improved by single changes, and then every choice is tried. Bounds rule
//! out nearly all of them unseen, and a limit on work ends the search on nodes with very many bays.

use std::cmp::Reverse;

use super::layout::{BayId, Table};
use super::score::Fit;
use super::teams::{Catalog, Judge, Outcome, Team};

/// Enough to finish on any node with up to ten bays.
const MOST_WORK: usize = 4_000_000;
/// Equally local choices whose finished placements are compared.
const MOST_TIES: usize = 12;

pub fn best_teams(catalog: &mut Catalog, judge: &impl Judge, tasks: usize) -> Vec<Team> {
    let counts: Vec<usize> = catalog.layout.bays.iter().map(|bay| bay.gpus.len()).collect();
    let gpus: usize = counts.iter().sum();
    if gpus == 0 {
        return vec![Team { kind: catalog.kind(&[]), tasks }];
    }
    let first_choice = if tasks < gpus { bundles_in_order } else { sharing_by_room };
    let best = first_choice(catalog, &counts, tasks);
    let has_one_choice = tasks.is_multiple_of(gpus) || tasks == 1 || counts.len() == 1;
    if has_one_choice || catalog.layout.regions.is_empty() {
        return catalog.merge(&best);
    }
    let everywhere = catalog.kind(&Vec::from_iter(catalog.layout.bays.ids()));
    let ceiling = judge.bound(catalog, &[Team { kind: everywhere, tasks }]);
    let users = |(bay, &count): (BayId, &usize)| Team {
        kind: catalog.kind(&[bay]),
        tasks: count * (tasks / gpus) + count.min(tasks % gpus),
    };
    let by_bay = Vec::from_iter((0..).map(BayId).zip(&counts).map(users));
    let ceiling = ceiling.capped(judge.ceiling(catalog, &by_bay, tasks));
    let score = Score::default();
    Search { catalog, judge, counts, tasks, gpus, ceiling, best, score, work: 0 }.run()
}

/// Each task takes the next GPUs.
fn bundles_in_order(catalog: &mut Catalog, counts: &[usize], tasks: usize) -> Vec<Team> {
    let bays = catalog.layout.bays.ids().zip(counts);
    let all: Vec<BayId> = bays.flat_map(|(bay, &count)| vec![bay; count]).collect();
    let start = |task: usize| (task * all.len()).div_ceil(tasks);
    let team = |task| Team { kind: catalog.kind(&all[start(task)..start(task + 1)]), tasks: 1 };
    (0..tasks).map(team).collect()
}

/// The cores that no task claims yet, as one more task would find them.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Room {
    for_one_task: Fit,
    near: usize,
}

/// One team a bay. Each task left over goes where there is the most room.
fn sharing_by_room(catalog: &mut Catalog, counts: &[usize], tasks: usize) -> Vec<Team> {
    let gpus: usize = counts.iter().sum();
    let least = tasks / gpus;
    let mut teams = Vec::with_capacity(counts.len());
    let mut rivals = Table::new(vec![0; catalog.kinds.len() + counts.len()]);
    for (bay, count) in catalog.layout.bays.ids().zip(counts) {
        let kind = catalog.kind(&[bay]);
        teams.push(Team { kind, tasks: count * least });
        rivals[catalog.kinds[kind].first_rival] += count * least;
    }
    // Cores are counted `tasks` times over, so that a task's claim is a whole number.
    let claim: usize = catalog.layout.domain_cores.iter().sum();
    let unclaimed = |cores: usize, claims: usize| (cores * tasks).saturating_sub(claims * claim);
    for _ in 0..tasks % gpus {
        let room = |team: &Team| {
            let kind = &catalog.kinds[team.kind];
            let near = unclaimed(kind.available.near, rivals[kind.first_rival]);
            let close = unclaimed(kind.available.close, team.tasks);
            Room {
                for_one_task: Fit { near: near.min(claim), worst: 0, close: close.min(claim) },
                near,
            }
        };
        let open = (0..teams.len()).filter(|&team| teams[team].tasks < counts[team] * (least + 1));
        if let Some(roomiest) = open.min_by_key(|&team| Reverse(room(&teams[team]))) {
            teams[roomiest].tasks += 1;
            rivals[catalog.kinds[teams[roomiest].kind].first_rival] += 1;
        }
    }
    teams
}

/// More is better.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Score {
    fit: Fit,
    spread: Reverse<usize>,
}

struct Search<'a, 'b, J> {
    catalog: &'a mut Catalog<'b>,
    judge: &'a J,
    /// GPUs in each bay.
    counts: Vec<usize>,
    tasks: usize,
    gpus: usize,
    /// No choice fits better.
    ceiling: Fit,
    /// A team for each task if there are fewer tasks than GPUs, otherwise for each bay.
    best: Vec<Team>,
    score: Score,
    work: usize,
}

impl<J: Judge> Search<'_, '_, J> {
    fn run(mut self) -> Vec<Team> {
        let mut first = self.best.clone();
        self.score = Score { fit: self.fit(&first), spread: Reverse(self.spread(&first)) };
        while self.score.fit < self.ceiling && self.change_best(Self::consider) {}
        if self.tasks < self.gpus {
            let mut left = Table::new(self.counts.clone());
            self.each_bundling(&mut left, &mut Vec::new(), &mut Vec::new(), 0);
        } else {
            self.each_sharing(&mut first, 0, self.tasks % self.gpus);
        }
        self.break_ties();
        self.catalog.merge(&self.best)
    }

    fn spread(&self, teams: &[Team]) -> usize {
        teams.iter().map(|team| self.catalog.kinds[team.kind].spread * team.tasks).sum()
    }

    fn bound(&mut self, teams: &[Team]) -> Fit {
        self.work += teams.len() * self.judge.work_per_team() + self.catalog.layout.regions.len();
        self.judge.bound(self.catalog, teams).capped(self.ceiling)
    }

    fn fit(&mut self, teams: &[Team]) -> Fit {
        let regions = self.catalog.layout.regions.len();
        self.work += teams.len() * (self.judge.work_per_team() + 4 * regions);
        self.judge.fit(self.catalog, &self.catalog.merge(teams), self.score.fit)
    }

    fn outcome(&self, teams: &[Team]) -> Outcome {
        let mut outcome = self.judge.outcome(self.catalog, &self.catalog.merge(teams));
        outcome.demerits.spread = self.spread(teams);
        outcome
    }

    fn team_of_one(&mut self, bundle: &[BayId]) -> Team {
        let known = self.catalog.kinds.len();
        let kind = self.catalog.kind(bundle);
        self.work += bundle.len();
        if self.catalog.kinds.len() > known {
            self.work += bundle.len().pow(2) + 8 * self.catalog.layout.regions.len();
        }
        Team { kind, tasks: 1 }
    }

    /// Keeps a choice if it is better, and says so.
    fn consider(&mut self, teams: &[Team]) -> bool {
        let spread = Reverse(self.spread(teams));
        let at_best = Score { fit: self.bound(teams), spread };
        if at_best <= self.score {
            return false;
        }
        let score = Score { fit: self.fit(teams), spread };
        let is_better = score > self.score;
        if is_better {
            (self.best, self.score) = (teams.to_vec(), score);
        }
        is_better
    }

    /// Offers each choice that is one change away from the best, until one is accepted.
    fn change_best(&mut self, mut accept: impl FnMut(&mut Self, &[Team]) -> bool) -> bool {
        let moves = if self.tasks < self.gpus { Self::gpu_moves } else { Self::task_moves };
        for from in 0..self.best.len() {
            for to in (0..self.best.len()).filter(|&to| to != from) {
                for pair in moves(self, from, to) {
                    let mut teams = self.best.clone();
                    [teams[from], teams[to]] = pair;
                    if accept(self, &teams) {
                        return true;
                    }
                }
                self.work += 1;
                if self.work > MOST_WORK {
                    return false;
                }
            }
        }
        false
    }

    /// The way for one team to hand another a task, if that is fair.
    fn task_moves(&mut self, from: usize, to: usize) -> Vec<[Team; 2]> {
        let (mut giver, mut taker) = (self.best[from], self.best[to]);
        let least = self.tasks / self.gpus;
        let can_give = giver.tasks > self.counts[from] * least;
        let can_take = taker.tasks < self.counts[to] * (least + 1);
        (giver.tasks, taker.tasks) = (giver.tasks - 1, taker.tasks + 1);
        if can_give && can_take { vec![[giver, taker]] } else { Vec::new() }
    }

    /// The ways for one team to hand another a GPU, or to swap one with it.
    fn gpu_moves(&mut self, from: usize, to: usize) -> Vec<[Team; 2]> {
        let bundle = |team: usize| self.catalog.kinds[self.best[team].kind].bundle.clone();
        let (mine, theirs) = (bundle(from), bundle(to));
        let distinct = |bays: &[BayId]| bays.chunk_by(BayId::eq).map(|run| Some(run[0])).collect();
        // A swap is the same from either side, so only one side offers it.
        let mut returns = if from < to { distinct(&theirs) } else { Vec::new() };
        if mine.len() > theirs.len() {
            returns.push(None);
        }
        let mut changes = Vec::new();
        for given in distinct(&mine) {
            for &back in &returns {
                if back != given && self.work <= MOST_WORK {
                    let pair = [exchange(&mine, given, back), exchange(&theirs, back, given)];
                    changes.push(pair.map(|bundle| self.team_of_one(&bundle)));
                }
            }
        }
        changes
    }

    /// Tries every way to add `extra` tasks to the teams from `next` on.
    fn each_sharing(&mut self, teams: &mut [Team], next: usize, extra: usize) {
        self.work += 1;
        if self.work > MOST_WORK || self.score.fit == self.ceiling {
            return;
        }
        if next == teams.len() {
            self.consider(teams);
            return;
        }
        let later: usize = self.counts[next + 1..].iter().sum();
        for here in extra.saturating_sub(later)..=extra.min(self.counts[next]) {
            teams[next].tasks = self.counts[next] * (self.tasks / self.gpus) + here;
            self.each_sharing(teams, next + 1, extra - here);
        }
    }

    /// Tries every way to finish `bundle` and the later tasks with the GPUs `left` in each bay.
    /// Bundles ascend, so that each choice comes up once.
    fn each_bundling(
        &mut self,
        left: &mut Table<BayId, usize>,
        teams: &mut Vec<Team>,
        bundle: &mut Vec<BayId>,
        spread: usize,
    ) {
        self.work += 4;
        let at_best = Score { fit: self.ceiling, spread: Reverse(spread) };
        if self.work > MOST_WORK || at_best <= self.score {
            return;
        }
        if teams.len() == self.tasks {
            self.consider(teams);
            return;
        }
        let least = self.gpus / self.tasks;
        let (gpus_left, tasks_left) = (left.iter().sum::<usize>(), self.tasks - teams.len() - 1);
        if bundle.len() >= least
            && (tasks_left * least..=tasks_left * (least + 1)).contains(&gpus_left)
            && teams.last().is_none_or(|last| self.catalog.kinds[last.kind].bundle <= *bundle)
        {
            teams.push(self.team_of_one(bundle));
            self.each_bundling(left, teams, &mut Vec::new(), spread);
            teams.pop();
        }
        if bundle.len() > least || gpus_left <= tasks_left * least {
            return;
        }
        for bay in left.ids().skip(bundle.last().map_or(0, |last| last.0 as usize)) {
            if left[bay] == 0 {
                continue;
            }
            self.work += 4 * bundle.len();
            let added: usize = bundle.iter().map(|&own| self.catalog.separation(own, bay)).sum();
            left[bay] -= 1;
            bundle.push(bay);
            self.each_bundling(left, teams, bundle, spread + added);
            bundle.pop();
            left[bay] += 1;
            // Some task must have the lowest GPU that is left, so it may as well be this one.
            if bundle.is_empty() {
                break;
            }
        }
    }

    /// Among equally local choices nearby, prefers one whose tasks cross fewer domains and caches.
    fn break_ties(&mut self) {
        let mut best = self.outcome(&self.best);
        let (mut ties, mut has_changed) = (0, true);
        while has_changed && !best.is_ideal && ties < MOST_TIES {
            has_changed = self.change_best(|search, teams| {
                if search.bound(teams) < search.score.fit {
                    return false;
                }
                ties += 1;
                let outcome = search.outcome(teams);
                let is_better = outcome.demerits < best.demerits;
                if is_better {
                    (search.best, best) = (teams.to_vec(), outcome);
                }
                is_better || ties >= MOST_TIES
            });
        }
    }
}

fn exchange(bundle: &[BayId], out: Option<BayId>, into: Option<BayId>) -> Vec<BayId> {
    let mut bundle = [bundle, into.as_slice()].concat();
    if let Some(position) = bundle.iter().position(|&bay| Some(bay) == out) {
        bundle.remove(position);
    }
    bundle.sort_unstable();
    bundle
}
