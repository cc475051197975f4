//! Shows a person what the engine is doing: a line for each step, and on a terminal a bar for each activity.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use driftless_core::EnvName;
use driftless_core::model::Home;
use driftless_core::report::WaitReason;
use driftless_core::status::{Status, WaitStatus};
use driftless_engine::ports::{Notice, Reporter};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use jiff::Timestamp;
use parking_lot::Mutex;

use super::{BARS, Line, Newsroom, tell};
use crate::render::{notice, time};

/// Where there are no bars, a long activity gets a line this often.
const LINE_INTERVAL: Duration = Duration::from_secs(5);
const BAR: &str = "{spinner:.cyan} {prefix} {bar:24.cyan/dim} {pos}/{len} {elapsed:.dim}";
const SPINNER: &str = "{spinner:.yellow} {prefix} {wide_msg}";
const WAITING: &str = "waiting";

#[derive(Default)]
pub struct Progress {
    activities: Mutex<HashMap<(EnvName, &'static str), Activity>>,
    newsroom: Newsroom,
}

struct Activity {
    bar: ProgressBar,
    told: Instant,
}

impl Reporter for Progress {
    fn report(&self, home: &Home, notice: Notice<'_>) {
        match notice {
            Notice::Progress { activity, done, total } => self.count(&home.name, activity, done, total),
            Notice::Status(status) => self.wait(status),
            notice => notice::line(notice).into_iter().for_each(|line| tell(label(&home.name).then(&line))),
        }
    }
}

impl Progress {
    fn count(&self, environment: &EnvName, name: &'static str, done: usize, total: usize) {
        self.show(environment, name, BAR, (done < total).then_some(()), |activity, ()| {
            activity.bar.set_length(total as u64);
            activity.bar.set_position(done as u64);
            if BARS.is_hidden() && activity.told.elapsed() >= LINE_INTERVAL {
                activity.told = Instant::now();
                tell(label(environment).dim(format!("{name}: {done} of {total}")));
            }
        });
    }

    /// Only the waits that a command sits out are progress. The others are part of its result.
    fn wait(&self, status: &Status) {
        let is_sat_out =
            |wait: &&WaitStatus| matches!(wait.reason, WaitReason::Canary | WaitReason::Bake | WaitReason::Lease);
        for wait in self.newsroom.sift(status).waits.into_iter().filter(is_sat_out) {
            tell(label(&status.name).then(&notice::wait(wait, Timestamp::now())));
        }
        self.show(&status.name, WAITING, SPINNER, status.waiting.iter().find(is_sat_out), |activity, wait| {
            let left = wait.until.map(|until| format!("{} to go", time::span(until.duration_since(Timestamp::now()))));
            activity.bar.set_message(left.unwrap_or_default());
        });
    }

    /// Keeps a bar up while there is a `state` to show in it.
    fn show<T>(
        &self,
        environment: &EnvName,
        name: &'static str,
        template: &str,
        state: Option<T>,
        update: impl FnOnce(&mut Activity, T),
    ) {
        let (mut activities, key) = (self.activities.lock(), (environment.clone(), name));
        let start = || Activity::start(label(environment).plain(name), template);
        match state {
            Some(state) => update(activities.entry(key).or_insert_with(start), state),
            None => drop(activities.remove(&key)),
        }
    }
}

impl Activity {
    fn start(title: Line, template: &str) -> Self {
        let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::no_length()
            .with_style(style.progress_chars("━╸─"))
            .with_prefix(title.render(console::colors_enabled_stderr()))
            .with_finish(ProgressFinish::AndClear);
        let bar = BARS.add(bar);
        if !BARS.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(100));
        }
        Self { bar, told: Instant::now() }
    }
}

impl Drop for Activity {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
        BARS.remove(&self.bar);
    }
}

fn label(environment: &EnvName) -> Line {
    Line::new().bold(environment).plain("  ")
}
