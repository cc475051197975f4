//! The ports, as one caller sees them: quotas, latency, faults and the log around each call.

use std::collections::{BTreeMap, HashMap};
use std::future::pending;
use std::path::Path;

use async_trait::async_trait;
use bytes::Bytes;
use driftless_core::cloud::{AlarmState, Answer, CloudError, ErrorKind, Read, Reply, Write};
use driftless_core::model::Object;
use driftless_core::notify::Post;
use driftless_core::trail::Queue;
use driftless_core::{AccountId, Place, Region, Version};
use driftless_engine::ports::{
    Bucket, Clock, Cloud, Condition, ETag, Fence, Fetched, FunctionPage, Identity, Invocation, Letter, LogPage,
    Priority, Storage,
};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::sleep;

use crate::faults::Effect;
use crate::world::{Outcome, Refusal, Scope, valid};
use crate::{ACCOUNT, Call, Sim, lambda, route, s3, sqs};

const LONG_POLL: std::time::Duration = std::time::Duration::from_secs(20);
const FUNCTIONS_PER_PAGE: usize = 50;

pub(crate) struct Session {
    sim: Sim,
    identity: Identity,
    region: Region,
    /// The number of crashes before it was opened. `None` for an observer.
    generation: Option<u64>,
    /// What a stale read is answered with.
    answers: Mutex<HashMap<Read, Answer>>,
}

struct Request<'a> {
    action: &'static str,
    region: &'a Region,
    target: &'a str,
    priority: Priority,
    /// Writes have one.
    fence: Option<Fence<'a>>,
}

impl<'a> Request<'a> {
    fn read(action: &'static str, region: &'a Region, target: &'a str) -> Self {
        Self { action, region, target, priority: Priority::Rollout, fence: None }
    }

    fn write(action: &'static str, region: &'a Region, target: &'a str) -> Self {
        Self { fence: Some(&|| Ok(())), ..Self::read(action, region, target) }
    }
}

impl Session {
    pub fn observer(sim: Sim, account: AccountId) -> Self {
        let identity = Identity {
            arn: format!("arn:aws:iam::{account}:user/simulated"),
            account,
            user_id: "AIDASIMULATED".into(),
        };
        Self { sim, identity, region: "us-east-1".into(), generation: None, answers: Mutex::default() }
    }

    /// Real sessions are cached, so this takes no time and leaves no log. Faults on `sts:*` can fail it.
    pub fn sign_in(sim: Sim, region: &Region, role: Option<&str>) -> Result<Self, CloudError> {
        let generation = Some(*sim.0.crashes.borrow());
        let mut session = Self { generation, region: region.clone(), ..Self::observer(sim, ACCOUNT.into()) };
        let action = if role.is_some() { "sts:AssumeRole" } else { "sts:GetCallerIdentity" };
        let target = role.unwrap_or("the caller");
        if let Some(Effect::Fail(kind)) = session.fault(&Request::read(action, region, target)) {
            return Err(injected(kind).of(action, target));
        }
        if let Some(role) = role {
            let ["arn", partition, "iam", "", account, path] = role.split(':').collect::<Vec<_>>()[..] else {
                return Err(CloudError::new(ErrorKind::Invalid, action, role, "this is not the ARN of a role"));
            };
            let name = path.rsplit('/').next().unwrap_or(path);
            let arn = format!("arn:{partition}:sts::{account}:assumed-role/{name}/driftless");
            session.identity =
                Identity { account: account.into(), arn, user_id: format!("AROA{}:driftless", name.to_uppercase()) };
        }
        Ok(session)
    }

    async fn call<T>(&self, request: Request<'_>, act: impl FnOnce(&mut Scope) -> Outcome<T>) -> Result<T, CloudError> {
        Ok(self.call_with_effect(request, act).await?.0)
    }

    async fn call_with_effect<T>(
        &self,
        request: Request<'_>,
        act: impl FnOnce(&mut Scope) -> Outcome<T>,
    ) -> Result<(T, Option<Effect>), CloudError> {
        let Request { action, region, target, priority, fence } = request;
        let (shared, account) = (&self.sim.0, &self.identity.account);
        let perform = || shared.world.lock().enter(shared.options, account, region, act);
        let pass_fence = || fence.map_or(Ok(()), |fence| fence());
        if self.generation.is_none() {
            pass_fence()?;
            return perform().map(|value| (value, None)).map_err(|refusal| refusal.of(action, target));
        }

        self.hang_if_crashed().await;
        if shared.options.quotas {
            shared.budgets.of(account, region, action).admit(priority).await;
        }
        pass_fence()?;
        self.travel().await;
        let effect = self.fault(&request);
        match effect {
            Some(Effect::Delay(delay)) => sleep(delay).await,
            Some(Effect::CrashBefore) => self.crash().await,
            _ => {}
        }
        let result = match effect {
            Some(Effect::Fail(kind)) => Err(injected(kind)),
            Some(Effect::LoseReply) => perform().and(Err(injected(ErrorKind::Unavailable))),
            _ => perform(),
        };
        shared.calls.lock().push(Call {
            at: self.sim.now(),
            account: account.clone(),
            region: region.clone(),
            action,
            target: target.to_owned(),
            write: fence.is_some(),
            outcome: result.as_ref().map(drop).map_err(|refusal| refusal.0),
        });
        if effect == Some(Effect::CrashAfter) {
            self.crash().await;
        }
        self.travel().await;
        result.map(|value| (value, effect)).map_err(|refusal| refusal.of(action, target))
    }

