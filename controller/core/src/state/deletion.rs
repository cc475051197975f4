//! Which deletions wait for an approval.

use super::{Address, Record};
use crate::Kind;
use crate::model::Settings;

const MOST_DELETIONS: usize = 5;

/// More than five resources, or more than half. Each item is the size of the last release that had one of them.
pub fn is_mass_deletion(among: impl IntoIterator<Item = usize>) -> bool {
    let among: Vec<usize> = among.into_iter().collect();
    among.len() > MOST_DELETIONS || among.iter().any(|size| among.len() * 2 > *size)
}

impl Record {
    /// Whether it counts toward a mass deletion when it leaves git.
    pub fn counts_as_deletion(&self) -> bool {
        !self.outlives_git() && !self.key.is_generated()
    }

    /// Why deleting it needs an approval, if it does. It reads after "needs an approval to".
    pub fn loss(&self, address: &Address, was_live: bool, is_mass_deletion: bool) -> Option<String> {
        let outside_git = self.ignored.iter().find(|field| match address.kind {
            Kind::Function => was_live && Settings::is_versioned(field),
            Kind::Parameter => field.as_str() == "value",
            Kind::Stack | Kind::Layer => false,
        });
        // A commit's deletion was judged before it took the triggers away. `ignore` on the branch may have grown since.
        match outside_git.filter(|_| !self.outlives_git() && self.departed.as_ref().is_none_or(|it| it.rolled_back)) {
            Some(field) => Some(format!("delete {address} and its {field}, which git does not hold")),
            None => self.loss_in_aws(address, was_live, is_mass_deletion),
        }
    }

    fn loss_in_aws(&self, address: &Address, was_live: bool, is_mass_deletion: bool) -> Option<String> {
        if self.outlives_git() || self.key.holds_triggers() {
            return None;
        }
        if self.key.is_generated() {
            return Some("delete the HTTP API, whose address cannot be had again".to_owned());
        }
        if let Some(loss) = self.function.all_wires().find_map(|wire| wire.part.loss()) {
            return Some(format!("delete {address} and {loss}"));
        }

        (address.kind == Kind::Stack || was_live && is_mass_deletion).then(|| format!("delete {address}"))
    }
}
