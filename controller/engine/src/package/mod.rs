//! Turns sources into content-addressed artifacts.

mod archive;
mod cache;
mod check;
mod error;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use driftless_core::model::{Artifact, Object, Source, SourceId};
use driftless_core::template::Template;
use driftless_core::{Files, Region};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use parking_lot::Mutex;
use tokio::sync::{OnceCell, Semaphore};

use self::archive::Packed;
use self::cache::{Cache, Key};
pub use self::check::inspect;
pub use self::error::PackageError;
use crate::Engine;
use crate::layout::Layout;
use crate::ports::{Bucket, Cloud};
use crate::retry::{into_bucket, patiently};

type Result<T, E = PackageError> = std::result::Result<T, E>;

/// How many sources one call works on at a time. Most of them are waiting for S3.
const IN_FLIGHT: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    Upload,
    /// Works out the same artifacts, and writes nothing to AWS.
    DryRun,
}

/// One serves the whole process, so that environments share its work. Dropping it deletes its temporary files.
pub struct Packager {
    cache: Cache,
    /// Bounds the threads that read and compress, and so the memory. `None` for no threads.
    workers: Option<Semaphore>,
}

impl Default for Packager {
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(2, usize::from);
        Self { cache: Cache::default(), workers: Some(Semaphore::new(cores.min(8))) }
    }
}

impl Engine {
    /// Packages and renders on the caller's thread, so that a simulation's events come in the same order each time.
    pub fn without_threads(mut self) -> Self {
        self.packager.workers = None;
        self
    }
}

impl Packager {
    /// An artifact for each wanted source and for all its parts. Those in `known` cost nothing.
    ///
    /// Nothing is uploaded unless every source exists and is fit to deploy.
    pub async fn package(
        &self,
        cloud: &dyn Cloud,
        layout: &Layout,
        files: &Arc<dyn Files>,
        wanted: &[(Region, &Source)],
        known: &BTreeMap<SourceId, Artifact>,
        delivery: Delivery,
    ) -> Result<BTreeMap<SourceId, Artifact>> {
        let mut work = Work::default();
        for (region, source) in wanted {
            work.add(region, source, known);
        }
        let Work { mut artifacts, code, templates, .. } = work;

        let run = Run {
            packager: self,
            cloud,
            layout,
            files,
            delivery,
            known,
            stored: Mutex::default(),
            buckets: Mutex::default(),
        };

        let checked = all(code.values().map(|job| run.check(job)).collect()).await?;
        let not_built = checked.iter().filter_map(|checked| match checked {
            Checked::NotBuilt(name) => Some(name.clone()),
            _ => None,
        });
        let not_built = not_built.sorted().collect_vec();
        if !not_built.is_empty() {
            return Err(PackageError::NotBuilt(not_built));
        }
        let jobs = code.values().zip(checked).map(|(job, checked)| run.deliver(job, checked));
        artifacts.extend(all(jobs.collect()).await?.into_iter().flatten());
        for level in templates.values() {
            let jobs = level.iter().map(|(id, region, template)| run.template(*id, region, template, &artifacts));
            let assembled = all(jobs.collect()).await?;
            artifacts.extend(assembled);
        }
        Ok(artifacts)
    }

    pub(crate) fn uses_threads(&self) -> bool {
        self.workers.is_some()
    }

    async fn blocking<T: Send + 'static>(&self, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        let Some(workers) = &self.workers else { return work() };
        let _turn = workers.acquire().await;
        tokio::task::spawn_blocking(work).await.map_err(std::io::Error::other)?
    }
}

/// Runs them side by side. The results, and so the first error, come in the order of the jobs.
async fn all<T>(jobs: Vec<impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
    stream::iter(jobs).buffered(IN_FLIGHT).try_collect().await
}

/// What a call has to do, with nothing in it twice.
#[derive(Default)]
struct Work<'a> {
    artifacts: BTreeMap<SourceId, Artifact>,
    code: BTreeMap<Key, Job<'a>>,
    /// By how deeply they nest, so that each comes after those that it names.
    templates: BTreeMap<usize, Vec<(SourceId, &'a Region, &'a Template)>>,
    levels: BTreeMap<SourceId, usize>,
}

/// One source, and every region that needs it.
struct Job<'a> {
    key: Key,
    source: &'a Source,
    regions: Vec<(SourceId, &'a Region)>,
}

impl<'a> Work<'a> {
    /// Returns the source's level: 0 for code, and for a template one more than its highest part.
    fn add(&mut self, region: &'a Region, source: &'a Source, known: &BTreeMap<SourceId, Artifact>) -> usize {
        let id = source.id(region);
        if let Some(level) = self.levels.get(&id) {
            return *level;
        }
        let level = source.parts().into_iter().map(|part| self.add(region, part, known) + 1).max().unwrap_or(0);
        self.levels.insert(id, level);
        if let Some(artifact) = known.get(&id) {
            self.artifacts.insert(id, artifact.clone());
            return level;
        }
        let key = match source {
            Source::Directory { content, .. } | Source::Zip { content, .. } => Key::Git(content.clone()),
            Source::S3(object) => Key::Built(object.to_string()),
            Source::Image { uri } => Key::Built(uri.clone()),
            Source::Template(template) => {
                self.templates.entry(level).or_default().push((id, region, template));
                return level;
            }
        };
        self.code.entry(key.clone()).or_insert(Job { key, source, regions: Vec::new() }).regions.push((id, region));
        level
    }
}

