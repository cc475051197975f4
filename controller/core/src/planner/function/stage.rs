//! Finds or makes the version that holds what git asks for.

use std::collections::BTreeSet;

use super::{Goal, MOST_UPDATES, refused_by_lambda};
use crate::cloud::{Action, LiveFunction, Qualifier, Readiness, Reply};
use crate::model::Settings;
use crate::planner::{Context, Decided, Subject, fail, write};
use crate::report::{Problem, Reason};
use crate::state::{Kept, Versions};
use crate::{Digest, Kind, Reference, Version};

/// For a function that reads as absent. Ignored values that a good release had went with it.
pub(in crate::planner) fn require_recreatable(cx: &Context, subject: &Subject) -> Decided<()> {
    let mut unknown = cx.declared_ignored(subject.key);
    unknown.retain(Settings::is_versioned);
    if unknown.is_empty() || subject.record.versions.timeline.is_empty() && !subject.record.adopted {
        return Ok(());
    }
    let message = format!("was deleted, and its ignored values are unknown: {}", itertools::join(unknown, ", "));
    let hint = "take those fields out of `ignore` for one commit, so that it is recreated as git has them";
    fail(Problem::new(Reason::CannotConverge, message).hint(hint))
}

impl Goal<'_> {
    /// The version, ready for traffic. A function without an alias gets it here.
    pub(in crate::planner) fn stage(&self) -> Decided<Version> {
        self.keep_published()?;
        let Some(latest) = self.owned_latest()? else { return self.create() };
        if self.subject.record.versions.serving.is_none() && !self.was_just_created() {
            self.take_over(latest)?;
        }
        let Some(version) = self.existing_version(latest)? else { return self.publish(latest) };
        self.keep(version)?;
        if self.subject.record.function.alias.as_ref().is_none_or(|alias| alias.name != self.function.alias) {
            self.point_alias(version, None)?;
        }
        Ok(version)
    }

    /// A version that needs no publishing. Each is read and compared before it is trusted, so an alias never gets
    /// a console edit that slipped into a publish.
    pub(in crate::planner) fn existing_version(&self, latest: &LiveFunction) -> Decided<Option<Version>> {
        let (versions, fingerprint) = (&self.subject.record.versions, self.fingerprint());
        let serving = versions.serving.filter(|serving| {
            versions.get(*serving).is_some_and(|kept| kept.fingerprint == fingerprint) || self.accepts(&latest.content)
        });
        for version in serving.into_iter().chain(versions.with_fingerprint(fingerprint)).chain(self.published()) {
            let Some(live) = self.read(Qualifier::Version(version))? else { continue };
            // An edit to an ignored field calls for no version, but a new alias target must not undo one.
            let donor = if serving == Some(version) { live } else { latest };
            match &live.readiness {
                _ if live.content != self.over(&donor.content) => {}
                Readiness::Ready => return Ok(Some(version)),
                Readiness::Busy => return self.await_ready(Qualifier::Version(version)),
                Readiness::Failed(why) if self.published().any(|it| it == version) => {
                    return fail(refused_by_lambda(why));
                }
                Readiness::Failed(_) => {}
            }
        }
        Ok(None)
    }

    pub(in crate::planner) fn forecast(&self) -> Decided<Option<Version>> {
        self.read(Qualifier::Latest)?.map_or(Ok(None), |latest| self.existing_version(latest))
    }

    fn create<T>(&self) -> Decided<T> {
        require_recreatable(&self.cx, &self.subject)?;
        let tags = self.cx.wanted_tags(self.subject.definition)?;
        self.subject.note(|record| (record.versions, record.function.alias) = (self.versions_afresh(), None))?;
        self.expect_version()?;
        self.subject.claim_tags(&tags)?;
        let settings = Box::new(self.settings.clone());
        write(self.place(), Action::CreateFunction { code: self.code.clone(), settings, tags })
    }

    /// What to remember of a function that reads as absent. It may only be too new to show.
    fn versions_afresh(&self) -> Versions {
        let before = &self.subject.record.versions;
        let (accounted, expected) = (self.published().next(), before.expected.clone());
        let mut versions = Versions { accounted, expected, ..Versions::default() };
        for kept in &before.kept {
            if self.published().any(|version| version == kept.version) {
                versions.keep(kept.clone());
            } else if !kept.foreign {
                versions.expect(kept.fingerprint);
            }
        }
        versions
    }

    fn publish<T>(&self, latest: &LiveFunction) -> Decided<T> {
        if self.published().count() > MOST_UPDATES {
            return fail(self.keeps_differing(&latest.content));
        }
        self.align(latest, true)?;
        self.expect_version()?;
        self.publish_as_is(latest)
    }

    pub(super) fn publish_as_is<T>(&self, latest: &LiveFunction) -> Decided<T> {
        let (code, revision) = (latest.content.code.clone(), latest.revision.clone());
        write(self.place(), Action::PublishVersion { code, revision })
    }

    pub(super) fn was_just_created(&self) -> bool {
        self.cx.seen.successes(self.place(), |action| matches!(action, Action::CreateFunction { .. })) > 0
    }

    /// The versions published in this pass, newest first.
    pub(super) fn published(&self) -> impl Iterator<Item = Version> {
        self.cx.seen.attempts(self.place()).rev().filter_map(|attempt| match (&attempt.action, &attempt.reply) {
            (Action::PublishLayer { .. } | Action::UpdateParameter(_), _) => None,
            (_, Some(Reply::Published(version))) => Some(*version),
            _ => None,
        })
    }

    /// Records new versions at once, so that one that turns out to be useless is still pruned.
    fn keep_published(&self) -> Decided<()> {
        let versions = &self.subject.record.versions;
        self.published().filter(|version| versions.get(*version).is_none()).try_for_each(|it| self.keep(it))?;
        self.published().next().map_or(Ok(()), |newest| self.account_for(newest))
    }

    fn keep(&self, version: Version) -> Decided<()> {
        let known = self.subject.record.versions.get(version);
        let kept = Kept {
            version,
            fingerprint: self.fingerprint(),
            outputs: self.outputs()?,
            outside: self.outside()?,
            made: known.map_or(self.cx.terms.sequence, |known| known.made),
            foreign: known.is_some_and(|known| known.foreign),
        };
        if known == Some(&kept) { Ok(()) } else { self.subject.note(|record| record.versions.keep(kept)) }
    }

    pub(super) fn outputs(&self) -> Decided<Option<Digest>> {
        self.cx.fingerprint(self.references_from(Some(Kind::Stack)))
    }

    pub(super) fn outside(&self) -> Decided<Option<Digest>> {
        self.cx.fingerprint(self.references_from(None))
    }

    /// The settings' references to this kind of the project's resources, or to none of them.
    pub(super) fn references_from(&self, kind: Option<Kind>) -> BTreeSet<Reference> {
        let mut references = self.function.settings.references();
        references.retain(|reference| self.cx.release.graph.producer(reference).map(|it| it.kind) == kind);
        references
    }
}
