//! Chooses the teams: which GPUs take one task more than others, or which GPUs a task has together.
//!
//! A good first choice is improved by single changes, and then every choice is tried. Bounds rule
//! out nearly all of them unseen, and a limit on work ends the search on nodes with very many bays.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::bottlenecks::{Bottlenecks, Unplaced};
use super::first_choice::first_choice;
use super::layout::{BayId, Table};
use super::score::Fit;
use super::teams::{Catalog, Judge, KindId, Outcome, Team};

/// Enough to finish with equal shares on any node with up to ten bays.
const MOST_WORK: usize = 4_000_000;
/// For comparing the finished placements of equally local choices.
const MOST_WORK_ON_TIES: usize = 12 * LEAST_WORK_ON_TIE;
const LEAST_WORK_ON_TIE: usize = 1_000;

pub fn best_teams(catalog: &mut Catalog, judge: &impl Judge, tasks: usize) -> Vec<Team> {
    let counts: Vec<usize> = catalog.layout.bays.iter().map(|bay| bay.gpus.len()).collect();
    let gpus: usize = counts.iter().sum();
    if gpus == 0 {
        return vec![Team { kind: catalog.kind(&[]), tasks }];
    }
    let best = first_choice(catalog, &counts, tasks);
    let has_one_choice = tasks.is_multiple_of(gpus) || tasks == 1 || counts.len() == 1;
    let can_compare_two = 2 * work_of_fit(catalog, judge, &best) <= MOST_WORK;
    if has_one_choice || !can_compare_two || catalog.layout.regions.is_empty() {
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
    let bottlenecks = Bottlenecks::new(&catalog.layout, judge, tasks, ceiling);
    let has_pure_bundles = tasks < gpus && counts.len() < gpus && bottlenecks.len() > 0;
    let cost_of_mixing = has_pure_bundles.then(|| catalog.least_separation());
    let (score, work) = Default::default();
    Search {
        catalog,
        judge,
        counts,
        tasks,
        gpus,
        ceiling,
        bottlenecks,
        cost_of_mixing,
        best,
        score,
        work,
    }
    .run()
}

fn work_of_fit(catalog: &Catalog, judge: &impl Judge, teams: &[Team]) -> usize {
    teams.len() * (judge.work_per_team() + 4 * catalog.layout.regions.len())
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
    bottlenecks: Bottlenecks,
    /// The least spread that a GPU adds in a bundle of several bays, where a bundle could keep to one.
    cost_of_mixing: Option<usize>,
    /// A team for each task if there are fewer tasks than GPUs, otherwise for each bay.
    best: Vec<Team>,
    score: Score,
    work: usize,
}

impl<J: Judge> Search<'_, '_, J> {
    fn run(mut self) -> Vec<Team> {
        let first = self.best.clone();
        let bound = self.judge.bound(self.catalog, &first);
        self.score = Score { fit: self.fit(&first, bound), spread: Reverse(self.spread(&first)) };
        // Every choice has these teams, and then the tasks that are left over.
        let (least, left_over) = (self.tasks / self.gpus, self.tasks % self.gpus);
        let of_bay = |(team, count): (&Team, &usize)| Team { tasks: count * least, ..*team };
        let mut teams = if least > 0 {
            first.iter().zip(&self.counts).map(of_bay).collect()
        } else {
            Vec::new()
        };
        let mut open = self.counts.clone();
        let rest = Unplaced { tasks: left_over, gpus: &open };
        self.ceiling = self.bottlenecks.under(self.catalog, &teams, rest).bound(self.ceiling);

        if least == 0
            && let Some(choice) = self.judge.best_choice(self.catalog, &self.counts)
        {
            self.consider(&choice);
        } else {
            while self.score.fit < self.ceiling && self.change_best(Self::consider) {}
            if least > 0 {
                self.each_sharing(&mut teams, &mut open, 0, left_over);
            } else {
                self.each_bundling(&mut Table::new(open), &mut teams, &mut Vec::new(), 0);
            }
        }
        self.break_ties();
        self.catalog.merge(&self.best)
    }

    fn spread(&self, teams: &[Team]) -> usize {
        teams.iter().map(|team| self.catalog.kinds[team.kind].spread * team.tasks).sum()
    }

    /// No choice that starts with these teams scores better. `None` if that is less than `rival`.
    fn bound(&mut self, teams: &[Team], rest: Unplaced, rival: Score) -> Option<Score> {
        self.work += self.bottlenecks.len() / 8;
        let pressure = self.bottlenecks.under(self.catalog, teams, rest);
        let (mut fit, mut spread) = (pressure.bound(self.ceiling), self.spread(teams));
        if rest.tasks == 0 && (Score { fit, spread: Reverse(spread) }) >= rival {
            self.work +=
                teams.len() * self.judge.work_per_team() + self.catalog.layout.regions.len();
            fit = fit.capped(self.judge.bound(self.catalog, teams));
        } else if rest.tasks > 0
            && fit == rival.fit
            && let Some(cost) = self.cost_of_mixing
        {
            let largest = self.gpus.div_ceil(self.tasks);
            spread += cost * pressure.mixed_gpus(self.ceiling, fit, largest);
        }
        Some(Score { fit, spread: Reverse(spread) }).filter(|&bound| bound >= rival)
    }

    /// The same, if such a choice may be better than the best.
    fn promise(&mut self, teams: &[Team], rest: Unplaced) -> Option<Score> {
        self.bound(teams, rest, self.score).filter(|&bound| bound > self.score)
    }

    fn fit(&mut self, teams: &[Team], bound: Fit) -> Fit {
        self.work += work_of_fit(self.catalog, self.judge, teams);
        self.judge.fit(self.catalog, &self.catalog.merge(teams), bound, self.score.fit)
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
        let Some(bound) = self.promise(teams, Unplaced::default()) else { return false };
        let score = Score { fit: self.fit(teams, bound.fit), ..bound };
        let is_better = score > self.score;
        if is_better {
            (self.best, self.score) = (teams.to_vec(), score);
        }
        is_better
    }

    /// Offers each choice that is one change away from the best, until one is accepted.
    fn change_best(&mut self, mut accept: impl FnMut(&mut Self, &[Team]) -> bool) -> bool {
        let moves = if self.tasks < self.gpus { Self::gpu_moves } else { Self::task_moves };
        // Of teams that are alike, the first stands for all, and trades with the second.
        let mut alike: BTreeMap<KindId, Vec<usize>> = BTreeMap::new();
        for (position, team) in self.best.iter().enumerate() {
            alike.entry(team.kind).or_default().push(position);
        }
        for givers in alike.values() {
            let from = givers[0];
            for &to in alike.values().filter_map(|takers| takers.iter().find(|&&to| to != from)) {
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

    /// Tries every way to add `extra` tasks to the teams from `next` on, whose GPUs are `open`.
    fn each_sharing(&mut self, teams: &mut [Team], open: &mut [usize], next: usize, extra: usize) {
        self.work += 1;
        if self.work > MOST_WORK || self.score.fit == self.ceiling {
            return;
        }
        if extra == 0 {
            self.consider(teams);
        } else if self.promise(teams, Unplaced { tasks: extra, gpus: open }).is_some() {
            let count = std::mem::take(&mut open[next]);
            for here in extra.saturating_sub(open.iter().sum())..=extra.min(count) {
                teams[next].tasks += here;
                self.each_sharing(teams, open, next + 1, extra - here);
                teams[next].tasks -= here;
            }
            open[next] = count;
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
        let rest = Unplaced { tasks: self.tasks - teams.len(), gpus: left };
        if bundle.is_empty() && self.promise(teams, rest).is_none() {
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
        let (mut work, mut has_changed) = (best.work, true);
        while has_changed && !best.is_ideal && work < MOST_WORK_ON_TIES {
            has_changed = self.change_best(|search, teams| {
                let rival = Score { spread: Reverse(usize::MAX), ..search.score };
                if search.bound(teams, Unplaced::default(), rival).is_none() {
                    return false;
                }
                let outcome = search.outcome(teams);
                work += outcome.work.max(LEAST_WORK_ON_TIE);
                let is_better = outcome.demerits < best.demerits;
                if is_better {
                    (search.best, best) = (teams.to_vec(), outcome);
                }
                is_better || work >= MOST_WORK_ON_TIES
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
