//! Takes over a function that is running already, without a break in its service.

use super::{Goal, package_type_is_fixed};
use crate::cloud::{Action, LiveFunction, Qualifier, Query, Readiness};
use crate::field::{self, Field};
use crate::model::{Definition, Function, Settings, Source, Tags};
use crate::planner::{Context, Decided, Mark, OWNER_TAG, Poll, Remote, Seen, Title, all, fail, poll, write};
use crate::report::{Problem, Reason};
use crate::state::{Address, Kept};
use crate::{Digest, Place, ResourceKey};

const STACK_TAG: &str = "aws:cloudformation:stack-name";
const LOGICAL_ID_TAG: &str = "aws:cloudformation:logical-id";

pub(in crate::planner) fn admit(
    cx: &Context,
    key: &ResourceKey,
    address: &Address,
    definition: &Definition,
    function: &Function,
) -> Decided<Title> {
    let Some(latest) = cx.seen.function(&address.place, Qualifier::Latest)? else {
        return cx.title(address, definition, Mark::Absent);
    };
    let is_new = cx.owned(address).is_none();
    if is_new && let Some(stack) = holder(cx.seen, &address.place)? {
        let problem = Problem::new(Reason::NotOwned, format!("{address} belongs to the stack {stack}"));
        return fail(problem.hint(format!("`driftless import --stack {stack} --detach` writes the way out")));
    }
    let mark = cx.mark_in(Some(&latest.tags));
    let title = cx.title(address, definition, mark.clone())?;
    if matches!(function.code, Source::Image { .. }) != latest.is_image {
        return fail(package_type_is_fixed());
    }
    // A stack of this environment has passed its mark on to a function that has since left it.
    if mark == Mark::Unmarked || is_new && title == Title::Adopted {
        cx.approved(&cx.terms.commit, hazards(cx, key, address, function, latest)?)?;
    }
    Ok(title)
}

/// The stack that holds the function. CloudFormation leaves its tags on one that it has retained and dropped.
pub(crate) fn holder<'a>(seen: &'a Seen, function: &Place) -> Decided<Option<&'a str>> {
    let latest = seen.function(function, Qualifier::Latest)?;
    let Some(stack) = latest.and_then(|latest| latest.tags.get(STACK_TAG)) else { return Ok(None) };
    let place = &Place::new(&function.region, stack);
    let resources = Remote { seen, place }.resources(stack)?;
    // A role or a table may have the function's name too.
    let id = latest.and_then(|latest| latest.tags.get(LOGICAL_ID_TAG));
    let is_it =
        |(logical, physical): (&String, &String)| *physical == function.name && id.is_none_or(|id| id == logical);
    Ok(resources.iter().any(is_it).then_some(stack))
}

/// What adopting it would break, unless someone has thought about it.
fn hazards(
    cx: &Context,
    key: &ResourceKey,
    address: &Address,
    function: &Function,
    latest: &LiveFunction,
) -> Decided<Vec<String>> {
    let (place, name) = (&address.place, &address.place.name);
    let callers = all([
        cx.seen.statements(place, None).map(|statements| !statements.is_empty()),
        cx.seen.url(place, None).map(|url| url.is_some()),
    ])?;

    let (written, ignored) = (function.settings.written(), cx.ignored(key));
    let is_in_git = |field: &Field| ignored.covers(field) || written.keys().any(|it| it.covers(field));
    let mut set = field::differences(&Settings::default(), &latest.content.settings);
    set.retain(|it| (it.field.as_str(), it.found.as_deref()) != ("vpc.ipv6", Some("false")));
    let set = set.into_iter().map(|it| it.field);
    let mut hazards: Vec<_> =
        set.filter(|field| !is_in_git(field)).map(|field| format!("clear {field} of {name}")).collect();
    if callers.contains(&true) {
        hazards.push(format!("adopt {name}, which something still calls without the alias"));
    }
    Ok(hazards)
}

impl Goal<'_> {
    /// What [`Self::take_over`] and the rollout after it would do to versions and traffic, in a few words each.
    pub(in crate::planner) fn foresee_adoption(&self) -> Decided<Vec<String>> {
        let (name, serving) = (&self.function.alias, self.cx.serving_version(&self.subject)?);
        let served = self.read(serving.map_or(Qualifier::Latest, Qualifier::Version))?;
        let matches = served.is_some_and(|served| self.accepts(&served.content));
        let is_split = self.cx.seen.alias(self.place(), name)?.is_some_and(|alias| alias.canary.is_some());
        let has_mappings = !self.cx.seen.mappings(self.place(), None)?.is_empty();
        let notes = [
            serving.is_none().then(|| format!("puts what is live behind the alias {name}")),
            has_mappings.then(|| format!("moves its triggers to {name}")),
            is_split.then(|| format!("ends the split of traffic on {name}")),
            serving.filter(|_| matches).map(|version| format!("stays on version {version}")),
            (!matches).then(|| "publishes a version".to_owned()),
        ];
        Ok(notes.into_iter().flatten().collect())
    }

    /// Learns what is serving, for a function that the inventory has no version of: one that is being adopted, or
    /// whose record was lost. An adopted one gets its tag, what is live behind the alias, and its mappings moved there.
    pub(super) fn take_over(&self, latest: &LiveFunction) -> Decided<()> {
        let (place, name, adopted) = (self.place(), &self.function.alias, self.subject.record.adopted);
        if !latest.tags.contains_key(OWNER_TAG) {
            return write(place, Action::TagFunction(Tags::from([(OWNER_TAG.to_owned(), self.cx.owner())])));
        }
        let alias = self.cx.seen.alias(place, name)?;
        let Some((alias, version)) = alias.and_then(|alias| Some((alias, alias.version?))) else {
            if !adopted {
                return Ok(());
            }
            let Some(version) = self.published().next() else {
                return match latest.readiness {
                    Readiness::Busy => self.await_ready(Qualifier::Latest),
                    _ => self.publish_as_is(latest),
                };
            };
            if self.read(Qualifier::Version(version))?.is_none_or(|it| it.readiness == Readiness::Busy) {
                return self.await_ready(Qualifier::Version(version));
            }
            let action = match alias.map(|alias| alias.revision.clone()) {
                Some(revision) => Action::MoveAlias { alias: name.clone(), version, canary: None, revision },
                None => Action::CreateAlias { alias: name.clone(), version },
            };
            return write(place, action);
        };

        if adopted && let Some(mapping) = self.cx.seen.mappings(place, None)?.first() {
            if mapping.busy {
                return poll(Poll::lambda(place, Query::Mappings(None), "a trigger to come to rest"));
            }
            return write(place, Action::RetargetMapping { id: mapping.id.clone(), alias: Some(name.clone()) });
        }

        let content = self.read(Qualifier::Version(version))?.map(|live| &live.content);
        let fingerprint = content.map_or(Digest::of(&()), |content| self.fingerprint_of(content));
        // Someone may have moved an alias that a crash left unrecorded.
        let versions = &self.subject.record.versions;
        let is_ours = fingerprint == self.fingerprint()
            || versions.expected.contains(&fingerprint)
            || versions.get(version).is_some_and(|kept| !kept.foreign)
            || self.cx.terms.recover;
        let kept = Kept { foreign: adopted || !is_ours, ..Kept::new(version, fingerprint, self.cx.terms.sequence) };
        self.subject.note(|record| {
            record.versions.keep(kept);
            record.versions.serving = Some(version);
            record.versions.accounted = record.versions.accounted.max(adopted.then_some(version));
            record.function.alias = Some(alias.clone());
        })
    }
}
