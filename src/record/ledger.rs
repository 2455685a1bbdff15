//! Each task's CPU time, in a host that waits for the tasks itself. The kernel tells a task's time
//! until it is reaped, and afterwards only the sum over all reaped children.

use std::time::{Duration, Instant};

use crate::observe::Stat;
use crate::sys::children::{self, State, Used};

/// How old a look at the running tasks may be.
const FRESH: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Ledger {
    pub accounts: Vec<Account>,
    /// What the reaped children had used when they were last counted.
    counted: Used,
    looked_at: Option<Instant>,
}

#[derive(Default)]
pub struct Account {
    pub pid: u32,
    /// At least this much, until it is exact or closed.
    pub used: Used,
    is_exact: bool,
    pub is_closed: bool,
}

impl Ledger {
    pub fn open(&mut self, pid: u32) {
        self.accounts.push(Account { pid, ..Account::default() });
    }

    /// Leaves out the children that have been reaped so far.
    pub fn start(&mut self) {
        self.counted = children::used_by_reaped();
    }

    /// For a host that reaps several tasks before it tells of any.
    pub fn look_before_reaping(&mut self) {
        if !matches!(children::peek(None), State::Ended(_)) {
            return;
        }
        self.close_reaped();
        // A task can end between this look and the host's, so running ones are read too.
        let is_stale = self.looked_at.is_none_or(|time| time.elapsed() > FRESH);
        for account in self.accounts.iter_mut().filter(|it| !it.is_closed && !it.is_exact) {
            if is_stale && let Some(stat) = Stat::of_process(account.pid) {
                account.used.cpu_seconds = stat.cpu_seconds();
            }
            if let State::Ended(used) = children::peek(Some(account.pid)) {
                (account.used, account.is_exact) = (used, true);
            }
        }
        if is_stale {
            self.looked_at = Some(Instant::now());
        }
    }

    /// The tasks that were reaped unseen share what the sum has grown by beyond what is known.
    pub fn close_reaped(&mut self) {
        let (before, now) = (self.counted, children::used_by_reaped());
        self.counted = now;
        let is_reaped = |it: &&mut Account| {
            !it.is_closed && matches!(children::peek(Some(it.pid)), State::Reaped)
        };
        let reaped = Vec::from_iter(self.accounts.iter_mut().filter(is_reaped));
        let known: f64 = reaped.iter().map(|account| account.used.cpu_seconds).sum();
        let unseen = reaped.iter().filter(|account| !account.is_exact).count();
        let rest = (now.cpu_seconds - before.cpu_seconds - known).max(0.0);
        let has_new_peak = reaped.len() == 1 && now.peak_memory > before.peak_memory;
        for account in reaped {
            account.is_closed = true;
            if !account.is_exact {
                account.used.cpu_seconds += rest / unseen as f64;
                account.used.peak_memory = if has_new_peak { now.peak_memory } else { 0 };
            }
        }
    }
}
