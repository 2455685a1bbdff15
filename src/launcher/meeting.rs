//! Lets the tasks of one node tell each other something.
//!
//! Each appends a line to one file. All read the lines in one order, so all agree on who was in a
//! round and on whether it was completed. A task's n-th message is in the n-th round.

use std::collections::{BTreeMap, VecDeque};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::seat::Seat;
use crate::node::live;
use crate::{Context, Result, bail, sys};

const PREFIX: &str = "meeting-";
/// In place of a message: its task has waited long enough.
const GIVE_UP: &str = "-";

/// Messages by local rank.
type Round = BTreeMap<usize, String>;

impl Seat<'_> {
    /// Every task's message, in local order. Tasks meet those that the same process started, and
    /// that have the same `purpose`.
    pub fn meet<T>(&self, purpose: &str, own: &T, patience: Duration) -> Result<Vec<T>>
    where
        T: Serialize + DeserializeOwned,
    {
        let Some(folder) = live::folder() else {
            bail!("the tasks have no private folder in /tmp")
        };
        if self.rank == 0 {
            remove_old_files(&folder);
        }
        let (starter, size) = (self.starter(), self.size);
        let file =
            folder.join(format!("{PREFIX}{}-{}-{size}-{purpose}", starter.id, starter.started));
        let own = serde_json::to_string(own).context("JSON")?;
        let round = self.join_round(&file, &own, patience).context(file.display())?;
        if round.len() < size {
            bail!("only {} of {size} local tasks appeared in {}", round.len(), folder.display());
        }
        round.values().map(|json| serde_json::from_str(json).context(file.display())).collect()
    }

    /// The messages of this task's round, once it is complete or given up.
    fn join_round(&self, file: &Path, message: &str, patience: Duration) -> io::Result<Round> {
        let (start, own_end) = (Instant::now(), self.append(file, message)?);
        let mut reader = BufReader::new(File::open(file)?);
        let (mut open, mut line, mut position) = (VecDeque::<Round>::new(), String::new(), 0);
        // How many open rounds come before this task's.
        let (mut ahead, mut has_given_up) = (None, false);
        loop {
            position += reader.read_line(&mut line)? as u64;
            if !line.ends_with('\n') {
                if start.elapsed() < patience {
                    std::thread::sleep((start.elapsed() / 8).min(Duration::from_millis(20)));
                } else if std::mem::replace(&mut has_given_up, true) {
                    // Its own lines were damaged, or the file has been removed.
                    return Ok(Round::new());
                } else {
                    self.append(file, GIVE_UP)?;
                }
                continue;
            }
            let (rank, text) = line.trim_end().split_once(' ').unwrap_or_default();
            let is_over = match rank.parse() {
                Ok(rank) if text == GIVE_UP => {
                    open.front().is_some_and(|it| it.contains_key(&rank))
                }
                Ok(rank) => {
                    let at = open.partition_point(|round| round.contains_key(&rank));
                    open.resize(open.len().max(at + 1), Round::new());
                    open[at].insert(rank, text.to_owned());
                    ahead = ahead.or((position == own_end).then_some(at));
                    open[0].len() == self.size
                }
                // A full disk has cut it short.
                Err(_) => false,
            };
            if is_over && let Some(round) = open.pop_front() {
                match &mut ahead {
                    Some(0) => return Ok(round),
                    Some(count) => *count -= 1,
                    None => {}
                }
            }
            line.clear();
        }
    }

    /// Returns where the line ends. One write keeps it whole among the others.
    fn append(&self, file: &Path, text: &str) -> io::Result<u64> {
        let line = format!("{} {text}\n", self.rank);
        let mut file = File::options().create(true).append(true).open(file)?;
        sys::check_file_size(file.metadata()?.len() + line.len() as u64)?;
        file.write_all(line.as_bytes())?;
        file.stream_position()
    }
}

/// No task knows that it is the last to read a file, so each is removed once its starter has gone.
fn remove_old_files(folder: &Path) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let starter = name.strip_prefix(PREFIX).and_then(|rest| rest.split('-').next());
        // The starter of another container's tasks cannot be seen from here.
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        let has_gone = starter.is_some_and(|id| !Path::new("/proc").join(id).exists());
        if has_gone && age() > Some(Duration::from_secs(600)) {
            let _ = fs::remove_file(entry.path());
        }
    }
}
