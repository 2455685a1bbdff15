//! Cuts a team's cores into equal shares that cross as few NUMA domains and L3 caches as it can.

use tinyvec::TinyVec;

use super::layout::{Cell, CellId, Table};
use super::transport::Quota;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Piece {
    pub cell: CellId,
    pub amount: usize,
}

/// Those of a pool or a share ascend by cell.
pub type Pieces = TinyVec<[Piece; 4]>;

pub fn size(pieces: &[Piece]) -> usize {
    pieces.iter().map(|piece| piece.amount).sum()
}

/// Pieces that are handed out from the front.
pub struct Stock<I> {
    first: Option<Piece>,
    rest: I,
}

impl<I: Iterator<Item = Piece>> Stock<I> {
    pub fn of(pieces: I) -> Self {
        Self { first: None, rest: pieces }
    }

    /// Moves the first `wanted` cores, or as many as are left, to `taken`.
    pub fn take(&mut self, mut wanted: usize, taken: &mut Pieces) {
        while wanted > 0
            && let Some(Piece { cell, amount }) = self.first.take().or_else(|| self.rest.next())
        {
            let part = wanted.min(amount);
            taken.extend((part > 0).then_some(Piece { cell, amount: part }));
            self.first = (part < amount).then_some(Piece { cell, amount: amount - part });
            wanted -= part;
        }
    }
}

/// Divides a pool among `tasks`, which is at most its size.
pub fn carve(cells: &Table<CellId, Cell>, pool: &[Piece], tasks: usize) -> Vec<Pieces> {
    let mut shares = Vec::with_capacity(tasks);
    for (domains, tasks) in split(units_by(pool, |cell| cells[cell].numa), tasks) {
        // Joining caches of different domains would trade a cache for a domain.
        let parts = match &domains[..] {
            [domain] => split(units_by(domain, |cell| cells[cell].l3), tasks),
            _ => vec![(domains, tasks)],
        };
        for (units, tasks) in parts {
            let total: usize = units.iter().map(|unit| size(unit)).sum();
            let start = |task: usize| (task * total).div_ceil(tasks);
            let mut stock = Stock::of(units.into_iter().flatten());
            for task in 0..tasks {
                let mut share = Pieces::new();
                stock.take(start(task + 1) - start(task), &mut share);
                share.sort_unstable();
                shares.push(share);
            }
        }
    }
    shares
}

/// Gathers the pieces of each domain, or of each cache, into a unit.
fn units_by<K: PartialEq>(pool: &[Piece], key: impl Fn(CellId) -> K) -> Vec<Pieces> {
    let mut units: Vec<Pieces> = Vec::new();
    for &piece in pool {
        match units.iter_mut().rfind(|unit| key(unit[0].cell) == key(piece.cell)) {
            Some(unit) => unit.push(piece),
            None => units.push(Pieces::from_iter([piece])),
        }
    }
    units
}

/// Splits units into as many parts as it can that each hold a whole number of tasks. Every such
/// part saves one task from crossing a boundary.
fn split(mut units: Vec<Pieces>, tasks: usize) -> Vec<(Vec<Pieces>, usize)> {
    let mut sizes: Vec<usize> = units.iter().map(|unit| size(unit)).collect();
    let cores = sizes.iter().sum();
    let mut rest = Rest { cores, tasks, least: cores / tasks };
    let mut parts = Vec::new();
    let mut width = 1;
    while 2 * width <= units.len() && rest.tasks > 1 {
        let Some((chosen, possible)) = rest.find_part(&sizes, width) else {
            width += 1;
            continue;
        };
        let (mut part, mut cores) = (Vec::with_capacity(width), 0);
        for (removed, unit) in chosen.into_iter().enumerate() {
            part.push(units.remove(unit - removed));
            cores += sizes.remove(unit - removed);
        }
        let tasks = rest.choose(cores, possible, &sizes);
        rest.cores -= cores;
        rest.tasks -= tasks;
        parts.push((part, tasks));
    }
    parts.push((units, rest.tasks));
    parts
}

/// What is still to be divided, in shares of `least` or one more.
struct Rest {
    cores: usize,
    tasks: usize,
    least: usize,
}

impl Rest {
    /// How many tasks can have exactly `cores`, and leave the others their due.
    fn tasks_for(&self, cores: usize) -> Option<Quota> {
        let (small, large, others) = (self.least, self.least + 1, self.cores - cores);
        let least = cores.div_ceil(large).max(self.tasks.saturating_sub(others / small));
        let most = (cores / small).min(self.tasks.checked_sub(others.div_ceil(large))?);
        (least <= most).then_some(Quota { least, most })
    }

    /// A part's fair number of tasks, or the nearest that lets the other units stand alone too.
    fn choose(&self, cores: usize, possible: Quota, others: &[usize]) -> usize {
        let most_elsewhere = others.iter().map(|size| size / self.least).sum();
        let least_elsewhere = others.iter().map(|size| size.div_ceil(self.least + 1)).sum();
        let fair = (cores * self.tasks + self.cores / 2) / self.cores;
        fair.max(self.tasks.saturating_sub(most_elsewhere))
            .min(self.tasks.saturating_sub(least_elsewhere))
            .clamp(possible.least, possible.most)
    }

    /// Finds `width` units that hold a whole number of tasks, adjacent ones if possible.
    fn find_part(&self, sizes: &[usize], width: usize) -> Option<(Vec<usize>, Quota)> {
        const SCATTERED_TRIES: usize = 500;
        let mut cores: usize = sizes[..width - 1].iter().sum();
        for first in 0..=sizes.len() - width {
            cores += sizes[first + width - 1];
            if let Some(tasks) = self.tasks_for(cores) {
                return Some(((first..first + width).collect(), tasks));
            }
            cores -= sizes[first];
        }
        if sizes.iter().all(|&size| size == sizes[0]) {
            return None;
        }
        let mut chosen: Vec<usize> = (0..width).collect();
        for _ in 0..SCATTERED_TRIES / width {
            let movable = (0..width).rfind(|&place| chosen[place] < sizes.len() - width + place)?;
            chosen[movable] += 1;
            for place in movable + 1..width {
                chosen[place] = chosen[place - 1] + 1;
            }
            if let Some(tasks) = self.tasks_for(chosen.iter().map(|&unit| sizes[unit]).sum()) {
                return Some((chosen, tasks));
            }
        }
        None
    }
}
