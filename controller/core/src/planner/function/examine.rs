//! Compares a function with git.

use super::shift::is_lambda_weighting;
use super::{Goal, fingerprint};
use crate::cloud::{Content, Qualifier};
use crate::field::Difference;
use crate::planner::{Context, Decided, Retagging, all, drift};
use crate::report::{Drift, Shown};
use crate::{ResourceKey, Version};

/// The cheapest sign of drift: `$LATEST` as the region's listing has it. While that is what was deployed, no
/// referenced value is read.
pub fn listing_differs(cx: &Context, key: &ResourceKey, listed: &Content) -> Decided<bool> {
    let versions = &cx.subject(key)?.record.versions;
    let deployed = versions.serving.and_then(|serving| versions.get(serving)).map(|kept| kept.fingerprint);
    let is_as_deployed = deployed == Some(fingerprint(listed.code.clone(), &listed.settings, &cx.ignored(key)));
    Ok(!is_as_deployed && !Goal::new(cx, key)?.accepts(listed))
}

/// The next cheapest, as it draws on the large quota: the version that the alias leads to.
pub fn alias_differs(cx: &Context, key: &ResourceKey) -> Decided<bool> {
    let subject = cx.subject(key)?;
    let Some(function) = subject.definition.function().filter(|_| !cx.ignored(key).has("alias")) else {
        return Ok(false);
    };
    let served = cx.seen.function(subject.place(), Qualifier::Alias(function.alias.clone()))?;
    if cx.is_observing() {
        return served.map_or(Ok(false), |served| listing_differs(cx, key, &served.content));
    }
    Ok(served.and_then(|served| served.version) != subject.record.versions.serving)
}

impl Goal<'_> {
    pub(in crate::planner) fn examine(&self) -> Decided<Vec<Drift>> {
        let (cx, key) = (&self.cx, self.subject.key);
        let serving = cx.serving_version(&self.subject)?;
        let qualifiers = [Qualifier::Latest].into_iter().chain(serving.map(Qualifier::Version));
        let reads = qualifiers.map(|qualifier| self.read(qualifier).map(drop));
        all(reads.chain([cx.seen.alias(self.place(), &self.function.alias).map(drop)]))?;

        let Some(latest) = self.read(Qualifier::Latest)? else { return Ok(vec![Drift::deleted(key)]) };
        cx.title(self.subject.address, self.subject.definition, cx.mark_in(Some(&latest.tags)))?;

        let mut differences = self.differences(&latest.content);
        let mut found = self.alias_drift(serving)?;
        match serving.map(|version| self.read(Qualifier::Version(version))).transpose()?.flatten() {
            Some(served) if differences.is_empty() => differences = self.differences(&served.content),
            Some(_) => {}
            None if cx.is_observing() => {}
            None => found.push(Drift::new(key, "version", Shown::of(serving), Shown::text("deleted"))),
        }
        let concurrency = self.wanted_concurrency(latest)?;
        differences.extend((concurrency != latest.reserved_concurrency).then(|| Difference {
            field: "reservedConcurrency".into(),
            wanted: concurrency.map(|it| it.to_string()),
            found: latest.reserved_concurrency.map(|it| it.to_string()),
        }));
        if !differences.is_empty() {
            let mut written = self.function.settings.written();
            written.extend(self.function.concurrency.written());
            found.extend(differences.into_iter().map(|difference| drift(key, &written, difference)));
        }

        let tags = cx.wanted_tags(self.subject.definition)?;
        found.extend(
            Retagging::new(&self.subject, &tags, &latest.tags, &self.ignored).drift(&self.subject, &latest.tags),
        );
        Ok(found)
    }

    fn alias_drift(&self, serving: Option<Version>) -> Decided<Vec<Drift>> {
        if self.ignored.has("alias") || self.cx.is_observing() {
            return Ok(Vec::new());
        }
        let key = self.subject.key;
        let target =
            |version: Option<Version>| Shown::text(version.map_or("$LATEST".into(), |it| format!("version {it}")));
        let Some(alias) = self.cx.seen.alias(self.place(), &self.function.alias)? else {
            return Ok(vec![Drift::new(key, "alias", target(serving), Shown::text("deleted"))]);
        };
        let mut found = Vec::new();
        if alias.version != serving {
            found.push(Drift::new(key, "alias", target(serving), target(alias.version)));
        }
        if let Some(canary) = alias.canary
            && !is_lambda_weighting(&self.cx, &self.subject, alias)?
        {
            let weights = format!("{}% to version {}", canary.percent(), canary.version);
            found.push(Drift::new(key, "alias.weights", Shown::Unset, Shown::text(weights)));
        }
        Ok(found)
    }
}
