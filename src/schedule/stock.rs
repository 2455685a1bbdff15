//! What is still free on a node while one job's ids are chosen, and what each core is worth to the
//! GPUs that are left.

use super::layout::{Bay, Layout};
use crate::{CoreId, GpuId, IdSet};

pub struct Stock<'a> {
    pub layout: &'a Layout,
    pub cells: Vec<Cell>,
    /// How many cores are free in each domain.
    pub domains: Vec<usize>,
    /// At the positions of the layout's bays.
    pub bays: Vec<FreeBay>,
    pub claims: Vec<Claim>,
}

pub struct Cell {
    /// The lowest comes last.
    pub free: Vec<CoreId>,
    /// Any of its cores, free or not.
    pub sample: CoreId,
    pub domain: usize,
    /// The claims on its cores, by the ring that makes them.
    claims: [Vec<usize>; 2],
}

pub struct FreeBay {
    /// The lowest comes last.
    pub free: Vec<GpuId>,
    /// Its claims on its closest and on its near cores.
    pub claims: [usize; 2],
}

/// Some cores, and the GPUs whose later jobs will want them.
#[derive(Default)]
pub struct Claim {
    pub free_cores: usize,
    pub free_gpus: usize,
    all_cores: usize,
    all_gpus: usize,
}

/// What taking one more core would leave each free GPU beside it, the least harm first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Harm {
    /// There is no such GPU.
    #[default]
    None,
    /// At least half of what it has on an idle node.
    LeavesHalf,
    LeavesOne,
    LeavesNone,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Worth {
    pub harm: Harm,
    /// From [`Claim::scarcity`].
    pub scarcity: usize,
}

impl Claim {
    /// Free GPUs for each free core, scaled, if so many of each were taken.
    pub fn scarcity(&self, cores: usize, gpus: usize) -> usize {
        const SCALE: usize = 1 << 20;
        match (self.free_gpus.saturating_sub(gpus), self.free_cores.saturating_sub(cores)) {
            (0, _) => 0,
            (_, 0) => usize::MAX,
            (gpus, cores) => SCALE * gpus / cores,
        }
    }

    fn worth(&self) -> Worth {
        let left = self.free_cores.saturating_sub(1);
        let harm = if self.free_gpus == 0 {
            Harm::None
        } else if left < self.free_gpus {
            Harm::LeavesNone
        } else if 2 * left * self.all_gpus < self.all_cores * self.free_gpus {
            Harm::LeavesOne
        } else {
            Harm::LeavesHalf
        };
        Worth { harm, scarcity: self.scarcity(0, 0) }
    }
}

fn descending<T>(ids: impl Iterator<Item = T>) -> Vec<T> {
    let mut ids = Vec::from_iter(ids);
    ids.reverse();
    ids
}

impl<'a> Stock<'a> {
    pub fn new(layout: &'a Layout, cores: &IdSet<CoreId>, gpus: &IdSet<GpuId>) -> Self {
        // Bays with the same cores in a ring compete for them, and so share that claim.
        let (mut claimed, mut claims, mut bays) = (Vec::new(), Vec::<Claim>::new(), Vec::new());
        for bay in &layout.bays {
            let free = descending(bay.gpus.within(gpus).iter());
            let own = [Bay::CLOSEST, Bay::NEAR].map(|ring| {
                let wanted = (ring, &bay.rings[ring]);
                let known = claimed.iter().position(|other| *other == wanted);
                let claim = known.unwrap_or_else(|| {
                    let (all_cores, free_cores) = (wanted.1.len(), wanted.1.within(cores).len());
                    claims.push(Claim { all_cores, free_cores, ..Claim::default() });
                    claimed.push(wanted);
                    claims.len() - 1
                });
                claims[claim].all_gpus += bay.gpus.len();
                claims[claim].free_gpus += free.len();
                claim
            });
            bays.push(FreeBay { free, claims: own });
        }
        let (mut cells, mut domains) = (Vec::new(), vec![0; layout.domains.len()]);
        for (domain, own) in layout.domains.iter().enumerate() {
            for (cell, sample) in own.iter().filter_map(|cell| Some((cell, cell.first()?))) {
                let free = descending(cell.within(cores).iter());
                domains[domain] += free.len();
                let mut claims = [Vec::new(), Vec::new()];
                for (claim, &(ring, wanted)) in claimed.iter().enumerate() {
                    if wanted.contains(sample) {
                        claims[ring].push(claim);
                    }
                }
                cells.push(Cell { free, sample, domain, claims });
            }
        }
        Self { layout, cells, domains, bays, claims }
    }

    /// What a cell's cores are worth to the free GPUs that have them in a ring.
    pub fn worth(&self, cell: &Cell, ring: usize) -> Worth {
        cell.claims[ring].iter().map(|&claim| self.claims[claim].worth()).max().unwrap_or_default()
    }

    pub fn take_core(&mut self, cell: usize) -> Option<CoreId> {
        let cell = &mut self.cells[cell];
        let core = cell.free.pop()?;
        self.domains[cell.domain] -= 1;
        for &claim in cell.claims.iter().flatten() {
            self.claims[claim].free_cores -= 1;
        }
        Some(core)
    }

    pub fn take_gpu(&mut self, bay: usize) -> Option<GpuId> {
        let gpu = self.bays[bay].free.pop()?;
        for claim in self.bays[bay].claims {
            self.claims[claim].free_gpus -= 1;
        }
        Some(gpu)
    }
}
