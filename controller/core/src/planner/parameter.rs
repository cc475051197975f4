//! SSM parameters. Writes and tag reads are scarce, so each is made only when it must be.

use super::redact::secret_fields;
use super::{Context, Decided, Ignored, Mark, Owned, Purpose, Retagging, Subject, Title, drift, fail, write};
use crate::cloud::{Action, LiveParameter, Reply};
use crate::model::{Definition, Parameter, ParameterKind, ParameterSettings};
use crate::report::{Drift, Problem, Reason};
use crate::state::{Address, Original};
use crate::{Digest, Place, ResourceKey, Version, field};

pub(super) fn mark(cx: &Context, address: &Address) -> Decided<Mark> {
    let Some(live) = cx.seen.parameter(&address.place)? else { return Ok(Mark::Absent) };
    let overwriting = cx.owned(address).and_then(|owned| owned.record.overwriting);
    Ok(match cx.mark_in(cx.seen.parameter_tags(&address.place)?) {
        Mark::Unmarked if overwriting == Some(Digest::of(&live.value)) => Mark::Ours,
        mark => mark,
    })
}

pub(super) fn admit(
    cx: &Context,
    key: &ResourceKey,
    address: &Address,
    definition: &Definition,
    parameter: &Parameter,
) -> Decided<Title> {
    let title = cx.title(address, definition, mark(cx, address)?)?;
    let ignored = cx.ignored(key);
    let is_plain = parameter.settings.written().get(&"type".into()).is_some_and(|it| !is_secure(it));
    let is_secret = cx.seen.parameter(&address.place)?.is_some_and(|live| live.kind == ParameterKind::SecureString);
    // Any other value may be known only later, and is judged then.
    if is_plain && is_secret && ignored.has("value") && !ignored.has("type") {
        require_may_decrypt(cx, address)?;
    }
    Ok(title)
}

fn is_secure(kind: &str) -> bool {
    kind.trim().eq_ignore_ascii_case("SecureString")
}

/// Only a commit that is approved turns a secret into plain text.
fn require_may_decrypt(cx: &Context, address: &Address) -> Decided<()> {
    let loss = format!("store the encrypted value of {address} as plain text");
    if cx.terms.purpose == Purpose::Rollout {
        return cx.approved(&cx.terms.commit, vec![loss]);
    }
    let problem = Problem::new(Reason::CannotConverge, format!("it stays as it is, because git's `type` would {loss}"));
    fail(problem.hint("give it `type: SecureString`, or leave `type` out"))
}

/// One parameter as the release wants it.
struct Goal<'a> {
    parameter: &'a Parameter,
    ignored: Ignored,
    adopted: bool,
}

impl<'a> Goal<'a> {
    fn new(cx: &Context, subject: &Subject, parameter: &'a Parameter) -> Self {
        Self { parameter, ignored: cx.ignored(subject.key), adopted: subject.record.adopted }
    }

    /// Whether the field stays as it is found. Where someone else has a say in the parameter, all do that git does not name.
    fn leaves(&self, field: &str) -> bool {
        let is_shared = self.adopted || self.ignored.has("value");
        self.ignored.has(field) || is_shared && !self.parameter.settings.written().contains_key(&field.into())
    }

    /// What git asks for, and what is there, as far as a read shows it.
    fn compare(&self, git: &ParameterSettings, live: &LiveParameter) -> [ParameterSettings; 2] {
        let found = ParameterSettings { value: live.value.clone(), kind: live.kind, ..git.clone() };
        // A type that git has dropped returns to the default, unless that decrypts.
        let keeps_type = self.ignored.has("type") || self.leaves("type") && (self.adopted || is_encrypted(&found));
        let kept = [self.ignored.has("value").then(|| "value".into()), keeps_type.then(|| "type".into())];
        [field::carry(git, &found, &Vec::from_iter(kept.into_iter().flatten())), found]
    }

    /// A write sets the description and the key too, so it must repeat those that stay.
    fn with_details(
        &self,
        cx: &Context,
        subject: &Subject,
        mut wanted: ParameterSettings,
    ) -> Decided<ParameterSettings> {
        if self.leaves("description") || self.leaves("kmsKey") && is_encrypted(&wanted) {
            let history = cx.seen.parameter_history(subject.place())?;
            let Some(live) = history.values().next_back() else { return Ok(wanted) };
            // What git has set and no longer names goes back to what was there before.
            let version = subject.record.original.as_ref().and_then(|original| original.version);
            let before = version.and_then(|version| history.get(&version.0));
            let was_set = |description: &str, key| subject.record.unreadable == details(description, key);
            let set_both = was_set(&live.description, live.kms_key.as_deref());
            let donor =
                |field: &str, was_set: bool| if was_set && !self.ignored.has(field) { before } else { Some(live) };
            if self.leaves("description") {
                let donor = donor(
                    "description",
                    !live.description.is_empty() && (set_both || was_set(&live.description, None)),
                );
                wanted.description = donor.map(|it| it.description.clone()).unwrap_or_default();
            }
            if self.leaves("kmsKey") {
                let donor =
                    donor("kmsKey", live.kms_key.is_some() && (set_both || was_set("", live.kms_key.as_deref())));
                wanted.kms_key = donor.and_then(|it| it.kms_key.clone());
            }
        }
        Ok(without_needless_key(wanted))
    }
}

fn is_encrypted(settings: &ParameterSettings) -> bool {
    settings.kind == ParameterKind::SecureString
}

