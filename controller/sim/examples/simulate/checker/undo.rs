//! Undo is exact: what an adoption found is there again when the adoption is rejected or rolled back.

use driftless_core::Kind;
use driftless_core::state::Cause;

use super::{Checker, Property, Run, Verdict};
use crate::model::Id;

impl Checker<'_> {
    /// Before a write.
    pub(super) fn record_original(&mut self, id: Id) {
        if id.is_legacy() && !self.watch.originals.contains_key(&id) && !self.site.is_marked(id) {
            let picture = self.picture(id);
            self.watch.originals.insert(id, picture);
        }
    }

    /// Before a release goes live. What leaves git is let go as it is, as is what a rollback past all kept releases drops.
    pub(super) fn forget_originals(&mut self, run: &Run) {
        let since = self.watch.runs.iter().rev().take_while(|earlier| earlier.intent.commit != run.intent.commit);
        let (has_run, rollouts) =
            (since.clone().count() < self.watch.runs.len(), since.filter(|it| it.is_rollout).count());
        let is_kept = has_run && rollouts < run.release.environment.keep.max(2);
        if let Some(before) = self.live().filter(|_| run.intent.cause != Cause::Rollback || !is_kept) {
            self.watch.originals.retain(|id, _| !before.has(*id) || run.release.has(*id));
        }
    }

    /// Once the environment has come to rest.
    pub(super) fn check_undone(&self, id: Id) -> Verdict {
        let Some(original) = self.watch.originals.get(&id) else { return Ok(()) };
        let found = self.picture(id);
        Property::UndoIsExact.require(found == *original, || {
            format!("the adoption of {} is undone, and it is {found}, not {original}", self.site.name(id))
        })
    }

    /// All but a password, which has a property of its own.
    fn picture(&self, id: Id) -> String {
        let (aws, name) = (self.site.aws(id), self.site.name(id));
        match id.kind() {
            Kind::Function => {
                let mut latest = aws.serves(&name, "$LATEST").unwrap();
                latest.settings.environment.remove("PASSWORD");
                let (code, function) = (self.world.code(&latest), aws.function(&name).unwrap());
                let (alias, bare) = (aws.version(&name, "live"), aws.mappings(&name, None).len());
                let settings = driftless_core::Digest::of(&latest.settings).short();
                let (tags, reserved) = (function.tags, function.reserved_concurrency);
                format!("{code:?} with settings {settings}, {tags:?} and {reserved:?}, live {alias:?}, {bare} mappings")
            }
            Kind::Stack => format!("{:?} with {:?}", self.site.stack_setting(id), self.site.tags(id)),
            _ => {
                let found = self.site.parameter(id).map(|it| (it.kind, it.value.expose().to_owned()));
                format!("{found:?} with {:?}", self.site.tags(id))
            }
        }
    }

    /// When someone has changed it by hand.
    pub fn meddled_with(&mut self, id: Id) {
        self.watch.meddled.insert(id, self.now);
        self.watch.originals.retain(|other, _| *other != id || id.kind() != Kind::Parameter);
    }
}