    fn fault(&self, request: &Request) -> Option<Effect> {
        let mut faults = self.sim.0.faults.lock();
        faults.iter_mut().find_map(|fault| fault.strike(request.action, request.target, request.fence.is_some()))
    }

    async fn travel(&self) {
        sleep(self.sim.0.options.latency / 2).await;
        self.hang_if_crashed().await;
    }

    async fn crash(&self) {
        self.sim.0.crashes.send_modify(|crashes| *crashes += 1);
        pending().await
    }

    async fn hang_if_crashed(&self) {
        if self.generation != Some(*self.sim.0.crashes.borrow()) {
            pending().await
        }
    }
}

fn injected(kind: ErrorKind) -> Refusal {
    Refusal::new(kind, "simulated fault")
}

fn local(error: std::io::Error) -> Refusal {
    Refusal::new(ErrorKind::Invalid, error)
}

#[async_trait]
impl Cloud for Session {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    async fn read(&self, read: &Read, priority: Priority) -> Result<Answer, CloudError> {
        let Read { place, query } = read;
        let request = Request { priority, ..Request::read(route::read_action(query), &place.region, &place.name) };
        let (answer, effect) = self.call_with_effect(request, |scope| route::read(scope, &place.name, query)).await?;
        let mut answers = self.answers.lock();
        if effect == Some(Effect::StaleRead) {
            return Ok(answers.get(read).cloned().unwrap_or(answer));
        }
        answers.insert(read.clone(), answer.clone());
        Ok(answer)
    }

    async fn write(&self, write: &Write, priority: Priority, fence: Fence<'_>) -> Result<Reply, CloudError> {
        let Write { place: Place { region, name }, action } = write;
        let request =
            Request { action: route::write_action(action), region, target: name, priority, fence: Some(fence) };
        self.call(request, |scope| route::write(scope, name, action)).await
    }

    async fn function_page(
        &self,
        region: &Region,
        marker: Option<String>,
        priority: Priority,
    ) -> Result<FunctionPage, CloudError> {
        let request = Request { priority, ..Request::read("lambda:ListFunctions", region, region.as_str()) };
        let after = marker.unwrap_or_default();
        let found =
            self.call(request, |scope| Ok(lambda::function::list(scope, &after, FUNCTIONS_PER_PAGE + 1))).await?;
        let is_last = found.len() <= FUNCTIONS_PER_PAGE;
        let functions: BTreeMap<_, _> = found.into_iter().take(FUNCTIONS_PER_PAGE).collect();
        Ok(FunctionPage { next: functions.keys().next_back().filter(|_| !is_last).cloned(), functions })
    }

    async fn alarms(&self, region: &Region, names: &[String]) -> Result<BTreeMap<String, AlarmState>, CloudError> {
        if names.is_empty() {
            return Ok(BTreeMap::new());
        }
        self.call(Request::read("cloudwatch:DescribeAlarms", region, &names.join(", ")), |scope| {
            Ok(names.iter().filter_map(|name| Some((name.clone(), *scope.here.alarms.get(name)?))).collect())
        })
        .await
    }

    async fn resolve_image(&self, uri: &str) -> Result<Option<String>, CloudError> {
        if uri.contains("@sha256:") {
            return Ok(Some(uri.to_owned()));
        }
        self.call(Request::read("ecr:BatchGetImage", &self.region, uri), |scope| Ok(scope.images.get(uri).cloned()))
            .await
    }

    async fn invoke(&self, function: &Place, version: Version, payload: &str) -> Result<Invocation, CloudError> {
        let request = Request::read("lambda:InvokeFunction", &function.region, &function.name);
        let snapshot = self.call(request, |scope| lambda::function::runnable(scope, &function.name, version)).await?;
        let run = self.sim.0.on_invoke.lock().clone();
        Ok(match run(&snapshot, payload) {
            Ok(answer) => Invocation { payload: answer.into(), error: None },
            Err(error) => {
                Invocation { payload: serde_json::json!({ "errorType": error }).to_string().into(), error: Some(error) }
            }
        })
    }

    async fn logs(&self, group: &Place, since: Timestamp, page: Option<&str>) -> Result<LogPage, CloudError> {
        let request = Request::read("logs:FilterLogEvents", &group.region, &group.name);
        self.call(request, |scope| Ok(scope.here.logs.events(&group.name, since, page))).await
    }

