//! Draws cores and GPUs over time: allocated, held and used.

use std::collections::HashSet;

use super::jobs::{Figures, Job};
use super::lanes;
use super::usage::{self, Stretch};
use crate::cli::output::counted;
use crate::cli::svg::{Area, FAINT, HEADING, Svg, TITLE, faint, filled};

const WIDTH: f64 = 960.0;
const COLUMNS: usize = 440;
pub const PLOT: Area = Area { x: 140.0, y: 0.0, width: 804.0, height: 150.0 };
/// Without GPUs and so their lanes, the most jobs that get a bar with their name.
const NAMED: usize = 12;
pub const UNHELD: &str = "#e4e8ec";
pub const HELD: &str = "#9fc6e8";
pub const USED: &str = "#1f5f99";
const STATES: [(&str, &str); 3] =
    [("allocated", UNHELD), ("held by tasks", HELD), ("used, as sampled", USED)];

/// The mean amount in each column of the plot, kept as differences so that adding takes no time.
struct Curve(Vec<f64>);

pub struct Clock {
    start: f64,
    length: f64,
}

impl Clock {
    fn fraction(&self, time: f64) -> f64 {
        ((time - self.start) / self.length).clamp(0.0, 1.0)
    }

    pub fn x(&self, time: f64) -> f64 {
        PLOT.x + PLOT.width * self.fraction(time)
    }

    pub fn draw_axis(&self, svg: &mut Svg, y: f64) {
        for (time, label) in ticks(self.length, 0.0) {
            svg.text(self.x(self.start + time), y + 15.0, &faint("middle"), label);
        }
    }
}

impl Curve {
    fn add(&mut self, clock: &Clock, stretches: &[Stretch]) {
        for &Stretch { start, end, amount } in stretches {
            for (time, change) in [(start, amount), (end, -amount)] {
                let place = clock.fraction(time) * COLUMNS as f64;
                self.0[place as usize] += change * (1.0 - place.fract());
                self.0[place as usize + 1] += change * place.fract();
            }
        }
    }

    fn amounts(&self) -> Vec<f64> {
        let sums = self.0[..COLUMNS].iter().scan(0.0, |sum, change| {
            *sum += change;
            Some(sum.max(0.0))
        });
        sums.collect()
    }
}

/// Round values, with their labels, that divide `range` into at most six parts.
fn ticks(range: f64, least_step: f64) -> impl Iterator<Item = (f64, String)> {
    let power = 10f64.powf((range / 6.0).log10().floor());
    let factor = [1.0, 2.0, 5.0].into_iter().find(|factor| range / (factor * power) <= 6.0);
    let step = (factor.unwrap_or(10.0) * power).max(least_step);
    let digits = (-step.log10().floor()).max(0.0) as usize;
    let values = (0..).map(move |count| f64::from(count) * step);
    let values = values.take_while(move |&value| value <= range * 1.0001);
    values.map(move |value| (value, format!("{value:.digits$}")))
}

pub fn draw(jobs: &[Job], total: &Figures) -> String {
    let clock = Clock { start: total.start, length: total.run_time.unwrap_or(0.0).max(1e-3) };
    let mut panels = [(); 2].map(|()| [(); 3].map(|()| Curve(vec![0.0; COLUMNS + 2])));
    let open = jobs.iter().filter(|job| job.is_instance && job.figures.run_time.is_none());
    let open: HashSet<&str> = open.map(|job| job.id).collect();
    for job in jobs {
        for courses in job.records.iter().map(usage::courses) {
            for ([allocated, held, used], course) in panels.iter_mut().zip(courses) {
                if job.inside.is_none_or(|outer| open.contains(outer)) {
                    allocated.add(&clock, &course.allocated);
                }
                if !job.is_instance {
                    held.add(&clock, &course.held);
                    used.add(&clock, &course.used);
                }
            }
        }
    }

    let mut svg = Svg::default();
    let title = format!("{} on {}", counted(jobs.len(), "job"), counted(total.nodes, "node"));
    svg.text(12.0, 24.0, TITLE, title);
    for (position, (name, colour)) in STATES.iter().enumerate() {
        let x = 510.0 + 120.0 * position as f64;
        svg.rectangle(Area { x, y: 13.0, width: 14.0, height: 14.0 }, &filled(colour));
        svg.text(x + 19.0, 24.0, "", name);
    }
    let mut y = 60.0;
    let mut draw = |name, curves: &[Curve; 3]| {
        draw_panel(&mut svg, Area { y, ..PLOT }, name, curves, &clock);
        y += PLOT.height + 56.0;
    };
    draw("Cores", &panels[0]);
    if total.gpu_seconds.allocated > 0.0 {
        draw("GPUs", &panels[1]);
    }
    y = lanes::draw(&mut svg, y, jobs, &clock);
    let middle = PLOT.x + PLOT.width / 2.0;
    svg.text(middle, y - 22.0, &faint("middle"), "seconds since the first job began");
    let named = if jobs.len() <= NAMED && total.gpu_seconds.allocated == 0.0 { jobs } else { &[] };
    for Job { id, name, figures: Figures { start, run_time, .. }, .. } in named {
        let (left, right) = (clock.x(*start), clock.x(start + run_time.unwrap_or(0.0)));
        let bar = Area { x: left, y: y + 4.0, width: (right - left).max(1.0), height: 5.0 };
        svg.rectangle(bar, &filled(FAINT));
        let (x, anchor) =
            if left > WIDTH / 2.0 { (right, r#"text-anchor="end""#) } else { (left, "") };
        svg.text(x, y, anchor, format_args!("{id} {name:.48}"));
        y += 26.0;
    }
    svg.finish(WIDTH, y)
}

fn draw_panel(svg: &mut Svg, area: Area, name: &str, curves: &[Curve; 3], clock: &Clock) {
    let curves = curves.each_ref().map(Curve::amounts);
    let top = curves.iter().flatten().copied().fold(1.0, f64::max);
    let bottom = area.y + area.height;
    svg.text(area.x, area.y - 8.0, HEADING, name);
    for (amounts, (_, colour)) in curves.iter().zip(STATES) {
        let x = |column: usize| area.x + area.width * column as f64 / COLUMNS as f64;
        let steps = amounts.iter().enumerate().flat_map(|(column, amount)| {
            [column, column + 1].map(|edge| (x(edge), bottom - area.height * amount / top))
        });
        let corners = [(x(0), bottom)].into_iter().chain(steps).chain([(x(COLUMNS), bottom)]);
        svg.polygon(corners, &filled(colour));
    }
    for (amount, label) in ticks(top, 1.0) {
        let y = bottom - area.height * amount / top;
        svg.rectangle(Area { y, height: 0.5, ..area }, &format!(r#"fill="{FAINT}" opacity="0.5""#));
        svg.text(area.x - 6.0, y + 4.0, &faint("end"), label);
    }
    clock.draw_axis(svg, bottom);
}
