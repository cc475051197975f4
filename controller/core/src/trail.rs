//! CloudTrail's events, as EventBridge puts them in an SQS queue. They prompt a look, and prove nothing.

use std::collections::BTreeSet;
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::names;
use crate::state::Address;
use crate::{AccountId, Kind, Place, Region};

/// No IAM ARN or name of a call is longer.
const LONGEST_NAME: usize = 2048;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Queue {
    /// `None` for the environment's own.
    pub account: Option<AccountId>,
    pub place: Place,
}

impl Queue {
    /// From a name, an ARN or a URL. Nothing is ever sent to the URL's host.
    pub fn parse(text: &str, home: &Region) -> Option<Self> {
        let (region, account, name) = match text.split([':', '/']).collect::<Vec<_>>()[..] {
            [name] => (None, None, name),
            ["arn", _, "sqs", region, account, name] if names::is_region(region) => (Some(region), Some(account), name),
            ["http" | "https", "", "", host, .., account, name] => {
                (host.split('.').find(|label| names::is_region(label)), Some(account), name)
            }
            _ => return None,
        };
        let is_valid = names::is_word(name.strip_suffix(".fifo").unwrap_or(name), "-_", 80)
            && account.is_none_or(names::is_account);
        let region = region.map_or_else(|| home.clone(), Region::from);
        is_valid.then(|| Self { account: account.map(Into::into), place: Place::new(&region, name) })
    }
}

/// Who made a call, which, and when.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Author {
    pub at: Timestamp,
    /// An IAM ARN, or the AWS service that acted.
    pub who: String,
    pub call: String,
}

impl fmt::Display for Author {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} by {}", self.call, self.who)
    }
}

/// A write that succeeded. Nothing of its parameters is kept but the names of resources.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub account: Option<AccountId>,
    pub addresses: BTreeSet<Address>,
    pub author: Option<Author>,
    is_from_rust: bool,
}

impl Change {
    /// `None` for whatever is no such event.
    pub fn parse(message: &str) -> Option<Self> {
        let event: Value = serde_json::from_str(message).ok()?;
        let text = |path: &str| event.pointer(path)?.as_str().filter(|text| text.len() <= LONGEST_NAME);
        if text("/detail/errorCode").is_some() || event["detail"]["readOnly"] == true {
            return None;
        }
        let region = Region::from(text("/detail/awsRegion").or(text("/region"))?);
        let (asked, answered) = (&event["detail"]["requestParameters"], &event["detail"]["responseElements"]);
        let named: Vec<(Kind, &Value)> = match text("/detail/eventSource")? {
            "lambda.amazonaws.com" => [&asked["functionName"], &asked["resource"], &answered["functionArn"]]
                .map(|name| (Kind::Function, name))
                .into_iter()
                .chain([(Kind::Layer, &asked["layerName"])])
                .collect(),
            "cloudformation.amazonaws.com" => vec![(Kind::Stack, &asked["stackName"])],
            "ssm.amazonaws.com" => (asked["names"].as_array().into_iter().flatten())
                .chain([&asked["name"], &asked["resourceId"]])
                .map(|name| (Kind::Parameter, name))
                .collect(),
            _ => return None,
        };
        let address = |(kind, name): (Kind, &Value)| {
            Some(Address { kind, place: Place::new(&region, physical_name(kind, name.as_str()?)?) })
        };
        let author = || {
            Some(Author {
                at: text("/detail/eventTime").or(text("/time"))?.parse().ok()?,
                who: text("/detail/userIdentity/arn").or(text("/detail/userIdentity/invokedBy"))?.to_owned(),
                call: without_api_version(text("/detail/eventName")?).to_owned(),
            })
        };
        let change = Self {
            account: text("/account").or(text("/detail/recipientAccountId")).map(Into::into),
            addresses: named.into_iter().filter_map(address).collect(),
            author: author(),
            is_from_rust: text("/detail/userAgent").is_some_and(|agent| agent.contains("aws-sdk-rust")),
        };
        (!change.addresses.is_empty()).then_some(change)
    }

    /// Whether driftless made it, signed in as `arn`. A person may use the same role, so the tool counts too.
    pub fn is_own(&self, arn: &str) -> bool {
        self.is_from_rust && self.author.as_ref().is_some_and(|author| author.who == arn)
    }
}

/// Calls name a resource by its name or its ARN, and Lambda's also by a part of one, with or without a qualifier.
fn physical_name(kind: Kind, text: &str) -> Option<&str> {
    let after = |marker| text.split_once(marker).map_or(text, |(_, rest)| rest);
    match kind {
        Kind::Function => after(":function:").split(':').next(),
        Kind::Layer => after(":layer:").split(':').next(),
        Kind::Stack => after(":stack/").split('/').next(),
        Kind::Parameter => Some(after(":parameter")),
    }
}

/// `UpdateFunctionCode20150331v2` is `UpdateFunctionCode`.
fn without_api_version(name: &str) -> &str {
    name.split_once("20").map_or(name, |(call, _)| call)
}
