//! The best choice for fewer tasks than GPUs, where no task's fit depends on the others'.
//!
//! Tasks take their bundles in turn. Only the best way to use up each part of the GPUs is kept.

use std::cmp::Reverse;

use super::layout::BayId;
use super::score::Fit;
use super::teams::{Catalog, Kind, Team};

/// Enough for twelve GPUs, or for four bays of seven.
const MOST_PARTS: usize = 4_096;
const MOST_TASKS: usize = 32;

/// Every part of the GPUs, as a count for each bay. The counts are the digits of a part's number,
/// so the numbers of two parts add up to that of both together.
struct Parts<'a> {
    whole: &'a [usize],
    counts: Vec<usize>,
}

impl<'a> Parts<'a> {
    fn of(whole: &'a [usize]) -> Option<Self> {
        let times = |parts: usize, count: &usize| parts.checked_mul(count + 1);
        let parts = whole.iter().try_fold(1, times).filter(|&parts| parts <= MOST_PARTS)?;
        let mut counts = Vec::with_capacity(parts * whole.len());
        for mut number in 0..parts {
            for count in whole {
                counts.push(number % (count + 1));
                number /= count + 1;
            }
        }
        Some(Self { whole, counts })
    }

    fn len(&self) -> usize {
        self.counts.len() / self.whole.len()
    }

    fn counts(&self, part: usize) -> &[usize] {
        &self.counts[part * self.whole.len()..][..self.whole.len()]
    }

    fn gpus(&self, part: usize) -> usize {
        self.counts(part).iter().sum()
    }

    /// Whether so many tasks can divide a part, if each has as many GPUs as one of `all_tasks` may.
    fn suits(&self, part: usize, tasks: usize, all_tasks: usize) -> bool {
        let all = self.gpus(self.len() - 1);
        (tasks * (all / all_tasks)..=tasks * all.div_ceil(all_tasks)).contains(&self.gpus(part))
    }

    /// The highest score, and each task's position in `bundles`. `add` scores one more task and
    /// its position, or refuses them; it must keep the order of scores.
    fn best<S: Copy + Ord>(
        &self,
        bundles: &[usize],
        tasks: usize,
        start: S,
        add: impl Fn(S, usize, usize) -> Option<S>,
    ) -> Option<(S, Vec<usize>)> {
        // As `[tasks served][part left]`, with the position that the last of them took.
        let mut best: Vec<Vec<Option<(S, usize)>>> = vec![vec![None; self.len()]; tasks + 1];
        best[0][self.len() - 1] = Some((start, 0));
        for task in 0..tasks {
            for left in 0..self.len() {
                let Some((score, _)) = best[task][left] else { continue };
                if !self.suits(left, tasks - task, tasks) {
                    continue;
                }
                for (position, &bundle) in bundles.iter().enumerate() {
                    if self.counts(bundle).iter().zip(self.counts(left)).all(|(a, b)| a <= b)
                        && let Some(score) = add(score, task, position)
                        && best[task + 1][left - bundle].is_none_or(|(rival, _)| score > rival)
                    {
                        best[task + 1][left - bundle] = Some((score, position));
                    }
                }
            }
        }
        let (mut left, mut taken) = (0, vec![0; tasks]);
        for task in (0..tasks).rev() {
            taken[task] = best[task + 1][left]?.1;
            left += bundles[taken[task]];
        }
        Some((best[tasks][0]?.0, taken))
    }
}

/// A team for each task, with the best fit and then the least spread. `None` if there are too many choices.
pub fn best_bundles(
    catalog: &mut Catalog,
    counts: &[usize],
    tasks: usize,
    fit_of: impl Fn(usize, &Kind) -> Fit,
) -> Option<Vec<Team>> {
    let parts = (tasks <= MOST_TASKS).then(|| Parts::of(counts))??;
    let bundles = Vec::from_iter((0..parts.len()).filter(|&part| parts.suits(part, 1, tasks)));
    let kinds = Vec::from_iter(bundles.iter().map(|&part| {
        let bays = (0..).map(BayId).zip(parts.counts(part));
        catalog
            .kind(&Vec::from_iter(bays.flat_map(|(bay, &count)| std::iter::repeat_n(bay, count))))
    }));
    let row = |task| Vec::from_iter(kinds.iter().map(|&kind| fit_of(task, &catalog.kinds[kind])));
    let fits = Vec::from_iter((0..tasks).map(row));

    // A later task can undo an earlier one's lead in the worst fit, so that is settled first.
    let ((_, floor), _) =
        parts.best(&bundles, tasks, (0, usize::MAX), |(near, worst), task, at| {
            let own = fits[task][at].near;
            Some((near + own, worst.min(own)))
        })?;
    let (_, taken) = parts.best(
        &bundles,
        tasks,
        (0, 0, Reverse(0)),
        |(near, close, Reverse(spread)), task, at| {
            let (own, more) = (fits[task][at], catalog.kinds[kinds[at]].spread);
            (own.near >= floor).then_some((
                near + own.near,
                close + own.close,
                Reverse(spread + more),
            ))
        },
    )?;
    Some(taken.into_iter().map(|at| Team { kind: kinds[at], tasks: 1 }).collect())
}
