//! What placements are compared by. Fields are in order of importance, which `Ord` follows.

/// Where a core is, as seen from a task's GPUs.
#[derive(Clone, Copy, PartialEq)]
pub struct Proximity {
    pub is_near: bool,
    pub is_close: bool,
    /// From the nearest of them.
    pub distance: u32,
}

/// Counts of near and of close cores. More is better.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fit {
    pub near: usize,
    /// The near cores of the task that has the fewest.
    pub worst: usize,
    pub close: usize,
}

impl Fit {
    /// Of so many cores in each region, which are seen so. It leaves `worst` at zero.
    pub fn of(cores: impl IntoIterator<Item = usize>, seen: &[Proximity]) -> Self {
        let mut fit = Self::default();
        for (cores, proximity) in cores.into_iter().zip(seen) {
            fit.near += cores * usize::from(proximity.is_near);
            fit.close += cores * usize::from(proximity.is_close);
        }
        fit
    }

    pub fn capped(self, cap: Self) -> Self {
        Self {
            near: self.near.min(cap.near),
            worst: self.worst.min(cap.worst),
            close: self.close.min(cap.close),
        }
    }
}

/// Rules 1 to 4, summed over some tasks. Less is better.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Demerits {
    pub not_near: usize,
    /// By how much tasks fall short of the near cores that each is to have.
    pub short: usize,
    pub not_close: usize,
    pub domains: usize,
    pub caches: usize,
    /// Only the search counts this, since nothing else changes a task's GPUs.
    pub spread: usize,
    pub distance: usize,
}

impl Demerits {
    pub fn add(&mut self, cores: usize, proximity: Proximity) {
        self.not_near += cores * usize::from(!proximity.is_near);
        self.not_close += cores * usize::from(!proximity.is_close);
        self.distance += cores * proximity.distance as usize;
    }
}

/// The best result of `solve`, which tries to give each task a floor of near cores and says what the
/// worst one got. None can get more than `most`. `best` is its result without a floor.
pub fn with_highest_floor<T>(
    mut most: usize,
    mut best: (T, usize),
    solve: impl Fn(usize) -> (T, usize),
) -> (T, usize) {
    // The bound is usually reached, so it is tried first.
    let mut floor = most;
    while best.1 < most {
        match solve(floor) {
            (better, worst) if worst >= floor => best = (better, worst),
            _ => most = floor - 1,
        }
        floor = (best.1 + 1 + most) / 2;
    }
    best
}

/// The best fit that `solve` reaches with any floor, which is at most `bound`. If that is less than
/// `rival`, any fit that is less too.
pub fn best_fit(bound: Fit, rival: Fit, solve: impl Fn(usize) -> Fit) -> Fit {
    // The bound is usually reached. If not, no lower floor has more near cores.
    let fit = solve(bound.worst);
    if fit.worst >= bound.worst || (Fit { near: fit.near, worst: bound.worst - 1, ..bound }) < rival
    {
        return fit;
    }
    let with_worst = |floor| {
        let fit = solve(floor);
        (fit, fit.worst)
    };
    with_highest_floor(bound.worst - 1, with_worst(0), with_worst).0
}
