//! What `flux run` would be given for its flags, on idle nodes and by Flux's usual scheduler.

use super::spread::Part;
use crate::cli::output::counted;
use crate::launcher::flux::RankResources;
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
    #[arg(short = 'x', long)]
    exclusive: bool,
}

impl Request {
    pub fn is_given(&self) -> bool {
        *self != Self::default()
    }

    /// `whole` is what one node has. Without a number of tasks, each node is held whole for one.
    pub fn parts(&self, tasks: Option<usize>, whole: &RankResources) -> Result<Vec<Part>> {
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
            let ranks = (nodes > 1).then(|| IdSet::from_iter(ranks.map(|rank| Rank(rank as u32))));
            Part {
                ranks,
                resources: if is_exclusive { whole.clone() } else { first },
                tasks,
                first_task: 0,
            }
        };
        let (each, fuller) = (tasks / nodes, tasks % nodes);
        let groups = [(0..fuller, each + 1), (fuller..nodes, each)];
        Ok(groups.into_iter().filter(|(ranks, _)| !ranks.is_empty()).map(part).collect())
    }
}
