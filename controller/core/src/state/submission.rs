//! A command on its way into the controls. Each is an object of its own, under a key that IAM ties to its author and
//! to the right that it takes. What the object itself says of either is only a claim.

use jiff::Timestamp;

use super::{Command, Controls, Document, Signed};
use crate::Digest;
use crate::model::names::{self, Arn};

/// In a key, the user name of a caller that has none, such as a role's session.
pub const NO_USER_NAME: &str = "-";
pub const LONGEST_REASON: usize = 500;
/// How many keys are remembered after their objects are gone, for a reader whose listing is out of date.
const KEPT_KEYS: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Right {
    Approve,
    /// Any command.
    Operate,
}

impl Right {
    pub const ALL: [Self; 2] = [Self::Approve, Self::Operate];

    pub fn of(command: &Command) -> Self {
        if matches!(command, Command::Approve(_)) { Self::Approve } else { Self::Operate }
    }

    /// Whether the object at `key` takes only the right to approve, so that nothing in it may stop an environment.
    pub fn is_only_approving(key: &str) -> bool {
        key.split('/').next() != Some(Self::Operate.folder())
    }

    pub fn folder(self) -> &'static str {
        match self {
            Self::Approve => "approvals",
            Self::Operate => "commands",
        }
    }
}

impl Document for Signed<Command> {
    const FORMAT: u32 = 1;
}

impl Signed<Command> {
    /// `<folder>/<aws:userid>/<aws:username>/<name>`. Only the very same command has the same.
    pub fn key(&self) -> String {
        let user = Arn::parse(&self.by).and_then(|arn| arn.resource.strip_prefix("user/")?.rsplit('/').next());
        let (folder, id) = (Right::of(&self.what).folder(), self.user_id.as_deref().unwrap_or_default());
        let digest = Digest::of(self).to_string();
        format!("{folder}/{id}/{}/{}-{digest:.12}.json", user.unwrap_or(NO_USER_NAME), self.serial.0)
    }

    /// The command as far as its key vouches for it. `None` if that gives no right to it.
    fn vouched_by(self, key: &str, now: Timestamp) -> Option<Self> {
        let [_, user_id, user_name, _] = key.splitn(4, '/').collect::<Vec<_>>()[..] else { return None };
        let by = if is_arn_of(&self.by, user_id, user_name) { self.by.clone() } else { user_id.to_owned() };
        let signed = Self { by, user_id: Some(user_id.to_owned()), ..self };
        if !Right::is_only_approving(key) {
            return Some(signed);
        }
        let Command::Approve(approval) = &signed.what else { return None };
        let is_brief = signed.reason.as_ref().is_none_or(|reason| reason.trim().chars().count() <= LONGEST_REASON);
        // An approval from the future would cover releases that nobody has seen.
        let at = signed.at.min(now);
        (is_brief && names::is_word(approval.commit.as_str(), "", 64)).then_some(Self {
            at,
            addresses: Default::default(),
            ..signed
        })
    }
}

/// Whether the ARN has the name that IAM has put into the key.
fn is_arn_of(arn: &str, user_id: &str, user_name: &str) -> bool {
    let Some(Arn { account, resource, .. }) = Arn::parse(arn).filter(|_| names::is_word(arn, ":/_+=,.@-", 1024)) else {
        return false;
    };
    let (kind, name) = (resource.split('/').next(), resource.rsplit('/').next());
    match user_id.split_once(':') {
        Some((_, session)) => matches!(kind, Some("assumed-role" | "federated-user")) && name == Some(session),
        None if user_name == NO_USER_NAME => resource == "root" && account == user_id,
        None => kind == Some("user") && name == Some(user_name),
    }
}

impl Controls {
    /// Obeys the objects that it has not taken before, in the order in which they were given. `listed` has the keys of
    /// all that there are. Returns the keys of those that are refused.
    pub fn take(
        &mut self,
        listed: &[String],
        mut given: Vec<(String, Signed<Command>)>,
        now: Timestamp,
    ) -> Vec<String> {
        given.retain(|(key, _)| !self.taken.contains(key));
        given.sort_by(|left, right| (left.1.serial, &left.0).cmp(&(right.1.serial, &right.0)));
        let mut refused = Vec::new();
        for (key, claimed) in given {
            match claimed.vouched_by(&key, now) {
                // Its author's own serial could be that of another command, or leave none for later ones.
                Some(command) => self.obey(Signed { serial: self.next_serial(command.at), ..command }),
                None => refused.push(key.clone()),
            }
            self.taken.push(key);
        }
        let recent = self.taken.split_off(self.taken.len().saturating_sub(KEPT_KEYS));
        self.taken.retain(|key| listed.contains(key));
        self.taken.extend(recent);
        refused
    }
}
