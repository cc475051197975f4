//! Order follows direction: what closes goes before new code, what opens goes after, and a role outlasts its users.

use super::traffic::Shift;
use super::{Checker, Property, Verdict};
use crate::model::{Id, PARTNER, Release, Resource, STACK_ROLE};

/// The fields that can let in callers whom the next release may shut out.
const DOORS: [&str; 4] = ["url", "permissions", "triggers.orders", "triggers.health"];

fn opens(function: &Resource, door: &str) -> bool {
    function.field(door).is_some_and(|value| ["NONE", "none", PARTNER].iter().any(|word| value.contains(word)))
}

impl Checker<'_> {
    pub(super) fn check_doors(&self, Shift { id, alias, old, .. }: &Shift) -> Verdict {
        let (Some(live), Some(goal), Some(_)) = (self.live(), self.goal(), old) else { return Ok(()) };
        let (before, after, name) = (&live.resources[id], &goal.resources[id], self.site.name(*id));
        for door in DOORS.into_iter().filter(|door| opens(before, door) != opens(after, door)) {
            // A route that passes to another function, and stays open, closes nothing.
            let passes = door.starts_with("triggers.")
                && [&live, &goal].iter().all(|it| it.resources.values().any(|function| opens(function, door)));
            // In an incident the aliases go back first, and what the bad release has added goes after them.
            let goes_after = self.is_going_back() && (after.field(door).is_none() || door == "permissions");
            if passes || goes_after || !self.is_open(*id, alias.name.as_str(), door) {
                continue;
            }
            return Property::OrderFollowsDirection.require(false, || match opens(before, door) {
                true => format!("new code of {name} answers on its {door}, which its release closes"),
                false => format!("the old code of {name} has answered on its {door}, which only the new release opens"),
            });
        }
        Ok(())
    }

    fn is_open(&self, id: Id, alias: &str, door: &str) -> bool {
        let permissions = self.site.permissions(id, alias);
        let lets_in = |principal| permissions.iter().any(|it| it.principal == principal && it.organization.is_none());
        match door {
            "url" => lets_in("*") && self.site.url(id, alias).is_some_and(|url| format!("{:?}", url.auth) == "None"),
            "permissions" => lets_in(PARTNER),
            route => {
                let is_it = |it: &crate::site::Trigger| (it.path, it.id, it.alias.as_str()) == (route, id, alias);
                lets_in("apigateway.amazonaws.com")
                    && self.site.stacked_triggers().iter().any(|it| is_it(it) && it.setting == "NONE")
            }
        }
    }

    fn is_connected(&self, id: Id, alias: &str) -> bool {
        let mut mappings = self.site.mappings(id).into_iter();
        !self.site.permissions(id, alias).is_empty()
            || mappings.any(|(_, it)| !it.busy && it.mapping.enabled != Some(false))
    }

    /// Whenever the state is saved.
    pub(super) fn check_roles(&self) -> Verdict {
        // A stack whose deletion has failed can only be had again by finishing that, after an approval.
        let has_role = |release: &Release| release.get(Id::Data).is_some_and(|it| it.field("template.role").is_some());
        if self.watch.is_remaking_data && self.goal().is_some_and(|goal| has_role(&goal)) {
            return Ok(());
        }
        let users =
            self.watch.last_live.iter().filter(|(id, it)| it.field("role") == Some(STACK_ROLE) && !id.outlives_git());
        for (id, function) in
            users.filter(|(id, it)| !self.watch.withdrawn.contains(id) || self.is_connected(**id, it.alias()))
        {
            let role = self.site.expand(function.text("role").unwrap());
            let uses_it =
                self.site.served(*id).any(|(alias, it)| alias == function.alias() && it.settings.role == role);
            Property::OrderFollowsDirection.require(!uses_it || self.site.has_role(), || {
                format!("{} has traffic, and its role is gone", self.site.name(*id))
            })?;
        }
        Ok(())
    }
}
