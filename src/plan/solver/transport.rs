//! An exact solver for the transportation problem, by successive shortest paths.
//!
//! It works on amounts, so its time depends on the number of regions and teams, not of cores.

use tinyvec::TinyVec;

use super::score::Demerits;

/// Demerits packed into one number, so that they can be added and subtracted.
type Cost = i128;

/// Dearer than any sum of real costs.
const FORBIDDEN: Cost = 1 << 120;

/// In a larger table ties stay ties, as ordering them lengthens every path.
const MOST_ORDERED: usize = 64 * 64;

/// The least and the most that something takes.
#[derive(Clone, Copy)]
pub struct Quota {
    pub least: usize,
    pub most: usize,
}

impl Quota {
    pub const ONE: Self = Self { least: 1, most: 1 };

    pub fn times(self, count: usize) -> Self {
        Self { least: self.least * count, most: self.most * count }
    }
}

/// What a solution is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Only its near and close cores count, which is quicker.
    Judging,
    Placing,
}

/// Each field has room for the sum along the longest path. `skew` is how far a row and a column
/// are from each other in their lists, which keeps ties in order.
fn cost(demerits: Demerits, skew: usize) -> Cost {
    ((demerits.not_near as Cost) << 96)
        + ((demerits.short as Cost) << 84)
        + ((demerits.not_close as Cost) << 62)
        + ((demerits.distance as Cost) << 32)
        + skew.pow(2) as Cost
}

/// Sends every row's supply to the columns with the fewest demerits. Returns `[row][column]`.
///
/// The total supply must lie within the columns' total quota.
pub fn solve(
    supply: &[usize],
    quotas: &[Quota],
    purpose: Purpose,
    demerits: impl Fn(usize, usize) -> Demerits,
) -> Vec<Vec<usize>> {
    let (rows, columns, total) = (supply.len(), quotas.len(), supply.iter().sum::<usize>());
    // A column's optional part becomes a sink of its own, which an extra row may fill for free.
    let has_optional = quotas.iter().map(|quota| quota.least).sum::<usize>() < total;
    let required = quotas.iter().map(|quota| quota.least).enumerate();
    let optional = quotas.iter().map(|quota| quota.most - quota.least).enumerate();
    let mut sinks = Vec::from_iter(required.filter_map(Sink::with_room));
    let first_optional = sinks.len();
    if has_optional {
        sinks.extend(optional.filter_map(Sink::with_room));
    }
    let spare = sinks.iter().map(|sink| sink.room).sum::<usize>() - total;

    let scale = if purpose == Purpose::Placing && rows * columns <= MOST_ORDERED { 512 } else { 0 };
    let along = |length: usize| (0..length).map(move |at| (2 * at + 1) * scale / length);
    let column_places = Vec::from_iter(along(columns));
    let mut costs = Vec::with_capacity((rows + 1) * sinks.len());
    for (row, place) in along(rows).enumerate() {
        costs.extend(sinks.iter().map(|&Sink { column, .. }| {
            let mut demerits = demerits(row, column);
            if purpose == Purpose::Judging {
                demerits.distance = 0;
            }
            cost(demerits, place.abs_diff(column_places[column]))
        }));
    }
    costs.extend((0..sinks.len()).map(|sink| if sink < first_optional { FORBIDDEN } else { 0 }));
    let mut network = Network { costs, sinks, steps: Vec::new() };
    for (row, mut left) in supply.iter().copied().chain([spare]).enumerate() {
        while left > 0 {
            left -= network.send(row, left);
        }
    }

    let mut amounts = vec![vec![0; columns]; rows];
    for sink in &network.sinks {
        for flow in sink.flows.iter().filter(|flow| flow.row < rows) {
            amounts[flow.row][sink.column] += flow.amount;
        }
    }
    amounts
}

/// Invariant: a row sends only to the sinks where its cost plus the sink's price is least.
struct Network {
    /// As `[row][sink]`.
    costs: Vec<Cost>,
    sinks: Vec<Sink>,
    /// For each sink, in the search for one path.
    steps: Vec<Step>,
}

