//! Trades cores between pairs of tasks while that saves a NUMA domain or an L3 cache, and costs
//! no locality.

use super::carve::{Piece, Pieces, Stock, size};
use super::score::Demerits;
use super::teams::{Catalog, KindId};

/// Limits the time on nodes with hundreds of caches.
const MOST_WORK: usize = 200_000;

#[derive(PartialEq)]
pub struct Draft {
    pub kind: KindId,
    pub share: Pieces,
}

impl Draft {
    pub fn near_cores(&self, catalog: &Catalog) -> usize {
        self.share
            .iter()
            .filter(|piece| catalog.is_near(self.kind, piece.cell))
            .map(|piece| piece.amount)
            .sum()
    }
}

/// Within each team, trades far cores for near ones until every task has `floor` of those.
pub fn lift(catalog: &Catalog, team: &mut [Draft], floor: usize) {
    let first = |draft: &Draft, is_near: bool| {
        draft.share.iter().copied().find(|piece| catalog.is_near(draft.kind, piece.cell) == is_near)
    };
    let mut donors = 0..team.len();
    let mut rich = donors.next();
    for poor in 0..team.len() {
        while let Some(lack @ 1..) = floor.checked_sub(team[poor].near_cores(catalog))
            && let Some(donor) = rich
        {
            let surplus = team[donor].near_cores(catalog).saturating_sub(floor);
            let Some((near, far)) =
                first(&team[donor], true).zip(first(&team[poor], false)).filter(|_| surplus > 0)
            else {
                rich = donors.next();
                continue;
            };
            let amount = lack.min(surplus).min(near.amount).min(far.amount);
            let (near, far) = ([Piece { amount, ..near }], [Piece { amount, ..far }]);
            (team[poor], team[donor]) =
                (traded(&team[poor], &far, &near), traded(&team[donor], &near, &far));
        }
    }
}

/// Each task with GPUs is to have `floor` near cores.
pub fn demerits<'a>(
    catalog: &Catalog,
    floor: usize,
    drafts: impl IntoIterator<Item = &'a Draft>,
) -> Demerits {
    let cells = &catalog.layout.cells;
    let mut demerits = Demerits::default();
    for draft @ Draft { kind, share } in drafts {
        if !catalog.kinds[*kind].bundle.is_empty() {
            demerits.short += floor.saturating_sub(draft.near_cores(catalog));
        }
        for (position, piece) in share.iter().enumerate() {
            let cell = &cells[piece.cell];
            let earlier = || share[..position].iter().rev().map(|other| &cells[other.cell]);
            let is_new_cache = !cell.repeats_cache || earlier().all(|other| other.l3 != cell.l3);
            demerits.add(piece.amount, catalog.kinds[*kind].proximity[cell.region]);
            demerits.domains += usize::from(earlier().all(|other| other.numa != cell.numa));
            demerits.caches += usize::from(is_new_cache);
        }
    }
    demerits
}

/// Returns its work.
pub fn polish(catalog: &Catalog, floor: usize, drafts: &mut [Draft]) -> usize {
    let least = drafts.iter().map(|draft| size(&draft.share)).min().unwrap_or(0);
    let mut polisher = Polisher { catalog, floor, least, work: 0, best: None };
    let mut has_improved = true;
    while has_improved {
        has_improved = false;
        for giver in 0..drafts.len() {
            for taker in 0..drafts.len() {
                if drafts[giver].share.len() < 2 || polisher.work > MOST_WORK {
                    break;
                }
                polisher.work += 1;
                // Tasks that are alike lie side by side, and the first has just been tried.
                let is_repeated =
                    taker > 0 && taker - 1 != giver && drafts[taker] == drafts[taker - 1];
                if giver != taker
                    && !is_repeated
                    && let Some(better) = polisher.best_trade(&drafts[giver], &drafts[taker])
                {
                    [drafts[giver], drafts[taker]] = better;
                    has_improved = true;
                }
            }
        }
    }
    polisher.work
}

struct Polisher<'a> {
    catalog: &'a Catalog<'a>,
    floor: usize,
    /// Every share has this size, or one more.
    least: usize,
    work: usize,
    /// The giver and the taker at hand, after the best of their trades so far.
    best: Option<(Demerits, [Draft; 2])>,
}

impl Polisher<'_> {
    /// The giver leaves a cell or a domain that the taker is in too, and is paid from elsewhere.
    fn best_trade(&mut self, giver: &Draft, taker: &Draft) -> Option<[Draft; 2]> {
        let cells = &self.catalog.layout.cells;
        for (position, piece) in giver.share.iter().enumerate() {
            let cell = &cells[piece.cell];
            let in_cache = |other: &Piece| cells[other.cell].l3 == cell.l3;
            if cell.l3.is_some() && taker.share.iter().any(in_cache) {
                self.try_giving(giver, taker, |other| other.cell == piece.cell);
            }
            let in_domain = |other: &Piece| cells[other.cell].numa == cell.numa;
            if taker.share.iter().any(in_domain)
                && !giver.share.iter().all(in_domain)
                && !giver.share[..position].iter().any(in_domain)
            {
                self.try_giving(giver, taker, in_domain);
            }
        }
        let (lowest, after) = self.best.take()?;
        (lowest < demerits(self.catalog, self.floor, [giver, taker])).then_some(after)
    }

    /// Tries the ways to pay for some pieces that leave both shares fair.
    fn try_giving(&mut self, giver: &Draft, taker: &Draft, is_given: impl Fn(&Piece) -> bool) {
        let numa = |piece: &Piece| self.catalog.layout.cells[piece.cell].numa;
        let given: Pieces = giver.share.iter().copied().filter(&is_given).collect();
        let mut offered = taker.share.clone();
        offered.retain(|piece| !is_given(piece));
        // Cores of a domain that the giver is in already come first.
        offered.sort_by_key(|piece| giver.share.iter().all(|own| numa(own) != numa(piece)));
        let kept = size(&giver.share) - size(&given);
        let total = size(&giver.share) + size(&taker.share);
        let fair = self.least..=self.least + 1;
        for new_size in fair.clone().filter(|&own| own >= kept && fair.contains(&(total - own))) {
            for first in 0..offered.len().max(1) {
                self.work += giver.share.len() + taker.share.len();
                let stock = offered[first..].iter().chain(&offered[..first]).copied();
                let mut paid = Pieces::new();
                Stock::of(stock).take(new_size - kept, &mut paid);
                if kept + size(&paid) < new_size || self.work > MOST_WORK {
                    break;
                }
                let after = [traded(giver, &given, &paid), traded(taker, &paid, &given)];
                let demerits = demerits(self.catalog, self.floor, &after);
                if self.best.as_ref().is_none_or(|(lowest, _)| demerits < *lowest) {
                    self.best = Some((demerits, after));
                }
            }
        }
    }
}

fn traded(draft: &Draft, given: &[Piece], received: &[Piece]) -> Draft {
    let mut share = draft.share.clone();
    for &piece in received {
        match share.binary_search_by_key(&piece.cell, |own| own.cell) {
            Ok(position) => share[position].amount += piece.amount,
            Err(position) => share.insert(position, piece),
        }
    }
    for own in &mut share {
        own.amount -= given.iter().find(|gone| gone.cell == own.cell).map_or(0, |gone| gone.amount);
    }
    share.retain(|own| own.amount > 0);
    Draft { kind: draft.kind, share }
}
