//! Functions. A change is staged as a version, traffic shifts to it, and then the rest of the function settles.

mod adopt;
mod examine;
mod settle;
mod shift;
mod stage;
mod unrecorded;

pub(super) use adopt::admit;
pub(crate) use adopt::holder;
pub use examine::{alias_differs, listing_differs};
pub use shift::{Share, Traffic, retreat, retreat_by_record, shift, traffic};
pub use unrecorded::coming_version;

use super::restore::back_up;
use super::{Context, Decided, Ignored, Poll, Purpose, Subject, fail, poll, write};
use crate::cloud::{Action, Content, LiveFunction, Qualifier, Query, Readiness};
use crate::field::{self, Difference};
use crate::model::{Artifact, Function, Settings};
use crate::report::{Problem, Reason};
use crate::state::Kept;
use crate::{CodeSha, Digest, Place, ResourceKey};

pub(super) use stage::require_recreatable;

/// More of one sort of update than this, and AWS is not taking what it is sent.
pub(super) const MOST_UPDATES: usize = 3;

/// One function as the release wants it, with its references resolved.
pub(super) struct Goal<'a> {
    cx: Context<'a>,
    subject: Subject<'a>,
    function: &'a Function,
    code: &'a Artifact,
    settings: Settings,
    ignored: Ignored,
    /// The settings from before a rollout that was given up wrote over fields which this release leaves alone.
    restored: Option<&'a Settings>,
}

impl<'a> Goal<'a> {
    pub(super) fn new(cx: &Context<'a>, key: &ResourceKey) -> Decided<Self> {
        let subject = cx.subject(key)?;
        let Some(function) = subject.definition.function() else {
            return fail(Problem::new(Reason::State, format!("{key} is not a function")));
        };
        cx.name_ignored_variables(&subject)?;
        let record = subject.owned.record;
        let ignored = cx.ignored(key);
        let is_returning = record.deployed.is_none() && record.overridden.iter().any(|field| ignored.covers(field));
        let before = record.function.backup.filter(|_| is_returning);
        let before =
            before.map(|version| cx.seen.function(subject.place(), Qualifier::Version(version))).transpose()?;
        Ok(Self {
            restored: before.flatten().map(|it| &it.content.settings),
            cx: *cx,
            subject,
            function,
            code: cx.artifact(subject.definition)?,
            settings: cx.resolve(&function.settings)?.normalised(&subject.place().name),
            ignored,
        })
    }

