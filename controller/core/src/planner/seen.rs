//! What has been read from AWS, and written to it, in one pass.

use std::collections::{BTreeMap, HashMap};

use super::redact::Redactor;
use super::{Decided, Next};
use crate::cloud::*;
use crate::model::{AsyncSettings, ParameterSettings, Tags};
use crate::report::{Problem, Reason};
use crate::{AliasName, Place, Secret, Version};

#[derive(Debug, Default)]
pub struct Seen {
    places: HashMap<Place, Known>,
    redactor: Redactor,
}

#[derive(Debug, Default)]
struct Known {
    answers: HashMap<Query, Answer>,
    attempts: Vec<Attempt>,
}

/// A write that was sent.
#[derive(Debug)]
pub struct Attempt {
    pub action: Action,
    /// `None` when it failed, or its outcome is unknown.
    pub reply: Option<Reply>,
}

macro_rules! getters {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty = $query:expr, $answer:pat => $value:expr;)*) => {$(
        pub fn $name(&self, place: &Place, $($argument: $type),*) -> Decided<$result> {
            self.get(place, $query, |answer| match answer {
                $answer => Some($value),
                _ => None,
            })
        }
    )*};
}

impl Seen {
    getters! {
        function(qualifier: Qualifier) -> Option<&LiveFunction> = Query::Function(qualifier), Answer::Function(it) => it.as_deref();
        code(qualifier: Qualifier) -> Option<&LiveCode> = Query::Code(qualifier), Answer::Code(it) => it.as_ref();
        alias(alias: &AliasName) -> Option<&Alias> = Query::Alias(alias.clone()), Answer::Alias(it) => it.as_ref();
        aliases() -> &[Alias] = Query::Aliases, Answer::Aliases(it) => it.as_slice();
        statements(alias: Option<&AliasName>) -> &[Statement] = Query::Statements(alias.cloned()), Answer::Statements(it) => it.as_slice();
        mappings(alias: Option<&AliasName>) -> &[LiveMapping] = Query::Mappings(alias.cloned()), Answer::Mappings(it) => it.as_slice();
        url(alias: Option<&AliasName>) -> Option<&LiveUrl> = Query::Url(alias.cloned()), Answer::Url(it) => it.as_ref();
        async_settings(alias: &AliasName) -> Option<&AsyncSettings> = Query::AsyncSettings(alias.clone()), Answer::AsyncSettings(it) => it.as_ref();
        provisioned(alias: &AliasName) -> Option<&Provisioned> = Query::Provisioned(alias.clone()), Answer::Provisioned(it) => it.as_ref();
        notifications(bucket: &str) -> Option<&[Notification]> = Query::Notifications(bucket.to_owned()), Answer::Notifications(it) => it.as_deref();
        log_group(name: &str) -> Option<LogGroup> = Query::LogGroup(name.to_owned()), Answer::LogGroup(it) => *it;
        newest_layer() -> Option<Version> = Query::NewestLayer, Answer::NewestLayer(it) => *it;
        layer(version: Version) -> Option<&LiveLayer> = Query::Layer(version), Answer::Layer(it) => it.as_ref();
        parameter() -> Option<&LiveParameter> = Query::Parameter, Answer::Parameter(it) => it.as_ref();
        parameter_history() -> &BTreeMap<u64, ParameterSettings> = Query::ParameterHistory, Answer::ParameterHistory(it) => it;
        parameter_tags() -> Option<&Tags> = Query::ParameterTags, Answer::ParameterTags(it) => it.as_ref();
        secret() -> Option<&Secret> = Query::Secret, Answer::Secret(it) => it.as_ref();
        stack() -> Option<&LiveStack> = Query::Stack(StackQuery::Describe), Answer::Stack(StackAnswer::Describe(it)) => it.as_deref();
    }

    /// The part of the answer that `pick` selects, or else the read that gets it.
    pub fn get<'a, T>(&'a self, place: &Place, query: Query, pick: impl FnOnce(&'a Answer) -> Option<T>) -> Decided<T> {
        let Some(answer) = self.places.get(place).and_then(|known| known.answers.get(&query)) else {
            return Err(Box::new(Next::Read(vec![Read { place: place.clone(), query }])));
        };
        let mismatch =
            || Problem::new(Reason::Refused, format!("{query:?} of {} got another kind of answer", place.name));
        pick(answer).ok_or_else(|| mismatch().into())
    }

    pub fn knows(&self, read: &Read) -> bool {
        self.places.get(&read.place).is_some_and(|known| known.answers.contains_key(&read.query))
    }

    /// The writes to this place, oldest first.
    pub fn attempts(&self, place: &Place) -> impl DoubleEndedIterator<Item = &Attempt> {
        self.places.get(place).into_iter().flat_map(|known| &known.attempts)
    }

