//! Holds the cloud against a release: nothing that driftless made is left over.

use driftless_core::Kind;
use driftless_core::state::Cause;

use super::{Checker, Property, Verdict};
use crate::model::{Id, PARTNER, Release, Resource};
use crate::site::{ALIASES, trigger_of};

fn absent(what: impl std::fmt::Display, is_left: bool) -> Verdict {
    Property::Ownership.require(!is_left, || format!("{what} is left over"))
}

impl Checker<'_> {
    /// Once the environment has come to rest.
    pub fn equals(&self, release: &Release, excused: &[Id]) -> Verdict {
        self.compare(release, excused)?;
        let is_needed = |id: Id| id.is_producer() && !excused.is_empty();
        let is_stuck = |id: Id| release.with_producers(id).iter().any(|it| excused.contains(it));
        for id in Id::all().filter(|id| *id != Id::Taken && !is_needed(*id) && !is_stuck(*id)) {
            let (name, resource) = (self.site.name(id), release.get(id));
            if id.kind() == Kind::Stack && resource.is_some() {
                let drifted = self.site.aws(id).drifted_resources(&name).pop();
                Property::Convergence.require(drifted.is_none(), || format!("{name} has a drifted resource"))?;
            }
            if !self.watch.is_doomed {
                self.check_put_back(id)?;
                resource.map_or_else(|| self.check_undone(id), |_| Ok(()))?;
            }
            if id.outlives_git() {
                absent(
                    format_args!("the mark on {name}"),
                    resource.is_none() && id.kind() != Kind::Stack && self.site.is_marked(id),
                )?;
                continue;
            }
            absent(&name, resource.is_none() && self.site.exists(id))?;
            if id.kind() == Kind::Function {
                self.find_loose_wires(id, resource)?;
            }
        }
        for trigger in self.site.stacked_triggers().into_iter().filter(|it| !is_stuck(it.id)) {
            let is_wanted = release
                .get(trigger.id)
                .is_some_and(|it| it.field(trigger.path).is_some() && it.alias() == trigger.alias);
            absent(format_args!("{} of {} in {}", trigger.path, trigger.id, self.env), !is_wanted)?;
        }
        Ok(())
    }

    fn find_loose_wires(&self, id: Id, function: Option<&Resource>) -> Verdict {
        let site = self.site;
        for alias in ALIASES {
            let wanted = function.filter(|function| function.alias() == alias);
            let is_wanted = |path: &str| wanted.is_some_and(|it| it.field(path).is_some());
            let permissions = site.permissions(id, alias);
            let grants = |principal: &str| permissions.iter().any(|it| it.principal.contains(principal));
            let has = |path: &str, word: &str| wanted.and_then(|it| it.field(path)).is_some_and(|it| it.contains(word));
            let is_public = permissions.iter().any(|it| it.principal == "*" && it.organization.is_none());
            let mut wires = vec![
                ("the alias", site.alias(id, alias).is_some(), wanted.is_some()),
                ("the URL", site.url(id, alias).is_some(), is_wanted("url")),
                ("async", site.async_settings(id, alias).is_some(), is_wanted("async")),
                ("provisioning", site.provisioned(id, alias).is_some(), is_wanted("provisionedConcurrency")),
                ("the notification", !site.selections(id, alias).is_empty(), is_wanted("triggers.bucket")),
                ("the partner's permission", grants(PARTNER), has("permissions", PARTNER)),
                ("the public's permission", is_public, has("url", "NONE")),
                (
                    "the API's permission",
                    grants("apigateway"),
                    is_wanted("triggers.orders") || is_wanted("triggers.health"),
                ),
            ];
            let mappings = site.mappings(id).into_iter().filter(|(on, _)| *on == alias);
            wires.extend(mappings.map(|(_, it)| trigger_of(&it.mapping.source)).map(|it| (it, true, is_wanted(it))));
            for (wire, exists, is_wanted) in wires {
                absent(format_args!("{wire} of {}:{alias}", site.name(id)), exists && !is_wanted)?;
            }
        }
        Ok(())
    }

    /// No version is left that has not been used since before the releases that are kept, but of those `excused`.
    pub fn check_collected(&self, excused: &[Id]) -> Verdict {
        let rollouts = self.watch.runs.iter().rev().take_while(|run| run.intent.cause != Cause::Rollback);
        let keep = self.live().unwrap_or_default().environment.keep;
        let Some(horizon) = rollouts.filter(|run| run.is_rollout).nth(keep.max(2)) else { return Ok(()) };
        for ((id, version), used) in self.watch.used.iter().filter(|((id, _), _)| !excused.contains(id)) {
            let is_collected = id.kind() != Kind::Function
                || id.outlives_git()
                || *used >= horizon.began
                || self.watch.foreign.contains(&(*id, *version))
                || self.site.is_behind_an_alias(*id, *version)
                || !self.site.aws(*id).versions(&self.site.name(*id)).contains(version);
            Property::OneFailureIsOneFailure
                .require(is_collected, || format!("version {version} of {} is left over", self.site.name(*id)))?;
        }
        Ok(())
    }

    /// After `destroy`.
    pub fn check_destroyed(&self) -> Verdict {
        let may_stay = |id: Id| id.outlives_git() || self.watch.may_be_adopted;
        if !self.watch.may_be_adopted {
            self.equals(&Release::default(), &[])?;
        }
        let stacks = self.site.own_stacks().into_iter().filter(|name| !Id::of(name).is_some_and(may_stay));
        stacks.chain(self.site.objects()).try_for_each(|name| absent(name, true))
    }
}
