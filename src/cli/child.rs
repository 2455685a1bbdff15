//! Runs a program that may hang, as anything may that touches a broken GPU.

use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

/// What a program printed in its time.
pub struct Answers<T> {
    /// Its lines of JSON.
    pub values: Vec<T>,
    /// What to say if some are missing.
    pub trouble: String,
}

pub fn ask<T: DeserializeOwned>(command: &mut Command, patience: Duration) -> Answers<T> {
    let (deadline, mut values) = (Instant::now() + patience, Vec::new());
    crate::sys::children::end_with_parent(command);
    let spawned =
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = match spawned {
        Ok(child) => child,
        Err(error) => {
            return Answers {
                values,
                trouble: format!("{}: {error}", command.get_program().display()),
            };
        }
    };
    let (sender, lines) = mpsc::channel();
    forward(child.stdout.take(), sender.clone());
    forward(child.stderr.take(), sender);
    let mut last_words = String::new();
    let trouble = loop {
        match lines.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(line) => match serde_json::from_str(&line) {
                Ok(value) => values.push(value),
                Err(_) => last_words = line,
            },
            Err(RecvTimeoutError::Disconnected) if !last_words.is_empty() => break last_words,
            Err(RecvTimeoutError::Disconnected) if Instant::now() < deadline => {
                match child.try_wait() {
                    Ok(Some(status)) => break status.to_string(),
                    _ => std::thread::sleep(Duration::from_millis(1)),
                }
            }
            Err(_) => break format!("no answer in {} s", patience.as_secs()),
        }
    };
    // A process that is stuck in a driver does not die, so it is not waited for.
    let _ = (child.kill(), child.try_wait());
    Answers { values, trouble }
}

fn forward(stream: Option<impl Read + Send + 'static>, sender: Sender<String>) {
    let lines = stream.into_iter().flat_map(|stream| BufReader::new(stream).split(b'\n'));
    let mut lines =
        lines.map_while(Result::ok).map(|line| String::from_utf8_lossy(&line).into_owned());
    std::thread::spawn(move || lines.try_for_each(|line| sender.send(line)));
}
