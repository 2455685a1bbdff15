//! Draws a node: a box for each NUMA domain with its cores, GPUs and NICs, coloured by task.

use serde::{Deserialize, Serialize};

use super::output::{counted, listed};
use super::svg::{ALARM, Area, HEADING, Svg, TITLE, faint, filled};
use crate::node::{Fabric, Gpu, Locality, Node};
use crate::plan::{Nearness, Placement, TaskPlan};
use crate::{CoreId, IdSet, NumaId, Rank, join};

const WIDTH: f64 = 960.0;
const MARGIN: f64 = 12.0;
const BOX: f64 = (WIDTH - 3.0 * MARGIN) / 2.0;
const CORE: f64 = 26.0;
const CHIP: (f64, f64) = (142.0, 34.0);
const IDLE: &str = "#ffffff";
const OUTLINE: &str = r##"stroke="#7b8794""##;
const COLOURS: [&str; 12] = [
    "#9ecae1", "#fdd0a2", "#a1d99b", "#d4b9da", "#ffed6f", "#8dd3c7", "#fbb4c4", "#c7b299",
    "#b3b8f0", "#d9ef8b", "#f6a97a", "#b8c4cc",
];

/// A task, and what is drawn in its colour.
#[derive(Clone, Serialize, Deserialize)]
pub struct Holder {
    pub rank: Rank,
    pub cores: IdSet<CoreId>,
    pub gpus: Vec<Gpu>,
}

impl Holder {
    pub fn all_of(Placement { job, plan, .. }: &Placement) -> Vec<Self> {
        let holder = |(rank, task): (Rank, &TaskPlan)| Self {
            rank,
            cores: task.cores.clone(),
            gpus: task.devices(job).into_iter().cloned().collect(),
        };
        (0..).map(Rank).zip(&plan.tasks).map(holder).collect()
    }
}

#[derive(Default)]
struct Chip {
    numa: Option<NumaId>,
    title: String,
    detail: String,
    tasks: IdSet<Rank>,
    is_far: bool,
}

struct Picture<'a> {
    node: &'a Node,
    /// The tasks on each core.
    owners: Vec<IdSet<Rank>>,
    chips: Vec<Chip>,
}

/// One picture of the node for each job, or of the node alone, one under the other.
pub fn draw(jobs: &[(String, &Node, Vec<Holder>)]) -> String {
    let (mut svg, mut y) = (Svg::default(), MARGIN);
    for (title, node, tasks) in jobs {
        svg.text(MARGIN, y + 14.0, TITLE, title);
        y = Picture::new(node, tasks).draw(&mut svg, y + 26.0);
        if !tasks.is_empty() {
            y = legend(&mut svg, y, tasks);
        }
    }
    svg.finish(WIDTH, y)
}

fn colour(task: Rank) -> &'static str {
    COLOURS[task.0 as usize % COLOURS.len()]
}

