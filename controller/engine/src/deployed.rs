//! `invoke` and `logs`: a function as it is deployed.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use driftless_core::cloud::{Answer, LogEvent, Qualifier, Query, Read};
use driftless_core::model::Home;
use driftless_core::report::{Problem, Reason};
use driftless_core::{Kind, Place, Version};
use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};

use crate::Engine;
use crate::ports::{Clock, Cloud, Invocation, Priority};
use crate::retry::patiently;

const POLL: Duration = Duration::from_secs(1);
/// Lines reach CloudWatch late and out of order, so each poll looks this far back.
const LATENESS: SignedDuration = SignedDuration::from_secs(30);

pub struct Deployed {
    pub place: Place,
    /// The one behind the alias. During a canary, the one that had the traffic before.
    pub version: Version,
    /// The log group, unless it is the function's own.
    shared_group: Option<String>,
    cloud: Arc<dyn Cloud>,
    clock: Arc<dyn Clock>,
}

impl Engine {
    /// Finds a function by its key, from the state alone.
    pub async fn deployed(&self, home: &Home, key: &str) -> Result<Deployed, Problem> {
        let store = self.open(home).await?;
        let state = store.state().await?.document;
        let functions = || state.inventory.iter().filter(|(address, _)| address.kind == Kind::Function);
        // After a change of `name`, the one that is leaving has the key too.
        let found = functions().filter(|(_, it)| it.key.as_str() == key).min_by_key(|(_, it)| it.departed.is_some());
        let Some((address, alias)) = found.and_then(|(address, it)| Some((address, it.function.alias.as_ref()?)))
        else {
            let hint = match functions().map(|(_, record)| &record.key).sorted().take(20).join(", ") {
                keys if keys.is_empty() => "deploy it with `driftless apply`".to_owned(),
                keys => format!("it has {keys}"),
            };
            return Err(Problem::new(Reason::Refused, format!("{} has no function `{key}`", home.name)).hint(hint));
        };

        let (place, cloud) = (address.place.clone(), store.cloud);
        let gone =
            || Problem::new(Reason::Refused, format!("{address} has lost its alias")).hint("run `driftless apply`");
        let read = async |query| {
            let read = Read { place: place.clone(), query };
            patiently(|| cloud.read(&read, Priority::Check)).await
        };
        let function = read(Query::Function(Qualifier::Alias(alias.name.clone())));
        let (Answer::Function(Some(function)), Answer::Alias(Some(alias))) =
            tokio::try_join!(function, read(Query::Alias(alias.name.clone())))?
        else {
            return Err(gone());
        };
        let (version, shared_group) = (alias.version.ok_or_else(gone)?, function.content.settings.logging.group);
        Ok(Deployed { place, version, shared_group, cloud, clock: self.clock.clone() })
    }
}

impl Deployed {
    /// Never sent twice, since the function may not be safe to repeat.
    pub async fn invoke(&self, payload: &str) -> Result<Invocation, Problem> {
        Ok(self.cloud.invoke(&self.place, self.version, payload).await?)
    }

    /// Shows each line from `since` on, once, until `show` says to stop. With `follow`, waits for more.
    pub async fn logs(
        &self,
        mut since: Timestamp,
        follow: bool,
        mut show: impl FnMut(&LogEvent) -> bool,
    ) -> Result<(), Problem> {
        let Place { region, name } = &self.place;
        let group = Place::new(region, self.shared_group.clone().unwrap_or_else(|| format!("/aws/lambda/{name}")));
        // In a group that others may write to, Lambda names streams `2027/01/02/<function>[<version>]<id>`.
        let stream = format!("/{name}[");
        let is_own = |event: &LogEvent| self.shared_group.is_none() || event.stream.contains(&stream);
        // How often each line came in the last poll, of those that the next will bring again.
        let mut shown = HashMap::<LogEvent, usize>::new();
        loop {
            let next_since = since.max(self.clock.now().saturating_sub(LATENESS).unwrap_or(since));
            let (mut token, mut again) = (None, HashMap::new());
            loop {
                let page = patiently(|| self.cloud.logs(&group, since, token.as_deref())).await?;
                for event in page.events.iter().filter(|event| is_own(event)) {
                    match shown.get_mut(event) {
                        Some(times @ 1..) => *times -= 1,
                        _ if show(event) => {}
                        _ => return Ok(()),
                    }
                    if event.at >= next_since {
                        *again.entry(event.clone()).or_default() += 1;
                    }
                }
                token = page.next;
                if token.is_none() {
                    break;
                }
            }
            if !follow {
                return Ok(());
            }
            (since, shown) = (next_since, again);
            tokio::time::sleep(POLL).await;
        }
    }
}
