//! A live function as an entry of driftless.yaml.

use itertools::Itertools;
use serde_json::{Value, json};

use super::yaml::{set, without};
use super::{Described, Importer, Package};
use crate::cloud::{Alias, LATEST, LiveCode, Qualifier};
use crate::model::{AsyncSettings, Cors, Mapping, Permission, Settings, UrlAuth};
use crate::planner::{Decided, all, public_url_grants};
use crate::{AliasName, Kind, Place};

impl Importer<'_> {
    pub(super) fn function(&self, name: &str, key: &str) -> Decided<(Described, Option<Package>)> {
        let (seen, place) = (self.seen, self.place(name));
        let aliases = seen.aliases(&place)?;
        let alias = self.choose_alias(aliases);
        let qualifier = alias.and_then(|alias| alias.version).map_or(Qualifier::Latest, Qualifier::Version);
        let read = all([seen.function(&place, Qualifier::Latest), seen.function(&place, qualifier.clone())])?;
        let [Some(latest), Some(served)] = read[..] else { return self.missing(Kind::Function, name) };

        let mut described = self.described(Kind::Function, name, key, &latest.tags);
        let mut settings = served.content.settings.clone();
        if !self.selection.with_values {
            let variables = settings.environment.keys().merge(latest.content.settings.environment.keys()).dedup();
            described.ignored = variables.map(|variable| format!("environment.{variable}")).collect();
            settings.environment.clear();
        }
        described.entry.extend(without(&settings, &Settings::default()));
        set(&mut described.entry, "reservedConcurrency", &latest.reserved_concurrency);
        set(&mut described.entry, "alias", &alias.map(|it| &it.name).filter(|name| name.as_str() != "live"));
        self.wire(&place, alias.map(|it| &it.name), &mut described)?;

        let notes = &mut described.notes;
        if alias.is_none() && !aliases.is_empty() {
            let names = aliases.iter().map(|it| &it.name).join(", ");
            notes.push(format!("this is $LATEST, for a new alias `live`. The aliases {names} stay as they are"));
        }
        if served.content != latest.content {
            notes.push("this is what its alias serves. $LATEST differs, and `apply` overwrites that".into());
        }

        if served.is_image {
            let Some(LiveCode::Image(uri)) = seen.code(&place, qualifier)? else {
                return self.missing(Kind::Function, name);
            };
            described.entry.insert("code".into(), json!({ "image": uri }));
            return Ok((described, None));
        }
        let (path, sha) = (format!("code/{key}.zip"), served.content.code.clone());
        Ok((described, Some(Package { path, function: place, qualifier, sha })))
    }

    /// Among several that say nothing by their names, any might be someone else's stage.
    fn choose_alias<'a>(&self, aliases: &'a [Alias]) -> Option<&'a Alias> {
        let named = |name: &str| aliases.iter().find(|alias| alias.name.as_str() == name);
        named(self.home.name.as_str()).or(named("live")).or(aliases.iter().exactly_one().ok())
    }

    /// The alias's wiring, or without an alias the function's own. Adoption moves the function's mappings either way.
    fn wire(&self, place: &Place, alias: Option<&AliasName>, described: &mut Described) -> Decided<()> {
        let (seen, Described { entry, notes, .. }) = (self.seen, described);
        let owners = || [alias, None].into_iter().dedup();
        let mappings = all(owners().map(|on| seen.mappings(place, on)))?;
        let (statements, url) = (seen.statements(place, alias)?, seen.url(place, alias)?.map(|live| &live.url));

        let mappings = mappings.into_iter().flatten().map(|live| without(&live.mapping, &Mapping::default()));
        set(entry, "triggers", &mappings.collect_vec());

        let is_public = url.is_some_and(|url| url.auth == UrlAuth::None);
        let permissions = statements.iter().filter_map(|statement| statement.permission.as_ref());
        let permissions = permissions.filter(|it| !(is_public && public_url_grants().contains(it)));
        let permissions = permissions.map(|it| without(it, &Permission::to_invoke(String::new())));
        set(entry, "permissions", &permissions.unique_by(|it| Value::from(it.clone()).to_string()).collect_vec());
        for statement in statements.iter().filter(|statement| statement.permission.is_none()) {
            notes.push(format!("`permissions` cannot express the statement {}, which stays as it is", statement.id));
        }

        set(entry, "url", &url.map(|url| without(url, &json!({ "cors": Cors::default(), "streaming": false }))));
        let asynchronous = seen.async_settings(place, &alias.cloned().unwrap_or_else(|| LATEST.into()))?;
        set(entry, "async", &asynchronous.map(|it| without(it, &AsyncSettings::default())));
        let provisioned = alias.map(|alias| seen.provisioned(place, alias)).transpose()?.flatten();
        set(entry, "provisionedConcurrency", &provisioned.map(|it| it.instances));

        if !seen.statements(place, None)?.is_empty() || seen.url(place, None)?.is_some() {
            notes.push(
                "something calls it without an alias. That goes on working, but no canary protects it, so the \
                 adoption waits for `approve --destructive`"
                    .into(),
            );
        }
        Ok(())
    }
}
