//! Which fields are left alone: those under `ignore` in the release or on the branch, and those that were once, until
//! a release gives them a value.

use itertools::Itertools;

use super::{Context, Decided, Subject};
use crate::ResourceKey;
use crate::cloud::Qualifier;
use crate::field::Field;
use crate::model::{Definition, Source};
use crate::triggers::logical_ids;

#[derive(Clone, Debug, derive_more::Deref, Default)]
pub struct Ignored(Vec<Field>);

impl FromIterator<Field> for Ignored {
    fn from_iter<I: IntoIterator<Item = Field>>(fields: I) -> Self {
        Self(Vec::from_iter(fields))
    }
}

impl Ignored {
    pub fn covers(&self, field: &Field) -> bool {
        self.0.iter().any(|ignored| ignored.covers(field))
    }

    pub fn has(&self, field: &str) -> bool {
        self.covers(&field.into())
    }
}

impl Context<'_> {
    pub fn ignored(&self, key: &ResourceKey) -> Ignored {
        let Some(definition) = self.release.definition(key) else { return Ignored(Vec::new()) };
        if key.key.holds_triggers() {
            let ignores_triggers = |function: &ResourceKey| self.ignored(function).has("triggers");
            let is_any = definition.depends_on.iter().any(ignores_triggers);
            return Ignored(if is_any {
                logical_ids(&self.release.blueprint, key, ignores_triggers)
            } else {
                Vec::new()
            });
        }
        let mut fields = self.declared_ignored(key);
        let former = self.state.record(self.release, key).into_iter().flat_map(|record| &record.ignored);
        let former = former.filter(|field| !fields.contains(field)).flat_map(|field| definition.parts_of(field));
        let former = former.filter(|field| !definition.gives(field)).collect_vec();
        fields.extend(former);
        Ignored(fields)
    }

    /// What the branch or the release has under `ignore`.
    pub(super) fn declared_ignored(&self, key: &ResourceKey) -> Vec<Field> {
        let Some((definition, address)) = self.release.definition(key).zip(self.release.address(key)) else {
            return Vec::new();
        };
        let (stored, rules) = (self.state.ignore.as_ref(), &self.terms.environment.ignore);
        // The caller may know of rules that the state does not, as when the branch's head cannot be followed.
        let unstored =
            rules.iter().filter(|it| it.applies_to(key) && stored.is_none_or(|stored| !stored.rules.contains(it)));
        let on_branch = stored.into_iter().flat_map(|it| it.fields(&address)).chain(unstored.map(|rule| &rule.field));
        on_branch.chain(&definition.ignore).unique().cloned().collect()
    }

    /// Once `environment` as a whole has left `ignore`, each variable that the function has stays by itself.
    pub(super) fn name_ignored_variables(&self, function: &Subject) -> Decided<()> {
        let whole = Field::from("environment");
        if !function.record.ignored.contains(&whole) || self.declared_ignored(function.key).contains(&whole) {
            return Ok(());
        }
        let latest = self.seen.function(function.place(), Qualifier::Latest)?;
        let names = latest.into_iter().flat_map(|latest| latest.content.settings.environment.keys());
        function.note(|record| {
            record.ignored.remove(&whole);
            record.ignored.extend(names.map(|name| whole.child(name)));
        })
    }
}

/// The variables and parameters that a resource has, and git does not give it. With the state, the record is lost of
/// which of them were once under `ignore`.
pub(super) fn values_outside_git(cx: &Context, definition: &Definition) -> Decided<Vec<Field>> {
    let mut fields = Vec::new();
    if definition.function().is_some() {
        let latest = cx.seen.function(&definition.place, Qualifier::Latest)?;
        let names = latest.into_iter().flat_map(|latest| latest.content.settings.environment.keys());
        fields.extend(names.map(|name| Field::from("environment").child(name)));
    } else if let Some(Source::Template(template)) = definition.source()
        && let Some(live) = cx.seen.stack(&definition.place)?
    {
        let declared = template.document().into_iter().flat_map(|document| document.parameters());
        let was_set = declared.filter(|(name, declared)| {
            let found = live.parameters.get(*name).filter(|_| !declared.from_ssm);
            found.is_some_and(|it| declared.no_echo || Some(it.value.expose()) != declared.default.as_deref())
        });
        fields.extend(was_set.map(|(name, _)| Field::from("parameters").child(name)));
    }
    fields.retain(|field| !definition.gives(field));
    Ok(fields)
}
