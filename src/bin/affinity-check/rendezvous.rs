//! Lets the tasks of one node meet, over a socket that leaves no file behind.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::{Duration, Instant};

use job_affinity::{Context, Result, bail, sys};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::launcher::Seat;
use crate::output::Status;

const PAUSE: Duration = Duration::from_millis(2);

fn address(seat: &Seat) -> Result<SocketAddr> {
    let name = format!("affinity-check/{}/{}", sys::user_id(), seat.launcher_process());
    SocketAddr::from_abstract_name(name).context("the tasks' socket")
}

fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    socket.write_all(format!("{}\n", serde_json::to_string(message)?).as_bytes())
}

fn receive<T: DeserializeOwned>(socket: &UnixStream, patience: Duration) -> io::Result<T> {
    if sys::peer_user(socket)? != sys::user_id() {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    socket.set_read_timeout(Some(patience))?;
    let mut line = String::new();
    BufReader::new(socket.take(1 << 20)).read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}

/// Local task 0 gets every task's message, in local order, and judges them. Every task returns its verdict.
pub fn meet<T: Serialize + DeserializeOwned>(
    seat: &Seat,
    own: T,
    patience: Duration,
    judge: impl FnOnce(Vec<T>) -> Result<Status>,
) -> Result<Status> {
    let start = Instant::now();
    if seat.size == 1 {
        return judge(vec![own]);
    }
    if seat.rank > 0 {
        let address = address(seat)?;
        let socket = loop {
            match UnixStream::connect_addr(&address) {
                Err(_) if start.elapsed() < patience => std::thread::sleep(PAUSE),
                socket => {
                    break socket.context(
                        "local task 0 did not appear; run verify as every task of the job",
                    )?;
                }
            }
        };
        return send(&socket, &(seat.rank, own))
            .and_then(|()| receive(&socket, 2 * patience))
            .context("local task 0 gave no verdict");
    }

    let listener = UnixListener::bind_addr(&address(seat)?).context("the tasks' socket")?;
    listener.set_nonblocking(true).context("the tasks' socket")?;
    let mut messages = std::collections::BTreeMap::from([(0, own)]);
    let mut sockets = Vec::new();
    while messages.len() < seat.size {
        match listener
            .accept()
            .and_then(|(socket, _)| Ok((receive::<(usize, T)>(&socket, patience)?, socket)))
        {
            Ok(((rank, message), socket)) => {
                messages.insert(rank, message);
                sockets.push(socket);
            }
            Err(_) if start.elapsed() < patience => std::thread::sleep(PAUSE),
            Err(_) => bail!(
                "only {} of {} local tasks appeared; run verify as every task of the job",
                messages.len(),
                seat.size
            ),
        }
    }
    // The report comes first: a launcher may end the job as soon as one task has failed.
    let status = judge(messages.into_values().collect())?;
    sockets.iter().for_each(|socket| drop(send(socket, &status)));
    Ok(status)
}