    /// How many writes of this sort have succeeded.
    pub fn successes(&self, place: &Place, is_sort: impl Fn(&Action) -> bool) -> usize {
        self.attempts(place).filter(|attempt| attempt.reply.is_some() && is_sort(&attempt.action)).count()
    }

    pub fn learn(&mut self, read: Read, answer: Answer) {
        if let Answer::Parameter(Some(LiveParameter { value, .. })) | Answer::Secret(Some(value)) = &answer {
            self.redactor.add(value.expose());
        }
        if let Answer::ParameterHistory(history) = &answer {
            history.values().for_each(|version| self.redactor.add(version.value.expose()));
        }
        self.places.entry(read.place).or_default().answers.insert(read.query, answer);
    }

    pub fn forget(&mut self, read: &Read) {
        if read.query == Query::Stack(StackQuery::Describe) {
            // The operation that is being waited for may have been started in an earlier pass.
            self.places.values_mut().for_each(|known| {
                known.answers.retain(|query, _| !matches!(query, Query::Stack(StackQuery::Importers(_))))
            });
        }
        if let Some(known) = self.places.get_mut(&read.place) {
            known.answers.remove(&read.query);
        }
    }

    /// Drops the answers that a write may have outdated. After one that failed, nothing about the place is trusted.
    pub fn wrote(&mut self, Write { place, action }: Write, reply: Option<Reply>) {
        if matches!(action, Action::Stack(_)) {
            // A stack may define parameters and secrets, and import from others.
            for known in self.places.values_mut() {
                known.answers.retain(|query, _| {
                    !matches!(query, Query::Parameter | Query::Secret | Query::Stack(StackQuery::Importers(_)))
                });
            }
        }
        let known = self.places.entry(place).or_default();
        known.answers.retain(|query, _| reply.is_some() && !outdates(&action, query));
        match &reply {
            Some(Reply::Alias(alias)) => {
                known.answers.insert(Query::Alias(alias.name.clone()), Answer::Alias(Some(alias.clone())));
            }
            Some(Reply::Published(version)) => {
                drop(known.answers.remove(&Query::Function(Qualifier::Version(*version))))
            }
            _ => {}
        }
        known.attempts.push(Attempt { action, reply });
    }

    /// Blanks every parameter and secret that has been read, because AWS's errors quote their input.
    pub fn redact(&self, text: &str) -> String {
        self.redactor.redact(text)
    }
}

fn outdates(action: &Action, query: &Query) -> bool {
    use Action::*;
    match action {
        CreateFunction { .. } | DeleteFunction | DeleteAlias(_) => true,
        UpdateCode { .. } | UpdateSettings { .. } | PublishVersion { .. } => {
            *query == Query::Function(Qualifier::Latest)
        }
        TagFunction(_) | UntagFunction(_) | SetConcurrency(_) => *query == Query::Function(Qualifier::Latest),
        DeleteVersion(version) => *query == Query::Function(Qualifier::Version(*version)),
        CreateAlias { .. } | MoveAlias { .. } | MoveAliasToLatest { .. } => {
            matches!(query, Query::Aliases | Query::Function(Qualifier::Alias(_)) | Query::Provisioned(_))
        }
        AddPermission { .. } | RemovePermission { .. } => matches!(query, Query::Statements(_)),
        CreateMapping { .. } | UpdateMapping { .. } | RetargetMapping { .. } | DeleteMapping(_) => {
            matches!(query, Query::Mappings(_))
        }
        CreateUrl { .. } | UpdateUrl { .. } | DeleteUrl(_) => matches!(query, Query::Url(_)),
        SetAsyncSettings { .. } => matches!(query, Query::AsyncSettings(_)),
        SetProvisioned { .. } => matches!(query, Query::Provisioned(_)),
        EditNotifications { .. } => matches!(query, Query::Notifications(_)),
        CreateLogGroup(_) | SetRetention { .. } => matches!(query, Query::LogGroup(_)),
        PublishLayer { .. } | DeleteLayer(_) => matches!(query, Query::NewestLayer | Query::Layer(_)),
        CreateParameter { .. } | DeleteParameter => {
            matches!(query, Query::Parameter | Query::ParameterHistory | Query::ParameterTags)
        }
        UpdateParameter(_) => matches!(query, Query::Parameter | Query::ParameterHistory),
        TagParameter(_) | UntagParameter(_) => *query == Query::ParameterTags,
        Stack(action) => matches!(query, Query::Stack(query) if action.outdates(query)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_blanked_after_its_answer_has_been_dropped() {
        let (mut seen, place) = (Seen::default(), Place::new(&"eu-west-1".into(), "db"));
        let read = Read { place, query: Query::Secret };
        seen.learn(read.clone(), Answer::Secret(Some("hunter2".into())));
        seen.forget(&read);
        assert_eq!(seen.redact("hunter2 is too short"), "(hidden) is too short");
    }
}