/// Fills an area with a stripe for each of its first tasks.
fn paint(svg: &mut Svg, area: Area, tasks: &IdSet<Rank>, outline: &str) {
    const MOST: usize = 8;
    let mut fill = tasks.first().map_or(IDLE, colour);
    if tasks.len() > 1 {
        let width = area.width / tasks.len().min(MOST) as f64;
        for (stripe, task) in tasks.iter().take(MOST).enumerate() {
            let x = area.x + stripe as f64 * width;
            svg.rectangle(Area { x, width, ..area }, &filled(colour(task)));
        }
        fill = "none";
    }
    svg.rectangle(area, &format!(r#"fill="{fill}" {outline}"#));
}

fn legend(svg: &mut Svg, y: f64, tasks: &[Holder]) -> f64 {
    for (place, &Holder { rank, .. }) in tasks.iter().enumerate().take(COLOURS.len()) {
        let x = MARGIN + 66.0 * place as f64;
        let style = format!("{} {OUTLINE}", filled(colour(rank)));
        svg.rectangle(Area { x, y, width: 14.0, height: 14.0 }, &style);
        svg.text(x + 18.0, y + 11.0, "", format_args!("task {rank}"));
    }
    if tasks.len() > COLOURS.len() {
        svg.text(MARGIN + 66.0 * COLOURS.len() as f64, y + 11.0, "", "then the colours repeat");
    }
    y + 14.0 + MARGIN
}

impl<'a> Picture<'a> {
    fn new(node: &'a Node, tasks: &[Holder]) -> Self {
        let mut owners = vec![IdSet::default(); node.cores.len()];
        for task in tasks {
            for core in task.cores.iter() {
                owners[core.0 as usize].insert(task.rank);
            }
        }
        let home = |locality: &Locality| {
            let domains = node.numa_of(node.cores_of(&locality.cpus).iter());
            if domains.len() == 1 { domains.first() } else { None }
        };
        let mut chips = Vec::new();
        for (id, gpu) in node.all_gpus().enumerate() {
            let holders = tasks.iter().filter(|task| task.gpus.iter().any(|own| own.is_same(gpu)));
            let tasks: IdSet<Rank> = holders.clone().map(|task| task.rank).collect();
            let is_far = holders.clone().any(|task| Nearness::is_far(node, &task.cores, gpu));
            let id = if id < node.gpus.len() { format!("id {id}") } else { "no id".to_owned() };
            let title = format!("GPU {} ({id})", gpu.index);
            let detail = listed("task", tasks.iter())
                .unwrap_or_else(|| format!("cores {}", node.cores_of(&gpu.locality.cpus)));
            chips.push(Chip { numa: home(&gpu.locality), title, detail, tasks, is_far });
        }
        // Management ports would crowd out the fabric.
        let has_fabric = node.nics.iter().any(|nic| nic.fabric != Fabric::Ethernet);
        for nic in node.nics.iter().filter(|nic| !has_fabric || nic.fabric != Fabric::Ethernet) {
            let (title, detail) = (format!("NIC {}", nic.name), format!("{:?}", nic.fabric));
            chips.push(Chip { numa: home(&nic.locality), title, detail, ..Chip::default() });
        }
        Self { node, owners, chips }
    }

    /// Draws from `y` down, and returns where it ends.
    fn draw(&self, svg: &mut Svg, mut y: f64) -> f64 {
        let domains = self.node.numa_of(self.node.core_ids().iter());
        let mut places = Vec::from_iter(domains.iter().map(Some));
        if self.chips.iter().any(|chip| chip.numa.is_none()) {
            places.push(None);
        }
        for pair in places.chunks(2) {
            let measure = |&place| self.contents(&mut Svg::default(), place, 0.0, 0.0);
            let height = pair.iter().map(measure).fold(0.0, f64::max);
            for (column, &place) in pair.iter().enumerate() {
                let x = MARGIN + column as f64 * (BOX + MARGIN);
                let area = Area { x, y, width: BOX, height };
                svg.rectangle(area, r##"rx="6" fill="#f5f7fa" stroke="#9aa5b1""##);
                self.contents(svg, place, x, y);
            }
            y += height + MARGIN;
        }
        y
    }

    /// Draws what is in one box, and returns its height.
    fn contents(&self, svg: &mut Svg, place: Option<NumaId>, left: f64, top: f64) -> f64 {
        let node = self.node;
        let cores: Vec<CoreId> =
            node.core_ids().iter().filter(|&id| Some(node.core(id).numa) == place).collect();
        let caches: Vec<_> = cores.chunk_by(|&a, &b| node.core(a).l3 == node.core(b).l3).collect();
        let domain = node.domains.iter().find(|domain| Some(domain.id) == place);
        let has_l3 = cores.iter().any(|&id| node.core(id).l3.is_some());
        let details = [
            domain.and_then(|domain| domain.package).map(|package| format!("package {package}")),
            place.map(|_| counted(cores.len(), "core")),
            has_l3.then(|| counted(caches.len(), "L3 cache")),
        ];
        let title = place.map_or("In no single domain".to_owned(), |numa| format!("NUMA {numa}"));
        svg.text(left + 10.0, top + 18.0, HEADING, title);
        let details = join(details.iter().flatten(), ", ");
        svg.text(left + BOX - 10.0, top + 18.0, &faint("end"), details);

        let mut flow = Flow { left: left + 10.0, x: left + 10.0, y: top + 28.0, row: 0.0 };
        for cache in caches {
            flow.keep_together(cache.len() as f64 * CORE);
            for &core in cache {
                let area = flow.next(CORE, CORE, 0.0);
                paint(svg, area, &self.owners[core.0 as usize], OUTLINE);
                let style = r#"font-size="9" text-anchor="middle""#;
                svg.text(area.x + CORE / 2.0, area.y + 17.0, style, core);
            }
            flow.x += 10.0;
        }
        flow.new_line();
        for chip in self.chips.iter().filter(|chip| chip.numa == place) {
            chip.draw(svg, flow.next(CHIP.0, CHIP.1, 8.0));
        }
        flow.new_line();
        flow.y + 2.0 - top
    }
}

impl Chip {
    fn draw(&self, svg: &mut Svg, area: Area) {
        let alarm = format!(r#"stroke="{ALARM}" stroke-width="3""#);
        paint(svg, area, &self.tasks, if self.is_far { &alarm } else { r##"stroke="#52606d""## });
        let short = |text: &str| match text.chars().count() {
            ..=20 => text.to_owned(),
            _ => text.chars().take(19).chain(['…']).collect(),
        };
        svg.text(area.x + 6.0, area.y + 14.0, r#"font-weight="bold""#, short(&self.title));
        svg.text(area.x + 6.0, area.y + 28.0, r#"font-size="10""#, short(&self.detail));
        if self.is_far {
            let style = format!(r#"text-anchor="end" font-weight="bold" fill="{ALARM}""#);
            svg.text(area.x + area.width - 5.0, area.y + 28.0, &style, "FAR");
        }
    }
}

/// Lays items out from left to right within a box, wrapping like text.
struct Flow {
    left: f64,
    x: f64,
    y: f64,
    /// The height of the current line.
    row: f64,
}

impl Flow {
    fn new_line(&mut self) {
        self.y += if self.row > 0.0 { self.row + 8.0 } else { 0.0 };
        (self.x, self.row) = (self.left, 0.0);
    }

    fn keep_together(&mut self, width: f64) {
        if self.x + width > self.left + BOX - 20.0 {
            self.new_line();
        }
    }

    fn next(&mut self, width: f64, height: f64, gap: f64) -> Area {
        self.keep_together(width);
        let area = Area { x: self.x, y: self.y, width, height };
        (self.x, self.row) = (self.x + width + gap, height);
        area
    }
}
