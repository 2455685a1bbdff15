//! Draws a lane for each GPU, with the jobs that held it.

use std::collections::BTreeMap;

use super::jobs::Job;
use super::timeline::{Clock, HELD, PLOT, UNHELD, USED};
use super::usage::{self, Stretch};
use crate::cli::output::counted;
use crate::cli::svg::{ALARM, Area, HEADING, Svg, faint, filled};
use crate::hostlist;
use crate::record::Record;

const MOST: usize = 64;
const HEIGHT: f64 = 22.0;
/// Of a character, roughly.
const LETTER: f64 = 6.2;

/// A job on one GPU, which has that position in the record.
type Visit<'a> = (&'a Job<'a>, &'a Record, usize);

/// Draws from `y` down, and returns where it ends.
pub fn draw(svg: &mut Svg, mut y: f64, jobs: &[Job], clock: &Clock) -> f64 {
    let mut lanes: BTreeMap<_, Vec<Visit>> = BTreeMap::new();
    for job in jobs {
        for record in job.records {
            for (position, gpu) in record.allocation.gpus.iter().enumerate() {
                let lane =
                    lanes.entry((record.node.len(), &record.node, gpu.index, gpu.pci)).or_default();
                if !job.is_instance {
                    lane.push((job, record, position));
                }
            }
        }
    }
    if lanes.is_empty() {
        return y;
    }
    svg.text(
        PLOT.x,
        y - 8.0,
        HEADING,
        "Each GPU's jobs. The dark bar is how busy it was, and a red edge is a failed job",
    );
    for ((_, node, index, _), visits) in lanes.iter().take(MOST) {
        let lane = Area { y, height: HEIGHT, ..PLOT };
        svg.rectangle(lane, &filled(UNHELD));
        let host = hostlist::short_name(node);
        svg.text(PLOT.x - 6.0, y + 15.0, &faint("end"), format_args!("{host:.14} GPU {index}"));
        for visit in visits {
            draw_visit(svg, lane, visit, clock);
        }
        y += HEIGHT + 3.0;
    }
    clock.draw_axis(svg, y);
    if lanes.len() > MOST {
        y += 18.0;
        svg.text(
            PLOT.x,
            y + 15.0,
            "",
            format_args!("... and {}", counted(lanes.len() - MOST, "other GPU")),
        );
    }
    y + 50.0
}

fn draw_visit(svg: &mut Svg, lane: Area, &(job, record, gpu): &Visit, clock: &Clock) {
    let across = |start, end| Area {
        x: clock.x(start),
        width: (clock.x(end) - clock.x(start)).max(0.5),
        ..lane
    };
    let bar = across(record.start, record.end.unwrap_or(f64::MAX));
    let edge = if job.has_failed {
        format!(r#"stroke="{ALARM}" stroke-width="2""#)
    } else {
        r#"stroke="white""#.to_owned()
    };
    svg.rectangle(bar, &format!("{} {edge}", filled(HELD)));
    for Stretch { start, end, amount } in
        usage::busy(record, gpu).into_iter().filter(|it| it.amount > 0.02)
    {
        let height = 7.0 * amount.min(1.0);
        svg.rectangle(
            Area { y: lane.y + HEIGHT - height, height, ..across(start, end) },
            &filled(USED),
        );
    }
    let room = ((bar.width - 4.0) / LETTER) as usize;
    if room >= 3 {
        svg.text(
            bar.x + 3.0,
            lane.y + 12.0,
            r#"font-size="10""#,
            format_args!("{:.room$}", job.name),
        );
    }
}
