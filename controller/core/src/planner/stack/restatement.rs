//! A change set says "may replace" of whatever reads an attribute of a changed resource, even where only that one's
//! `DeletionPolicy` changed. Where an update provably gives no property another value, that is a false alarm.

use super::goal::Goal;
use super::parting::{FUNCTION, Parting};
use crate::planner::{Decided, Purpose};
use crate::template::{Document, is_stack};

impl Goal<'_> {
    /// Whether git gives each resource that stays the values that it has, in the same words or as literals in place
    /// of references to what leaves.
    pub fn only_restates(&self) -> Decided<bool> {
        let (Some(live), Ok(new)) = (self.remote.stack()?, Document::parse(&self.text)) else { return Ok(false) };
        let may_revert_drift = self.cx.terms.purpose == Purpose::Heal;
        if may_revert_drift || self.changed_parameters(live).next().is_some() || self.has_unseen_inputs(&new) {
            return Ok(false);
        }
        let Some(Ok(old)) = self.remote.processed(&live.id)?.map(Document::parse) else { return Ok(false) };
        let parting = Parting::toward(&old, &new, self.remote.resources(&live.id)?);
        let Ok(old) =
            parting.removed(&|kind, id, name| self.remote.attribute(&self.cx.terms.account, kind, id, name))?
        else {
            return Ok(false);
        };
        let is_as_it_was = |id: &str| {
            let (old, new) = (&old["Resources"][id], &new["Resources"][id]);
            old.is_null() || ["Type", "Condition", "Properties"].iter().all(|part| old[part] == new[part])
        };
        Ok(["Transform", "Conditions", "Mappings"].iter().all(|section| old[section] == new[section])
            && new.section("Resources").all(|(id, _)| is_as_it_was(id)))
    }

    /// Whether a value may have changed that neither template shows. A function's variables replace nothing.
    fn has_unseen_inputs(&self, template: &Document) -> bool {
        let mut others = template.resources().filter(|it| it.kind != FUNCTION);
        let reads_live = |text: String| ["{{resolve:", "Fn::GetStackOutput"].iter().any(|it| text.contains(it));
        let resources = template["Resources"].to_string();
        let mut hidden = self.declared.iter().filter(|(name, declared)| {
            declared.no_echo && !self.ignores_parameter(name) || declared.from_ssm && resources.contains(**name)
        });
        others.any(|it| is_stack(it.kind) || reads_live(it.body.to_string()))
            || self.record().applied.hidden != self.content.hidden && hidden.next().is_some()
    }
}