/// The required or the optional part of a column.
struct Sink {
    column: usize,
    room: usize,
    price: Cost,
    flows: TinyVec<[Flow; 1]>,
    /// How many searches have passed through it, and 0 while it has room. Among equals the least comes
    /// first, which keeps later searches out of dead ends.
    crowding: usize,
}

impl Sink {
    fn with_room((column, room): (usize, usize)) -> Option<Self> {
        (room > 0).then(|| Self { column, room, price: 0, flows: TinyVec::new(), crowding: 0 })
    }
}

#[derive(Clone, Copy, Default)]
struct Flow {
    row: usize,
    amount: usize,
}

/// The cheapest known way into a sink: from `row`, which gives up what it sends to `from`.
#[derive(Clone, Copy)]
struct Step {
    cost: Cost,
    row: usize,
    from: Option<usize>,
    is_final: bool,
}

impl Network {
    /// Tries the ways on from a row that is reached at the cost of `base`. Returns the nearest sink
    /// that is not final.
    fn relax(&mut self, row: usize, from: Option<usize>, base: Cost) -> usize {
        let costs = &self.costs[row * self.sinks.len()..];
        let (mut nearest, mut least) = (None, (Cost::MAX, 0));
        for (at, ((step, sink), cost)) in
            self.steps.iter_mut().zip(&self.sinks).zip(costs).enumerate()
        {
            if step.is_final {
                continue;
            }
            let cost = base + cost + sink.price;
            if cost < step.cost {
                *step = Step { cost, row, from, is_final: false };
            }
            if (step.cost, sink.crowding) < least {
                (nearest, least) = (Some(at), (step.cost, sink.crowding));
            }
        }
        nearest.expect("the sinks have room for the whole supply")
    }

    /// Sends up to `most` from a row along the cheapest path to a sink with room.
    fn send(&mut self, source: usize, most: usize) -> usize {
        self.steps.clear();
        let unreached = Step { cost: Cost::MAX, row: source, from: None, is_final: false };
        self.steps.resize(self.sinks.len(), unreached);
        let mut end = self.relax(source, None, 0);
        while self.sinks[end].room == 0 {
            let full = end;
            self.steps[full].is_final = true;
            self.sinks[full].crowding += 1;
            for flow in 0..self.sinks[full].flows.len() {
                let row = self.sinks[full].flows[flow].row;
                let given_up = self.costs[row * self.sinks.len() + full] + self.sinks[full].price;
                end = self.relax(row, Some(full), self.steps[full].cost - given_up);
            }
        }
        let steps = std::mem::take(&mut self.steps);
        for (sink, step) in self.sinks.iter_mut().zip(&steps).filter(|(_, step)| step.is_final) {
            sink.price += steps[end].cost - step.cost;
        }

        let path = Vec::from_iter(std::iter::successors(Some(end), |&sink| steps[sink].from));
        let mut amount = most.min(self.sinks[end].room);
        for pair in path.windows(2) {
            amount = amount.min(*self.sent(steps[pair[0]].row, pair[1]));
        }
        for &sink in &path {
            let Step { row, from, .. } = steps[sink];
            *self.sent(row, sink) += amount;
            if let Some(from) = from {
                *self.sent(row, from) -= amount;
                self.sinks[from].flows.retain(|flow| flow.amount > 0);
            }
        }
        self.sinks[end].room -= amount;
        self.sinks[end].crowding = usize::from(self.sinks[end].room == 0);
        self.steps = steps;
        amount
    }

    fn sent(&mut self, row: usize, sink: usize) -> &mut usize {
        let flows = &mut self.sinks[sink].flows;
        let position = flows.iter().position(|flow| flow.row == row).unwrap_or_else(|| {
            flows.push(Flow { row, amount: 0 });
            flows.len() - 1
        });
        &mut flows[position].amount
    }
}
