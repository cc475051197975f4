//! What belongs to the whole function and not to a version: `$LATEST`, tags and reserved concurrency.

use super::Goal;
use crate::cloud::{Action, LiveFunction};
use crate::planner::{Decided, write};
use crate::state::{Part, Wire};

impl Goal<'_> {
    pub(in crate::planner) fn settle(&self) -> Decided<()> {
        // Someone may have deleted the function since it was staged.
        let Some(latest) = self.owned_latest()? else { return self.stage().map(drop) };
        if self.subject.record.versions.serving.is_none() {
            self.stage()?;
        }

        let wanted = self.wanted_concurrency(latest)?;
        if wanted != latest.reserved_concurrency {
            self.subject.claim(|record| record.function.concurrency = true)?;
            wanted.map_or(Ok(()), |reserved| self.provision_within(reserved))?;
            return write(self.place(), Action::SetConcurrency(wanted));
        }
        let is_in_git = self.cx.resolve(&self.function.concurrency)?.reserved_concurrency.is_some();
        if self.subject.record.function.concurrency && !is_in_git && !self.ignored.has("reservedConcurrency") {
            // A read can lag behind the write that set it, and once it is forgotten it counts as someone else's.
            self.cx.once(self.place(), Action::SetConcurrency(None))?;
        }
        self.subject.note(|record| record.function.concurrency = is_in_git)?;

        self.subject.retag(&self.cx, &latest.tags, Action::TagFunction, Action::UntagFunction)?;

        self.align(latest, false)?;
        self.look_for_expected()
    }

    /// Lambda refuses a reservation below what is provisioned, so where git lowers both, that goes first.
    fn provision_within(&self, reserved: u32) -> Decided<()> {
        let wire = Wire { alias: self.function.alias.clone(), part: Part::Provisioned };
        let written = self.function.wiring.written().remove(&"provisionedConcurrency".into());
        let is_managed = written.is_some() || self.subject.record.function.all_wires().any(|it| *it == wire);
        if !is_managed || self.ignored.has("provisionedConcurrency") {
            return Ok(());
        }
        // A reference may have no value yet. The wiring sets the exact number in its turn.
        let wanted = written.map_or(0, |text| text.parse().unwrap_or(reserved));
        let live = self.cx.seen.provisioned(self.place(), &wire.alias)?;
        if wanted > reserved || live.is_none_or(|live| live.instances <= reserved) {
            return Ok(());
        }
        write(self.place(), Action::SetProvisioned { alias: wire.alias, instances: (wanted > 0).then_some(wanted) })
    }

    /// A reservation that neither git nor the inventory names is someone else's, perhaps an emergency stop.
    pub(super) fn wanted_concurrency(&self, latest: &LiveFunction) -> Decided<Option<u32>> {
        let in_git = self.cx.resolve(&self.function.concurrency)?.reserved_concurrency;
        let is_ours = in_git.is_some() || self.subject.record.function.concurrency;
        Ok(if is_ours && !self.ignored.has("reservedConcurrency") { in_git } else { latest.reserved_concurrency })
    }
}
