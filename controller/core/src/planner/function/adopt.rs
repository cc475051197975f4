//! Takes over a function that is running already, without a break in its service.

use super::{Goal, package_type_is_fixed};
use crate::cloud::{Action, LiveFunction, Qualifier, Query, Readiness};
use crate::field::{self, Field};
use crate::model::{Definition, Function, Settings, Source, Tags};
use crate::planner::{Context, Decided, Mark, OWNER_TAG, Poll, Title, all, fail, poll, write};
use crate::report::{Problem, Reason};
use crate::state::{Address, Kept};
use crate::{Digest, Place, ResourceKey};

const STACK_TAG: &str = "aws:cloudformation:stack-name";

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
    if let Some(stack) = latest.tags.get(STACK_TAG)
        && cx.owned(address).is_none()
        && is_held_by(cx, address, stack)?
    {
        let problem = Problem::new(Reason::NotOwned, format!("{address} belongs to the stack {stack}"));
        return fail(problem.hint("set its DeletionPolicy to Retain and remove it from that stack first"));
    }
    let mark = cx.mark_in(Some(&latest.tags));
    let title = cx.title(address, definition, mark.clone())?;
    if matches!(function.code, Source::Image { .. }) != latest.is_image {
        return fail(package_type_is_fixed());
    }
    if mark == Mark::Unmarked {
        cx.approved(&cx.terms.commit, hazards(cx, key, address, function, latest)?)?;
    }
    Ok(title)
}

/// CloudFormation leaves its tags on a function that outlived its stack.
fn is_held_by(cx: &Context, address: &Address, stack: &str) -> Decided<bool> {
    Ok(cx.seen.stack(&Place::new(&address.place.region, stack))?.is_some())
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
    let set = field::differences(&Settings::default(), &latest.content.settings).into_iter().map(|it| it.field);
    let mut hazards: Vec<_> =
        set.filter(|field| !is_in_git(field)).map(|field| format!("clear {field} of {name}")).collect();
    if callers.contains(&true) {
        hazards.push(format!("adopt {name}, which something still calls without the alias"));
    }
    Ok(hazards)
}

impl Goal<'_> {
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
            return write(place, Action::RetargetMapping { id: mapping.id.clone(), alias: name.clone() });
        }

        let content = self.read(Qualifier::Version(version))?.map(|live| (&live.content.code, &live.content.settings));
        let made = self.cx.terms.sequence;
        let kept =
            Kept { version, fingerprint: Digest::of(&content), outputs: None, outside: None, made, foreign: adopted };
        self.subject.note(|record| {
            record.versions.keep(kept);
            record.versions.serving = Some(version);
            record.function.alias = Some(alias.clone());
        })
    }
}
