use super::{Action, Reply, Write};
use crate::Kind;

impl Action {
    /// The kind of resource at the write's place.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Stack(_) => Kind::Stack,
            Self::PublishLayer { .. } | Self::DeleteLayer(_) => Kind::Layer,
            Self::CreateParameter { .. }
            | Self::UpdateParameter(_)
            | Self::DeleteParameter
            | Self::TagParameter(_)
            | Self::UntagParameter(_) => Kind::Parameter,
            _ => Kind::Function,
        }
    }
}

impl Write {
    /// What a write that succeeded did, in words that hold no value. A stack's own events say it better.
    pub fn describe(&self, reply: &Reply) -> Option<String> {
        let version = match reply {
            Reply::Published(version) => format!("version {version}"),
            _ => String::new(),
        };
        Some(match &self.action {
            Action::CreateFunction { .. } => format!("created, with {version}"),
            Action::UpdateCode { publish: true, .. } => format!("published {version} with new code"),
            Action::UpdateCode { .. } => "updated the code of $LATEST".into(),
            Action::UpdateSettings { .. } => "updated the settings of $LATEST".into(),
            Action::PublishVersion { .. } | Action::PublishLayer { .. } => format!("published {version}"),
            Action::DeleteVersion(version) | Action::DeleteLayer(version) => format!("deleted version {version}"),
            Action::DeleteFunction | Action::DeleteParameter => "deleted".into(),
            Action::TagFunction(_) | Action::TagParameter(_) => "set tags".into(),
            Action::UntagFunction(_) | Action::UntagParameter(_) => "removed tags".into(),
            Action::SetConcurrency(_) => "set the reserved concurrency".into(),
            Action::MoveAlias { alias, canary: Some(canary), .. } => {
                format!("{alias} → {}% to version {}", canary.percent(), canary.version)
            }
            Action::CreateAlias { alias, version } | Action::MoveAlias { alias, version, .. } => {
                format!("{alias} → version {version}")
            }
            Action::MoveAliasToLatest { alias, .. } => format!("{alias} → $LATEST"),
            Action::DeleteAlias(alias) => format!("deleted the alias {alias}"),
            Action::AddPermission { .. } => "added a permission".into(),
            Action::RemovePermission { .. } => "removed a permission".into(),
            Action::CreateMapping { .. } => "added a trigger".into(),
            Action::UpdateMapping { .. } => "updated a trigger".into(),
            Action::RetargetMapping { alias: Some(alias), .. } => format!("moved a trigger to {alias}"),
            Action::RetargetMapping { .. } => "moved a trigger to $LATEST".into(),
            Action::DeleteMapping(_) => "removed a trigger".into(),
            Action::CreateUrl { .. } => "created the URL".into(),
            Action::UpdateUrl { .. } => "updated the URL".into(),
            Action::DeleteUrl(_) => "deleted the URL".into(),
            Action::SetAsyncSettings { .. } => "set the async settings".into(),
            Action::SetProvisioned { .. } => "set the provisioned concurrency".into(),
            Action::EditNotifications { .. } => "set its triggers in a bucket".into(),
            Action::CreateLogGroup(_) => "created the log group".into(),
            Action::SetRetention { .. } => "set the retention of its logs".into(),
            Action::CreateParameter { .. } => "created".into(),
            Action::UpdateParameter(_) => "wrote a new value".into(),
            Action::Stack(_) => return None,
        })
    }
}
