use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use driftless_core::cloud::{ErrorKind, Notification};
use driftless_core::model::Object;
use driftless_core::{AccountId, Digest, Region};
use driftless_engine::ports::{Condition, ETag, Fetched};

use crate::world::{Outcome, Refusal, Scope, require, valid};

/// Bucket names are shared by all accounts.
#[derive(Default)]
pub(crate) struct Buckets(BTreeMap<String, Bucket>);

struct Bucket {
    owner: AccountId,
    region: Region,
    objects: Objects,
    notifications: Vec<Notification>,
}

/// Equal bytes have an equal ETag, as they usually do in S3.
type Objects = BTreeMap<String, (Bytes, ETag)>;

impl Buckets {
    /// From any account.
    pub fn object(&self, object: &Object) -> Option<&Bytes> {
        Some(&self.0.get(&object.bucket)?.objects.get(&object.key)?.0)
    }

    pub fn region_of(&self, bucket: &str) -> Option<&Region> {
        Some(&self.0.get(bucket)?.region)
    }
}

fn own<'a>(scope: &'a mut Scope, name: &str) -> Outcome<Option<&'a mut Objects>> {
    let Some(bucket) = scope.buckets.0.get_mut(name) else { return Ok(None) };
    require(bucket.owner == *scope.account, ErrorKind::Denied, "the bucket belongs to another account")?;
    valid(bucket.region == *scope.region, &format!("the bucket is in {}", bucket.region))?;
    Ok(Some(&mut bucket.objects))
}

pub(crate) fn create(scope: &mut Scope, name: &str) -> Outcome {
    if own(scope, name)?.is_none() {
        let (owner, region) = (scope.account.clone(), scope.region.clone());
        let bucket = Bucket { owner, region, objects: Objects::new(), notifications: Vec::new() };
        scope.buckets.0.insert(name.to_owned(), bucket);
    }
    Ok(())
}

pub(crate) fn notifications(scope: &mut Scope, name: &str) -> Outcome<Option<Vec<Notification>>> {
    own(scope, name)?;
    Ok(scope.buckets.0.get(name).map(|bucket| bucket.notifications.clone()))
}

pub(crate) fn edit_notifications(
    scope: &mut Scope,
    name: &str,
    remove: &BTreeSet<String>,
    add: &[Notification],
) -> Outcome {
    let mut all = notifications(scope, name)?.ok_or_else(|| Refusal::missing("bucket"))?;
    all.retain(|old| !remove.contains(&old.id) && add.iter().all(|new| new.id != old.id));
    for new in add {
        valid(all.iter().all(|old| !old.selection.overlaps(&new.selection)), "Configuration is ambiguously defined")?;
        all.push(new.clone());
    }
    scope.buckets.0.entry(name.to_owned()).and_modify(|bucket| bucket.notifications = all);
    Ok(())
}

pub(crate) fn get(scope: &mut Scope, bucket: &str, key: &str, known: Option<&ETag>) -> Outcome<Fetched> {
    Ok(match own(scope, bucket)?.and_then(|objects| objects.get(key)) {
        None => Fetched::Missing,
        Some((_, etag)) if Some(etag) == known => Fetched::Unchanged,
        Some((body, etag)) => Fetched::Found(body.clone(), etag.clone()),
    })
}

pub(crate) fn put(
    scope: &mut Scope,
    bucket: &str,
    key: &str,
    body: Bytes,
    condition: Option<&Condition>,
) -> Outcome<ETag> {
    let objects = own(scope, bucket)?.ok_or_else(|| Refusal::missing("bucket"))?;
    let current = objects.get(key).map_or(Condition::Absent, |(_, etag)| Condition::Unchanged(etag.clone()));
    require(condition.is_none_or(|wanted| *wanted == current), ErrorKind::Stale, "the object has changed")?;
    let etag = ETag(Digest::of_bytes(&body).to_string());
    objects.insert(key.to_owned(), (body, etag.clone()));
    Ok(etag)
}

pub(crate) fn list(scope: &mut Scope, bucket: &str, prefix: &str) -> Outcome<Vec<String>> {
    let keys = own(scope, bucket)?.into_iter().flat_map(|objects| objects.keys());
    Ok(keys.filter(|key| key.starts_with(prefix)).cloned().collect())
}

pub(crate) fn etags(scope: &mut Scope, bucket: &str, skipped: &str) -> Outcome<BTreeMap<String, ETag>> {
    let objects = own(scope, bucket)?.into_iter().flatten().filter(|(key, _)| !key.contains(skipped));
    Ok(objects.map(|(key, (_, etag))| (key.clone(), etag.clone())).collect())
}

pub(crate) fn delete(scope: &mut Scope, bucket: &str, keys: &[String]) -> Outcome {
    if let Some(objects) = own(scope, bucket)? {
        for key in keys {
            objects.remove(key);
        }
    }
    Ok(())
}
