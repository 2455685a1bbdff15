//! What `flux run` would be given for its flags, on idle nodes.

use super::spread::Part;
use crate::cli::output::counted;
use crate::launcher::flux::RankResources;
use crate::schedule::{Demand, Layout, choose};
use crate::{IdSet, Rank, Result, bail, limits};

#[derive(Default, PartialEq, clap::Args)]
#[group(id = "request", multiple = true, conflicts_with_all = ["cores", "gpus", "resources"])]
pub struct Request {
    /// Nodes, as for `flux run` [default: the fewest that do]
    #[arg(short = 'N', long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=limits::NODES as i64))]
    pub nodes: Option<u32>,
    /// Cores for each task [default: 1]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub cores_per_task: Option<u32>,
    /// GPUs for each task [default: 0]
    #[arg(short, long, value_name = "N")]
    gpus_per_task: Option<u32>,
    /// Hold whole nodes
    #[arg(short = 'x', long, requires = "nodes")]
    exclusive: bool,
}

impl Request {
    pub fn is_given(&self) -> bool {
        *self != Self::default()
    }

    /// `whole` is what one node has. Without a number of tasks, each node is held whole for one. A
    /// scheduler with a `layout` chooses ids by it, and any other gives the lowest.
    pub fn parts(
        &self,
        tasks: Option<usize>,
        whole: &RankResources,
        layout: Option<&Layout>,
    ) -> Result<Vec<Part>> {
        let (cores, gpus) =
            (self.cores_per_task.unwrap_or(1) as usize, self.gpus_per_task.unwrap_or(0) as usize);
        let is_exclusive = self.exclusive || tasks.is_none() && self.nodes.is_some();
        let tasks = tasks.unwrap_or(self.nodes.unwrap_or(1) as usize);
        let room = (whole.cores.len() / cores)
            .min(whole.gpus.len().checked_div(gpus).unwrap_or(usize::MAX));
        let nodes = self.nodes.map_or(tasks.div_ceil(room.max(1)), |nodes| nodes as usize);
        if tasks < nodes.max(1) || nodes > limits::NODES {
            bail!(
                "cannot place {} on {}; give each node at least one",
                counted(tasks, "task"),
                counted(nodes, "node")
            );
        }
        if tasks.div_ceil(nodes) > room {
            bail!(
                "a node has {} and {}, which is too few for {} of -c{cores} -g{gpus}",
                counted(whole.cores.len(), "core"),
                counted(whole.gpus.len(), "GPU"),
                counted(tasks.div_ceil(nodes), "task")
            );
        }
        let part = |(ranks, tasks): (std::ops::Range<usize>, usize)| {
            let first = RankResources {
                cores: whole.cores.iter().take(tasks * cores).collect(),
                gpus: whole.gpus.iter().take(tasks * gpus).collect(),
            };
            let (free_cores, free_gpus) =
                (whole.cores.iter().collect(), whole.gpus.iter().collect());
            let demand =
                Demand { tasks, cores_per_task: cores, gpus_per_task: gpus, free_cores, free_gpus };
            let near = layout.map(|layout| choose(layout, &demand)).map(|choice| RankResources {
                cores: choice.cores.into_iter().collect(),
                gpus: choice.gpus.into_iter().collect(),
            });
            let first = near
                .filter(|near| near.cores.within(&whole.cores).len() == first.cores.len())
                .unwrap_or(first);
            let ranks = (nodes > 1).then(|| IdSet::from_iter(ranks.map(|rank| Rank(rank as u32))));
            Part {
                ranks,
                resources: if is_exclusive { whole.clone() } else { first },
                tasks,
                first_task: 0,
            }
        };
        let (each, fuller) = (tasks / nodes, tasks % nodes);
        let groups = match self.nodes {
            Some(_) => [(0..fuller, each + 1), (fuller..nodes, each)],
            None => [(0..tasks / room, room), (tasks / room..nodes, tasks % room)],
        };
        Ok(groups.into_iter().filter(|(ranks, _)| !ranks.is_empty()).map(part).collect())
    }
}