enum Checked {
    NotBuilt(String),
    Image(String),
    Packed(Arc<Packed>),
    /// A directory that is fit to zip. That is left until its turn to upload, so that few zips are on disk at once.
    Directory(Vec<check::Member>),
}

/// One call of [`Packager::package`].
struct Run<'a> {
    packager: &'a Packager,
    cloud: &'a dyn Cloud,
    layout: &'a Layout,
    files: &'a Arc<dyn Files>,
    delivery: Delivery,
    known: &'a BTreeMap<SourceId, Artifact>,
    /// What is in S3, or on its way there.
    stored: Mutex<BTreeSet<Object>>,
    buckets: Mutex<BTreeMap<Bucket, Arc<OnceCell<()>>>>,
}

impl Run<'_> {
    async fn check(&self, job: &Job<'_>) -> Result<Checked> {
        let (cache, files) = (&self.packager.cache, self.files.clone());
        if let Some(packed) = cache.get(&job.key) {
            return Ok(Checked::Packed(packed));
        }
        match job.source.clone() {
            Source::Directory { path, filter, .. } => {
                self.packager.blocking(move || check::directory(&*files, &path, &filter)).await.map(Checked::Directory)
            }
            Source::Zip { path, .. } => {
                let copy = self.packager.blocking(move || check::committed_zip(&*files, &path));
                cache.get_or_make(&job.key, copy).await.map(Checked::Packed)
            }
            Source::S3(object) => match cache.get_or_make(&self.download_key(&object), self.download(&object)).await {
                Err(PackageError::NotBuilt(_)) => Ok(Checked::NotBuilt(object.to_string())),
                packed => packed.map(Checked::Packed),
            },
            Source::Image { uri } => {
                Ok(patiently(|| self.cloud.resolve_image(&uri)).await?.map_or(Checked::NotBuilt(uri), Checked::Image))
            }
            Source::Template(template) => Err(unassembled(&template)),
        }
    }

    /// A download is kept while its environment waits for others. No other environment gets it: that one may have no
    /// right to read the object.
    fn download_key(&self, object: &Object) -> Key {
        Key::Built(format!("{object} for {} in {}", self.layout.artifacts(), self.layout.home().name))
    }

    async fn download(&self, object: &Object) -> Result<Packed> {
        let file = archive::temporary()?.into_temp_path();
        let name = object.to_string();
        if !patiently(|| self.cloud.download(object, &file, check::MAX_UNZIPPED)).await? {
            return Err(PackageError::NotBuilt(vec![name]));
        }
        self.packager.blocking(move || check::zip(&name, file)).await
    }

    async fn deliver(&self, job: &Job<'_>, checked: Checked) -> Result<Vec<(SourceId, Artifact)>> {
        let packed = match checked {
            Checked::NotBuilt(name) => return Err(PackageError::NotBuilt(vec![name])),
            Checked::Image(uri) => {
                return Ok(job.regions.iter().map(|(id, _)| (*id, Artifact::Image { uri: uri.clone() })).collect());
            }
            Checked::Packed(packed) => packed,
            Checked::Directory(members) => {
                let files = self.files.clone();
                let zip = self.packager.blocking(move || archive::zip(&*files, &members));
                self.packager.cache.get_or_make(&job.key, zip).await?
            }
        };
        if let Source::S3(object) = job.source {
            // The object may be overwritten, and whoever asks for it again must see that.
            self.packager.cache.forget(&self.download_key(object));
        }
        all(job.regions.iter().map(|(id, region)| self.store(*id, region, &packed, "zip")).collect()).await
    }

    async fn template(
        &self,
        id: SourceId,
        region: &Region,
        template: &Template,
        artifacts: &BTreeMap<SourceId, Artifact>,
    ) -> Result<(SourceId, Artifact)> {
        let text = template.assemble(region, artifacts).ok_or_else(|| unassembled(template))?;
        let packed = self.packager.blocking(move || Ok(Packed::of_bytes(text.as_bytes())?)).await?;
        self.store(id, region, &packed, "template").await
    }

    async fn store(
        &self,
        id: SourceId,
        region: &Region,
        packed: &Packed,
        extension: &str,
    ) -> Result<(SourceId, Artifact)> {
        let bucket = self.layout.bucket_in(region);
        let object = Object { bucket: bucket.name.clone(), key: self.layout.artifact(&packed.sha256, extension) };
        let artifact = Artifact::Stored { object: object.clone(), sha256: packed.sha256 };
        // Another source has had the same bytes. They may have expired since.
        let is_there = async || {
            Ok::<_, PackageError>(
                self.known.values().contains(&artifact) && patiently(|| self.cloud.exists(&object)).await?,
            )
        };
        if self.delivery == Delivery::Upload && self.stored.lock().insert(object.clone()) && !is_there().await? {
            let create = || async {
                let created = self.buckets.lock().entry(bucket.clone()).or_default().clone();
                created.get_or_try_init(|| patiently(|| self.cloud.create_bucket(&bucket))).await.copied()
            };
            into_bucket(|| self.cloud.upload(&bucket, &object.key, &packed.file), create).await?;
        }
        Ok((id, artifact))
    }
}

fn unassembled(template: &Template) -> PackageError {
    PackageError::refused(&template.path, "names something that is not packaged", "report this as a bug in driftless")
}