    fn place(&self) -> &'a Place {
        self.subject.place()
    }

    fn read(&self, qualifier: Qualifier) -> Decided<Option<&'a LiveFunction>> {
        self.cx.seen.function(self.place(), qualifier)
    }

    /// `$LATEST`, once it is certain that driftless may change it.
    fn owned_latest(&self) -> Decided<Option<&'a LiveFunction>> {
        let latest = self.read(Qualifier::Latest)?;
        self.cx.require_title(&self.subject, self.cx.mark_in(latest.map(|it| &it.tags)))?;
        Ok(latest)
    }

    /// Identifies what git asks a version to hold.
    fn fingerprint(&self) -> Digest {
        fingerprint(self.code.code_sha(), &self.settings, &self.ignored)
    }

    /// What git asks for, with the ignored fields as `live` has them.
    fn over(&self, live: &Content) -> Content {
        let mut wanted = overlay(self.code.code_sha(), &self.settings, live, &self.ignored);
        if let Some(restored) = self.restored {
            let fields = self.subject.record.overridden.iter().filter(|field| self.ignored.covers(field));
            wanted.settings = field::carry(&wanted.settings, restored, &Vec::from_iter(fields.cloned()));
        }
        wanted
    }

    fn accepts(&self, live: &Content) -> bool {
        self.over(live) == *live
    }

    fn differences(&self, live: &Content) -> Vec<Difference> {
        let wanted = self.over(live);
        let code = (wanted.code != live.code).then(|| Difference {
            field: "code".into(),
            wanted: Some(wanted.code.to_string()),
            found: Some(live.code.to_string()),
        });
        code.into_iter().chain(field::differences(&wanted.settings, &live.settings)).collect()
    }

    /// Passes once `$LATEST` is at rest and equal to git. With `publish`, new code makes a version in the same call.
    fn align(&self, latest: &LiveFunction, publish: bool) -> Decided<()> {
        let is_update = |action: &Action| {
            matches!(action, Action::CreateFunction { .. } | Action::UpdateCode { .. } | Action::UpdateSettings { .. })
        };
        let updates = self.cx.seen.successes(self.place(), is_update);
        // Nothing can be published on top of someone else's failed update, and reads of it are not to be trusted.
        let must_clear_failure = match &latest.readiness {
            Readiness::Busy => return self.await_ready(Qualifier::Latest),
            Readiness::Failed(why) if updates > 0 => return fail(refused_by_lambda(why)),
            Readiness::Failed(_) => publish,
            Readiness::Ready => false,
        };
        let (found, wanted) = (&latest.content, self.over(&latest.content));
        if self.restored.is_some()
            && updates > 0
            && (Settings { architecture: found.settings.architecture, ..wanted.settings.clone() }) == found.settings
        {
            self.subject.note(|record| record.give_back(|field| self.ignored.covers(field)))?;
        }
        if wanted == *found && !must_clear_failure {
            return Ok(());
        }
        if updates > MOST_UPDATES {
            return fail(self.keeps_differing(found));
        }
        require_package_type(self.code, latest)?;

        let (architecture, revision) = (wanted.settings.architecture, latest.revision.clone());
        let settings = Settings { architecture: found.settings.architecture, ..wanted.settings };
        if settings != found.settings || must_clear_failure {
            self.keep_overridden(latest)?;
            return write(self.place(), Action::UpdateSettings { settings: Box::new(settings), revision });
        }
        if publish {
            self.expect_version()?;
        }
        write(self.place(), Action::UpdateCode { code: self.code.clone(), architecture, publish, revision })
    }

    /// Passes once a version has the values that a rollout is about to write over, and that git does not hold.
    fn keep_overridden(&self, latest: &LiveFunction) -> Decided<()> {
        let record = self.subject.record;
        let overridden = Vec::from_iter(record.ignored.iter().filter(|field| !self.ignored.covers(field)).cloned());
        let has_run = record.adopted || !record.versions.timeline.is_empty();
        if self.cx.terms.purpose != Purpose::Rollout || overridden.is_empty() || !has_run {
            return Ok(());
        }
        let has_them = |it: &LiveFunction| {
            field::carry(&latest.content.settings, &it.content.settings, &overridden) == latest.content.settings
        };
        let backup = match (record.function.backup, record.versions.served_at(self.cx.terms.sequence)) {
            (Some(backup), _) => backup,
            (None, Some(good)) if self.read(Qualifier::Version(good))?.is_some_and(has_them) => good,
            (None, _) => back_up(&self.cx, &self.subject, latest)?,
        };
        // Lambda answers with an earlier version if that is equal, and it may be someone else's.
        let is_new = self.published().next() == Some(backup);
        self.subject.claim(|record| {
            record.overridden.extend(overridden);
            if record.function.backup.replace(backup).is_none() && is_new {
                record
                    .versions
                    .keep(Kept { foreign: true, ..Kept::new(backup, Digest::of(&()), self.cx.terms.sequence) });
            }
        })
    }

    fn await_ready<T>(&self, qualifier: Qualifier) -> Decided<T> {
        poll(Poll::lambda(self.place(), Query::Function(qualifier), "Lambda to finish the update"))
    }

    fn keeps_differing(&self, found: &Content) -> Problem {
        let fields = itertools::join(self.differences(found).iter().map(|it| &it.field), ", ");
        Problem::new(Reason::CannotConverge, format!("still differs from git after several updates, in: {fields}"))
            .hint("if something else manages these fields, list them under `ignore`")
    }
}

/// The code and settings, with the ignored fields as `live` has them.
fn overlay(code: CodeSha, settings: &Settings, live: &Content, ignored: &Ignored) -> Content {
    let mut settings = field::carry(settings, &live.settings, ignored);
    if !ignored.has("code") {
        return Content { code, settings };
    }
    // Lambda changes the architecture only together with the code.
    settings.architecture = live.settings.architecture;
    Content { code: live.code.clone(), settings }
}

/// Leaves out the ignored fields.
fn fingerprint(code: CodeSha, settings: &Settings, ignored: &Ignored) -> Digest {
    let blank = overlay(code, settings, &Content { code: "".into(), settings: Settings::default() }, ignored);
    Digest::of(&(blank.code, blank.settings))
}

pub(super) fn refused_by_lambda(why: &str) -> Problem {
    Problem::new(Reason::Refused, format!("Lambda could not carry out the update: {why}"))
}

fn require_package_type(code: &Artifact, latest: &LiveFunction) -> Decided<()> {
    if matches!(code, Artifact::Image { .. }) == latest.is_image { Ok(()) } else { fail(package_type_is_fixed()) }
}

fn package_type_is_fixed() -> Problem {
    Problem::new(Reason::CannotConverge, "Lambda cannot change a function between a zip and an image")
        .hint("give it another `name`, so that a new function takes its place")
}