    async fn post(&self, post: &Post) -> Result<u16, String> {
        let request = Request::read("http:Post", &self.region, post.url.expose());
        self.call(request, |_| Ok(())).await.map_err(|error| error.message)?;
        let answer = self.sim.0.on_post.lock().clone();
        Ok(answer(post))
    }

    async fn find_queue(&self, Queue { place, .. }: &Queue) -> Result<Place, CloudError> {
        let request = Request::read("sqs:GetQueueUrl", &place.region, &place.name);
        self.call(request, |scope| sqs::queue(scope, &place.name).map(|_| place.clone())).await
    }

    async fn receive(&self, queue: &Place) -> Result<Vec<Letter>, CloudError> {
        let enqueued = self.sim.0.enqueued.notified();
        let request = Request::read("sqs:ReceiveMessage", &queue.region, &queue.name);
        let letters = self.call(request, |scope| sqs::receive(scope, &queue.name)).await?;
        if letters.is_empty() {
            drop(tokio::time::timeout(LONG_POLL, enqueued).await);
        }
        Ok(letters)
    }

    async fn acknowledge(&self, queue: &Place, letters: &[Letter]) -> Result<(), CloudError> {
        let request = Request::write("sqs:DeleteMessage", &queue.region, &queue.name);
        self.call(request, |scope| {
            sqs::queue(scope, &queue.name).map(|all| all.retain(|(it, _)| !letters.contains(it)))
        })
        .await
    }

    async fn probe(&self, url: &str) -> Result<u16, String> {
        self.call(Request::read("http:Get", &self.region, url), |_| Ok(())).await.map_err(|error| error.message)?;
        let answer = self.sim.0.on_probe.lock().clone();
        answer(url)
    }
}

#[async_trait]
impl Storage for Session {
    async fn create_bucket(&self, bucket: &Bucket) -> Result<(), CloudError> {
        let target = bucket.url("");
        self.call(Request::write("s3:CreateBucket", &bucket.region, &target), |scope| s3::create(scope, &bucket.name))
            .await
    }

    async fn get(&self, bucket: &Bucket, key: &str, known: Option<&ETag>) -> Result<Fetched, CloudError> {
        self.call(Request::read("s3:GetObject", &bucket.region, &bucket.url(key)), |scope| {
            s3::get(scope, &bucket.name, key, known)
        })
        .await
    }

    async fn put(&self, bucket: &Bucket, key: &str, body: Bytes, condition: &Condition) -> Result<ETag, CloudError> {
        self.call(Request::write("s3:PutObject", &bucket.region, &bucket.url(key)), |scope| {
            s3::put(scope, &bucket.name, key, body, Some(condition))
        })
        .await
    }

    // Files are read and written in place: a blocking thread would make the order of events differ between runs.
    async fn upload(&self, bucket: &Bucket, key: &str, file: &Path) -> Result<(), CloudError> {
        self.call(Request::write("s3:PutObject", &bucket.region, &bucket.url(key)), |scope| {
            s3::put(scope, &bucket.name, key, std::fs::read(file).map_err(local)?.into(), None).map(drop)
        })
        .await
    }

    async fn download(&self, object: &Object, to: &Path, limit: u64) -> Result<bool, CloudError> {
        self.call(Request::read("s3:GetObject", &self.region, &object.to_string()), |scope| {
            let Some(body) = scope.buckets.object(object) else { return Ok(false) };
            valid(body.len() as u64 <= limit, &format!("it has {} bytes, and the limit is {limit}", body.len()))?;
            std::fs::write(to, body).map_err(local).map(|()| true)
        })
        .await
    }

    async fn exists(&self, object: &Object) -> Result<bool, CloudError> {
        let target = object.to_string();
        self.call(Request::read("s3:GetObject", &self.region, &target), |it| Ok(it.buckets.object(object).is_some()))
            .await
    }

    async fn list(&self, bucket: &Bucket, prefix: &str) -> Result<Vec<String>, CloudError> {
        self.call(Request::read("s3:ListBucket", &bucket.region, &bucket.url(prefix)), |scope| {
            s3::list(scope, &bucket.name, prefix)
        })
        .await
    }

    async fn etags(&self, bucket: &Bucket, skipped: &str) -> Result<BTreeMap<String, ETag>, CloudError> {
        self.call(Request::read("s3:ListBucket", &bucket.region, &bucket.url("")), |scope| {
            s3::etags(scope, &bucket.name, skipped)
        })
        .await
    }

    async fn delete(&self, bucket: &Bucket, keys: &[String]) -> Result<(), CloudError> {
        let Some(first) = keys.first() else { return Ok(()) };
        self.call(Request::write("s3:DeleteObject", &bucket.region, &bucket.url(first)), |scope| {
            s3::delete(scope, &bucket.name, keys)
        })
        .await
    }
}
