//! A process's way to one account. Each call meets the weather, and what takes effect is shown to the checker.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use driftless_core::cloud::*;
use driftless_core::model::Object;
use driftless_core::notify::Post;
use driftless_core::state::{Document, State};
use driftless_core::trail::Queue;
use driftless_core::{Place, Region, Version};
use driftless_engine::ports::*;
use jiff::Timestamp;

use crate::checker::{Checker, Evidence, Property, Verdict};
use crate::model::{Env, Id, SANDBOX};
use crate::process::{Process, Reach, Sort};
use crate::weather::Service;

pub struct Link {
    pub process: Arc<Process>,
    /// Answers at once, and never fails.
    pub cloud: Arc<dyn Cloud>,
}

impl Link {
    /// Of the environment that has this physical name or key. `None` for a sandbox.
    fn checker(&self, name: &str) -> Option<Checker<'_>> {
        Env::of(name).filter(|_| !name.contains(SANDBOX)).map(|env| self.process.world.checker(env))
    }

    fn tell(&self, name: &str, evidence: Evidence) {
        if self.process.reach == Reach::Environments {
            self.checker(name).iter_mut().for_each(|checker| checker.told(&self.process, evidence));
        }
    }

    fn require_reach(&self, name: &str) -> Verdict {
        let needed = if name.contains(SANDBOX) { Reach::Sandbox } else { Reach::Environments };
        Property::Ownership.require(self.process.reach == needed, || format!("{} writes to {name}", self.process.name))
    }

    fn stored(&self, bucket: &Bucket, key: &str, body: &Bytes) -> Verdict {
        self.require_reach(key)?;
        let Some(mut checker) = self.checker(key) else { return Ok(()) };
        if !checker.site.is_home(bucket, key) {
            let has_begun = key.ends_with("/state.json") && State::decode(body).unwrap().rollout.is_some();
            return Property::MovingIsNotStarting
                .require(!has_begun, || format!("{} starts afresh in {}", checker.env, bucket.url(key)));
        }
        self.process.order.lock().take().inspect(|order| checker.ordered(order));
        checker.stored(&self.process, key, body)
    }

    async fn answer(&self, read: &Read, priority: Priority) -> Result<Answer, CloudError> {
        let (answer, world) = (self.cloud.read(read, priority).await?, &self.process.world);
        // Of what CloudFormation answers, only the description of a stack lags.
        if matches!(&read.query, Query::Stack(query) if *query != StackQuery::Describe) {
            return Ok(answer);
        }
        let stale = world.stale_answer(&self.identity().account, read, &answer);
        Ok(stale.inspect(|_| self.process.note(|| format!("{} -> STALE", describe_read(read)))).unwrap_or(answer))
    }

    async fn carry_out(&self, write: &Write, priority: Priority) -> Result<Reply, CloudError> {
        let (name, account) = (&write.place.name, self.identity().account.as_str());
        let before = self.checker(name).map(|mut checker| checker.before(&self.process, account, write));
        let reply = self.cloud.write(write, priority, &|| Ok(())).await?;
        // `plan` previews a stack with a change set.
        let is_preview = matches!(
            write.action,
            Action::Stack(StackAction::CreateChangeSet { .. } | StackAction::DeleteChangeSet { .. })
        );
        if !(is_preview && self.process.reach == Reach::Nothing) {
            let after = || self.checker(name).zip(before).map_or(Ok(()), |(mut it, was)| it.after(write, &reply, was));
            self.process.world.judge(self.require_reach(name).and_then(|()| after()));
        }
        Ok(reply)
    }
}

#[async_trait]
impl Cloud for Link {
    fn identity(&self) -> &Identity {
        self.cloud.identity()
    }

    async fn read(&self, read: &Read, priority: Priority) -> Result<Answer, CloudError> {
        let how = (Service::Resources, Sort::Read);
        let answer = self.process.unfenced(how, || describe_read(read), self.answer(read, priority)).await?;
        // The engine asks for a stack's events to learn why its operation has failed.
        if let Answer::Stack(StackAnswer::Events(events)) = &answer
            && events.last().is_some_and(|event| event.is_own && event.status.ends_with("ROLLBACK_COMPLETE"))
            && let Some(id) = Id::of(&read.place.name)
        {
            self.tell(&read.place.name, Evidence::StackRolledBack(id));
        }
        Ok(answer)
    }

    async fn write(&self, write: &Write, priority: Priority, fence: Fence<'_>) -> Result<Reply, CloudError> {
        let sort = match write.action {
            Action::UpdateCode { .. } | Action::UpdateSettings { .. } => Sort::Conditional,
            Action::PublishVersion { .. } | Action::MoveAlias { .. } => Sort::Conditional,
            _ => Sort::Write,
        };
        let act = async {
            let is_denied = matches!(write.action, Action::DeleteVersion(_))
                && self.process.world.weather().undeletable.is_some_and(|id| Id::of(&write.place.name) == Some(id));
            match is_denied {
                true => Err(CloudError::new(ErrorKind::Denied, "lambda:DeleteFunction", &write.place.name, "denied")),
                false => self.carry_out(write, priority).await,
            }
        };
        self.process.call((Service::Resources, sort), || describe(write), fence, act).await
    }

    async fn function_page(
        &self,
        region: &Region,
        marker: Option<String>,
        priority: Priority,
    ) -> Result<FunctionPage, CloudError> {
        let act = self.cloud.function_page(region, marker, priority);
        self.process.unfenced((Service::Resources, Sort::Read), || "lists functions".to_owned(), act).await
    }

