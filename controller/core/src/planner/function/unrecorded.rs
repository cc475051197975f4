//! A function's version bears no mark, so one whose number is lost in a crash or with a reply would look like someone
//! else's, and stay for good. What is about to be published is therefore recorded first, and known again by its content.

use super::{Goal, fingerprint};
use crate::cloud::{Content, LiveFunction, Qualifier};
use crate::graph::Node;
use crate::planner::{Context, Decided, Ignored, has_alias, is_frozen};
use crate::state::{Address, Kept, MOST_UNRECORDED};
use crate::{Digest, Version};

/// What staging the node is likely to publish, unless the state expects it already. Staging records that by itself,
/// but one save can serve many functions.
pub fn coming_version(cx: &Context, node: &Node) -> Decided<Option<(Address, Digest)>> {
    if !has_alias(node) || is_frozen(cx, node) {
        return Ok(None);
    }
    let goal = Goal::new(cx, &node.resource())?;
    let (record, fingerprint) = (goal.subject.record, goal.fingerprint());
    let is_being_adopted = record.adopted && record.versions.serving.is_none();
    let is_known =
        record.versions.expected.contains(&fingerprint) || record.versions.with_fingerprint(fingerprint).count() > 0;
    Ok((!is_being_adopted && !is_known).then(|| (goal.subject.address.clone(), fingerprint)))
}

impl Goal<'_> {
    /// Passes once the saved state expects the version that git asks for.
    pub(super) fn expect_version(&self) -> Decided<()> {
        let fingerprint = self.fingerprint();
        self.subject.claim(|record| record.versions.expect(fingerprint))
    }

    pub(super) fn fingerprint_of(&self, content: &Content) -> Digest {
        fingerprint(content.code.clone(), &content.settings, &self.ignored)
    }

    /// Numbers only rise, so whatever went unrecorded is below the version just published. Mostly there is no gap.
    pub(super) fn account_for(&self, published: Version) -> Decided<()> {
        if self.subject.record.versions.accounted == Some(published) {
            return Ok(());
        }
        if !self.was_just_created() {
            self.keep_unrecorded(published, published.0)?;
        }
        self.subject.note(|record| {
            record.versions.accounted = Some(published);
            record.versions.expected.clear();
        })
    }

    /// For a version that was expected, and that nothing has been published after.
    pub(super) fn look_for_expected(&self) -> Decided<()> {
        let versions = &self.subject.record.versions;
        let newest = versions.kept.iter().map(|kept| kept.version).chain(versions.accounted).max();
        let Some(newest) = newest else { return Ok(()) };
        self.keep_unrecorded(newest, newest.0.saturating_add(MOST_UNRECORDED))?;
        // The others stay, as a writer that has lost its lease may have a publish on its way.
        self.subject.note(|record| record.versions.expected.retain(|it| versions.with_fingerprint(*it).count() == 0))
    }

    fn keep_unrecorded(&self, newest: Version, last: u64) -> Decided<()> {
        let versions = &self.subject.record.versions;
        if versions.expected.is_empty() {
            return Ok(());
        }
        let known = versions.accounted.map_or(0, |it| it.0).max(newest.0.saturating_sub(MOST_UNRECORDED));
        for version in (known..last).map(|before| Version(before + 1)).filter(|it| versions.get(*it).is_none()) {
            let live = self.read(Qualifier::Version(version))?;
            // `ignore` may have changed since it was expected.
            let earlier = [Ignored::default(), self.subject.record.ignored.iter().cloned().collect()];
            let mut fingerprints = live.into_iter().flat_map(|LiveFunction { content, .. }| {
                earlier.iter().chain([&self.ignored]).map(|it| fingerprint(content.code.clone(), &content.settings, it))
            });
            match fingerprints.find(|it| versions.expected.contains(it)) {
                Some(fingerprint) => {
                    let kept = Kept::new(version, fingerprint, self.cx.terms.sequence);
                    self.subject.note(|record| record.versions.keep(kept))?;
                }
                None if live.is_none() && version > newest => break,
                _ => {}
            }
        }
        Ok(())
    }
}
