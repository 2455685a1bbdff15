//! An exact solver for the transportation problem, by successive shortest paths.
//!
//! It works on amounts, so its time depends on the number of regions and teams, not of cores.

use super::score::Demerits;

/// Demerits packed into one number, so that they can be added and subtracted.
type Cost = i128;

/// Dearer than any sum of real costs.
const FORBIDDEN: Cost = 1 << 120;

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

/// Each field has room for the sum along the longest path. `skew` is how far a row and a column
/// are from each other in their lists, which keeps ties in order.
fn cost(demerits: Demerits, skew: Cost) -> Cost {
    ((demerits.not_near as Cost) << 96)
        + ((demerits.short as Cost) << 84)
        + ((demerits.not_close as Cost) << 62)
        + ((demerits.distance as Cost) << 32)
        + skew.pow(2)
}

/// Sends every row's supply to the columns with the fewest demerits. Returns `[row][column]`.
///
/// The total supply must lie within the columns' total quota.
pub fn solve(
    supply: &[usize],
    quotas: &[Quota],
    demerits: impl Fn(usize, usize) -> Demerits,
) -> Vec<Vec<usize>> {
    let (rows, columns, total) = (supply.len(), quotas.len(), supply.iter().sum::<usize>());
    // A column's optional part becomes a column of its own, which an extra row may fill for free.
    let mut room: Vec<usize> = quotas.iter().map(|quota| quota.least).collect();
    let has_optional = room.iter().sum::<usize>() < total;
    if has_optional {
        room.extend(quotas.iter().map(|quota| quota.most - quota.least));
    }
    let spare = room.iter().sum::<usize>() - total;

    let along = |position: usize, length: usize| ((2 * position + 1) * 512 / length) as Cost;
    let mut costs = Vec::with_capacity((rows + 1) * room.len());
    for row in 0..rows {
        for column in 0..columns {
            costs.push(cost(demerits(row, column), along(row, rows) - along(column, columns)));
        }
        if has_optional {
            costs.extend_from_within(costs.len() - columns..);
        }
    }
    costs.extend((0..room.len()).map(|column| if column < columns { FORBIDDEN } else { 0 }));
    let (price, flows) = (vec![0; room.len()], vec![Vec::new(); room.len()]);
    let mut network = Network { costs, room, price, flows };
    for (row, mut left) in supply.iter().copied().chain([spare]).enumerate() {
        while left > 0 {
            left -= network.send(row, left);
        }
    }

    let mut amounts = vec![vec![0; columns]; rows];
    for (column, flows) in network.flows.iter().enumerate() {
        for flow in flows.iter().filter(|flow| flow.row < rows) {
            amounts[flow.row][column % columns] += flow.amount;
        }
    }
    amounts
}

/// Invariant: a row sends only to the columns where its cost plus the column's price is least.
struct Network {
    costs: Vec<Cost>,
    room: Vec<usize>,
    price: Vec<Cost>,
    /// Into each column.
    flows: Vec<Vec<Flow>>,
}

#[derive(Clone, Copy)]
struct Flow {
    row: usize,
    amount: usize,
}

/// The cheapest known way into a column: from `row`, which gives up what it sends to `from`.
#[derive(Clone, Copy)]
struct Step {
    cost: Cost,
    row: usize,
    from: Option<usize>,
    is_final: bool,
}

impl Network {
    fn priced(&self, row: usize, column: usize) -> Cost {
        self.costs[row * self.room.len() + column] + self.price[column]
    }

    /// Sends up to `most` from a row along the cheapest path to a column with room.
    fn send(&mut self, source: usize, most: usize) -> usize {
        let columns = 0..self.room.len();
        let direct = |cost| Step { cost, row: source, from: None, is_final: false };
        let mut steps = Vec::from_iter(columns.clone().map(|to| direct(self.priced(source, to))));
        let end = loop {
            let open = columns.clone().filter(|&column| !steps[column].is_final);
            let nearest = open.min_by_key(|&column| (steps[column].cost, self.room[column] == 0));
            let nearest = nearest.expect("the columns have room for the whole supply");
            if self.room[nearest] > 0 {
                break nearest;
            }
            steps[nearest].is_final = true;
            for &Flow { row, .. } in &self.flows[nearest] {
                let base = steps[nearest].cost - self.priced(row, nearest);
                for (column, step) in steps.iter_mut().enumerate() {
                    if !step.is_final && base + self.priced(row, column) < step.cost {
                        let cost = base + self.priced(row, column);
                        *step = Step { cost, row, from: Some(nearest), is_final: false };
                    }
                }
            }
        };
        for (price, step) in self.price.iter_mut().zip(&steps).filter(|(_, step)| step.is_final) {
            *price += steps[end].cost - step.cost;
        }

        let path = Vec::from_iter(std::iter::successors(Some(end), |&column| steps[column].from));
        let mut amount = most.min(self.room[end]);
        for pair in path.windows(2) {
            amount = amount.min(*self.sent(steps[pair[0]].row, pair[1]));
        }
        for &column in &path {
            let Step { row, from, .. } = steps[column];
            *self.sent(row, column) += amount;
            if let Some(from) = from {
                *self.sent(row, from) -= amount;
                self.flows[from].retain(|flow| flow.amount > 0);
            }
        }
        self.room[end] -= amount;
        amount
    }

    fn sent(&mut self, row: usize, column: usize) -> &mut usize {
        let flows = &mut self.flows[column];
        let position = flows.iter().position(|flow| flow.row == row).unwrap_or_else(|| {
            flows.push(Flow { row, amount: 0 });
            flows.len() - 1
        });
        &mut flows[position].amount
    }
}