    async fn alarms(&self, _: &Region, names: &[String]) -> Result<BTreeMap<String, AlarmState>, CloudError> {
        let fires = |name: &String| self.checker(name).is_some_and(|mut checker| checker.is_alarming());
        let state = |name: &String| (name.clone(), if fires(name) { AlarmState::Firing } else { AlarmState::Ok });
        let act = async { Ok(names.iter().map(state).collect::<BTreeMap<_, _>>()) };
        let states = self.process.unfenced((Service::Checks, Sort::Read), || "reads alarms".to_owned(), act).await?;
        let firing = states.iter().filter(|(_, state)| **state == AlarmState::Firing);
        firing.for_each(|(name, _)| self.tell(name, Evidence::AlarmFired));
        Ok(states)
    }

    async fn resolve_image(&self, uri: &str) -> Result<Option<String>, CloudError> {
        self.cloud.resolve_image(uri).await
    }

    async fn invoke(&self, function: &Place, version: Version, payload: &str) -> Result<Invocation, CloudError> {
        let act = self.cloud.invoke(function, version, payload);
        let what = || format!("invokes {}:{version}", function.name);
        let invocation = self.process.unfenced((Service::Checks, Sort::Read), what, act).await?;
        invocation.error.iter().for_each(|_| self.tell(&function.name, Evidence::CheckFailed));
        Ok(invocation)
    }

    async fn logs(&self, group: &Place, since: Timestamp, token: Option<&str>) -> Result<LogPage, CloudError> {
        self.cloud.logs(group, since, token).await
    }

    async fn post(&self, post: &Post) -> Result<u16, String> {
        self.cloud.post(post).await
    }

    async fn find_queue(&self, queue: &Queue) -> Result<Place, CloudError> {
        self.cloud.find_queue(queue).await
    }

    async fn receive(&self, queue: &Place) -> Result<Vec<Letter>, CloudError> {
        self.cloud.receive(queue).await
    }

    async fn acknowledge(&self, queue: &Place, letters: &[Letter]) -> Result<(), CloudError> {
        self.cloud.acknowledge(queue, letters).await
    }

    async fn probe(&self, url: &str) -> Result<u16, String> {
        self.cloud.probe(url).await
    }
}

#[async_trait]
impl Storage for Link {
    async fn create_bucket(&self, bucket: &Bucket) -> Result<(), CloudError> {
        let act = self.cloud.create_bucket(bucket);
        self.process.unfenced((Service::Storage, Sort::Write), || "creates the bucket".to_owned(), act).await
    }

    async fn get(&self, bucket: &Bucket, key: &str, known: Option<&ETag>) -> Result<Fetched, CloudError> {
        let act = self.cloud.get(bucket, key, known);
        self.process.unfenced((Service::Storage, Sort::Read), || format!("gets {key:.30}"), act).await
    }

    async fn put(&self, bucket: &Bucket, key: &str, body: Bytes, condition: &Condition) -> Result<ETag, CloudError> {
        let act = async {
            if self.checker(key).is_some_and(|checker| checker.is_free_to_move(bucket, key)) {
                return Err(CloudError::new(ErrorKind::Denied, "s3:PutObject", key, "denied"));
            }
            let etag = self.cloud.put(bucket, key, body.clone(), condition).await?;
            self.process.world.judge(self.stored(bucket, key, &body));
            Ok(etag)
        };
        self.process.unfenced((Service::Storage, Sort::Conditional), || format!("puts {key:.30}"), act).await
    }

    async fn upload(&self, bucket: &Bucket, key: &str, file: &Path) -> Result<(), CloudError> {
        let act = self.cloud.upload(bucket, key, file);
        self.process.unfenced((Service::Storage, Sort::Write), || format!("uploads {key:.30}"), act).await
    }

    async fn download(&self, object: &Object, to: &Path, limit: u64) -> Result<bool, CloudError> {
        self.cloud.download(object, to, limit).await
    }

    async fn exists(&self, object: &Object) -> Result<bool, CloudError> {
        self.cloud.exists(object).await
    }

    async fn etags(&self, bucket: &Bucket, skipped: &str) -> Result<BTreeMap<String, ETag>, CloudError> {
        let act = self.cloud.etags(bucket, skipped);
        self.process.unfenced((Service::Storage, Sort::Read), || "lists ETags".to_owned(), act).await
    }

    async fn list(&self, bucket: &Bucket, prefix: &str) -> Result<Vec<String>, CloudError> {
        let act = self.cloud.list(bucket, prefix);
        self.process.unfenced((Service::Storage, Sort::Read), || format!("lists {prefix}"), act).await
    }

    async fn delete(&self, bucket: &Bucket, keys: &[String]) -> Result<(), CloudError> {
        let what = || keys.iter().fold("deletes".to_owned(), |line, key| format!("{line} {key:.30}"));
        self.process.unfenced((Service::Storage, Sort::Write), what, self.cloud.delete(bucket, keys)).await
    }
}

fn describe(Write { place, action }: &Write) -> String {
    let name = &place.name;
    match action {
        Action::MoveAlias { alias, version, canary: Some(canary), .. } => {
            format!("MoveAlias {name}:{alias} to {version}, and {}% to {}", canary.percent(), canary.version)
        }
        Action::MoveAlias { alias, version, .. } | Action::CreateAlias { alias, version } => {
            format!("{} {name}:{alias} to {version}", <&str>::from(action))
        }
        Action::DeleteVersion(version) | Action::DeleteLayer(version) => format!("DeleteVersion {name}:{version}"),
        Action::Stack(action) => format!("{} {name}", action.action()),
        _ => format!("{} {name}", <&str>::from(action)),
    }
}

fn describe_read(Read { place, query }: &Read) -> String {
    format!("reads {query:?} of {}", place.name)
}