fn without_needless_key(settings: ParameterSettings) -> ParameterSettings {
    ParameterSettings { kms_key: settings.kms_key.clone().filter(|_| is_encrypted(&settings)), ..settings }
}

/// A fingerprint of the fields that a read of the value does not show, unless they have their defaults.
fn details(description: &str, kms_key: Option<&str>) -> Option<Digest> {
    (!description.is_empty() || kms_key.is_some()).then(|| Digest::of(&(description, kms_key)))
}

pub(super) fn converge(cx: &Context, subject: &Subject, parameter: &Parameter) -> Decided<()> {
    let (place, git, tags) = (subject.place(), cx.resolve(&parameter.settings)?, cx.wanted_tags(subject.definition)?);
    let unreadable = details(&git.description, git.kms_key.as_deref());
    let Some(live) = cx.seen.parameter(place)? else {
        subject.claim_tags(&tags)?;
        return write(place, Action::CreateParameter { settings: git, tags });
    };
    cx.require_title(subject, mark(cx, subject.address)?)?;

    let found_tags = cx.seen.parameter_tags(place)?.cloned().unwrap_or_default();
    subject.retag(cx, &found_tags, Action::TagParameter, Action::UntagParameter)?;

    let goal = Goal::new(cx, subject, parameter);
    let [wanted, found] = goal.compare(&git, live);
    let is_put = |action: &Action| matches!(action, Action::CreateParameter { .. } | Action::UpdateParameter(_));
    if wanted != found || subject.record.unreadable != unreadable && cx.seen.successes(place, is_put) == 0 {
        // A value that git spells out, or takes from the project, is no secret.
        let is_from_git = !goal.ignored.has("value") && secret_fields(subject.definition).next().is_none();
        if is_encrypted(&found) && !is_encrypted(&wanted) && wanted.value == found.value && !is_from_git {
            require_may_decrypt(cx, subject.address)?;
        }
        let wanted = goal.with_details(cx, subject, wanted)?;
        subject.claim(|record| record.overwriting = Some(Digest::of(&wanted.value)))?;
        return write(place, Action::UpdateParameter(wanted));
    }
    if subject.record.overwriting.is_some() && may_have_made_it_again(cx, place) {
        cx.once(place, Action::TagParameter(tags))?;
    }
    subject.note(|record| (record.unreadable, record.overwriting) = (unreadable, None))
}

/// Only the reply to a write tells whether there was a parameter to overwrite.
fn may_have_made_it_again(cx: &Context, place: &Place) -> bool {
    let mut writes = cx.seen.attempts(place).filter(|it| matches!(it.action, Action::UpdateParameter(_))).peekable();
    writes.peek().is_none() || writes.any(|it| matches!(it.reply, None | Some(Reply::Published(Version(1)))))
}

pub(super) fn examine(cx: &Context, subject: &Subject, parameter: &Parameter) -> Decided<Vec<Drift>> {
    let Some(live) = cx.seen.parameter(subject.place())? else { return Ok(vec![Drift::deleted(subject.key)]) };
    let [wanted, found] = Goal::new(cx, subject, parameter).compare(&cx.resolve(&parameter.settings)?, live);
    let differences = field::differences(&wanted, &found).into_iter();
    let mut found: Vec<Drift> = differences.map(|it| drift(subject.key, &parameter.settings.written(), it)).collect();
    if !subject.record.tags.is_empty() {
        let (wanted, tags) = (cx.wanted_tags(subject.definition)?, cx.seen.parameter_tags(subject.place())?);
        let tags = tags.cloned().unwrap_or_default();
        found.extend(Retagging::new(subject, &wanted, &tags, &cx.ignored(subject.key)).drift(subject, &tags));
    }
    Ok(found)
}

/// Passes once the record says which version has what `next` overwrites.
pub(super) fn record(cx: &Context, owned: &Owned, next: &ParameterSettings) -> Decided<()> {
    let Some((version, live)) = cx.seen.parameter_history(owned.place())?.last_key_value() else { return Ok(()) };
    owned.claim_original(|original| {
        original.version.get_or_insert(Version(*version));
        original.fields.extend(field::differences(next, live).into_iter().map(|it| it.field));
    })
}

/// Gives an adopted parameter back the fields that driftless has overwritten.
pub(super) fn restore(cx: &Context, owned: &Owned, original: &Original) -> Decided<()> {
    let Some(version) = original.version else { return Ok(()) };
    let history = cx.seen.parameter_history(owned.place())?;
    let Some((before, live)) = history.get(&version.0).zip(history.values().next_back()) else {
        return owned.abandon_original(cx, &format!("SSM no longer has its version {version}"));
    };
    let mut wanted = field::carry(live, before, &Vec::from_iter(original.fields.iter().cloned()));
    // A value that someone has set since may be a secret.
    if is_encrypted(live) && !is_encrypted(&wanted) && wanted.value != before.value {
        (wanted.kind, wanted.kms_key) = (live.kind, live.kms_key.clone());
    }
    let wanted = without_needless_key(wanted);
    if wanted == *live { Ok(()) } else { cx.once(owned.place(), Action::UpdateParameter(wanted)) }
}

pub(super) fn remove(cx: &Context, owned: &Owned) -> Decided<()> {
    match mark(cx, owned.address)? {
        Mark::Ours if owned.record.outlives_git() => owned.let_go(cx, Action::UntagParameter),
        Mark::Ours => cx.once(owned.place(), Action::DeleteParameter),
        _ => Ok(()),
    }
}
