use std::collections::BTreeMap;
use std::io::{Cursor, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use driftless_core::model::{Artifact, Filter, Home, Object, Source, SourceId};
use driftless_core::{Digest, Entry, FileError, Files, Region, template};
use driftless_engine::git::Scratch;
use driftless_engine::layout::Layout;
use driftless_engine::package::{Delivery, PackageError, Packager, inspect};
use driftless_engine::ports::Connector;
use driftless_sim::{ACCOUNT, Sim};

use crate::support::git;

const HOME: &str = "eu-west-1";
const LFS_POINTER: &str = "version https://git-lfs.github.com/spec/v1\n\
    oid sha256:0000000000000000000000000000000000000000000000000000000000000000\nsize 12345\n";

type Artifacts = BTreeMap<SourceId, Artifact>;

#[derive(Default)]
pub struct Rig {
    sim: Sim,
    packager: Packager,
}

impl Rig {
    async fn run(
        &self,
        environment: &str,
        files: &Arc<dyn Files>,
        wanted: &[(Region, &Source)],
        known: &Artifacts,
        delivery: Delivery,
    ) -> Result<Artifacts, PackageError> {
        let (project, name, region) = ("shop".into(), environment.into(), HOME.into());
        let home = Home { project, name, region, account: None, role: None, bucket: None };
        let cloud = self.sim.connect(&home.region, None).await.unwrap();
        let layout = Layout::new(&home, &ACCOUNT.into());
        self.packager.package(&*cloud, &layout, files, wanted, known, delivery).await
    }

    async fn upload(&self, files: &Arc<dyn Files>, sources: &[&Source]) -> Result<Artifacts, PackageError> {
        self.run("test", files, &at_home(sources), &Artifacts::new(), Delivery::Upload).await
    }

    /// What packaging one source leaves in S3.
    pub async fn bytes(&self, files: &Arc<dyn Files>, source: &Source) -> Vec<u8> {
        let artifacts = self.upload(files, &[source]).await.unwrap();
        let Artifact::Stored { object, sha256 } = &artifacts[&source.id(&HOME.into())] else { panic!("not stored") };
        let bytes = self.sim.console(HOME).object(&object.bucket, &object.key).unwrap().to_vec();
        assert_eq!(Digest::of_bytes(&bytes), *sha256);
        bytes
    }

    fn succeeded(&self, action: &str) -> usize {
        self.sim.calls().iter().filter(|call| call.action == action && call.outcome.is_ok()).count()
    }

    fn built(&self, key: &str, bytes: impl Into<bytes::Bytes>) -> Source {
        self.sim.console(HOME).put_object("builds", key, bytes).unwrap();
        s3(key)
    }
}

fn at_home<'a>(sources: &[&'a Source]) -> Vec<(Region, &'a Source)> {
    sources.iter().map(|source| (HOME.into(), *source)).collect()
}

fn s3(key: &str) -> Source {
    Source::S3(Object { bucket: "builds".into(), key: key.into() })
}

/// A directory, or a committed zip.
pub fn source(files: &Arc<dyn Files>, path: &str) -> Source {
    let (path, content) = (path.to_owned(), files.entry(path).unwrap().unwrap().id);
    if path.ends_with(".zip") {
        Source::Zip { path, content }
    } else {
        Source::Directory { path, filter: Filter::default(), content }
    }
}

fn scratch(files: &[(&str, &[u8])]) -> Scratch {
    let scratch = Scratch::new().unwrap();
    files.iter().for_each(|(path, content)| scratch.write(path, content).unwrap());
    scratch
}

pub fn tree(scratch: &Scratch) -> Arc<dyn Files> {
    scratch.open().unwrap().working_tree().unwrap()
}

fn zip_of(text: &str) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file("app.py", zip::write::SimpleFileOptions::default()).unwrap();
    zip.write_all(text.as_bytes()).unwrap();
    zip.finish().unwrap().into_inner()
}

/// Counts the files that are read, and makes each seem this many times its size.
struct Spy(Arc<dyn Files>, AtomicUsize, u64);

impl Files for Spy {
    fn entry(&self, path: &str) -> Result<Option<Entry>, FileError> {
        self.0.entry(path)
    }

    fn list(&self, directory: &str) -> Result<Vec<(String, Entry)>, FileError> {
        self.0.list(directory)
    }

    fn size(&self, path: &str) -> Result<u64, FileError> {
        Ok(self.0.size(path)? * self.2)
    }

    fn copy(&self, path: &str, to: &mut dyn Write) -> Result<(), FileError> {
        self.1.fetch_add(1, Ordering::Relaxed);
        self.0.copy(path, to)
    }
}

#[tokio::test(start_paused = true)]
async fn a_tree_is_zipped_once_for_all_functions_regions_and_environments() {
    let scratch = scratch(&[("a/app.py", b"same"), ("twin/app.py", b"same")]);
    let spy = Arc::new(Spy(tree(&scratch), AtomicUsize::new(0), 1));
    let (rig, files) = (Rig::default(), spy.clone() as Arc<dyn Files>);
    let (a, twin) = (source(&files, "a"), source(&files, "twin"));
    let wanted = [(HOME.into(), &a), (HOME.into(), &twin), ("us-east-1".into(), &a)];
    let known = Artifacts::new();
    let runs = ["test", "prod"].map(|name| rig.run(name, &files, &wanted, &known, Delivery::Upload));
    for artifacts in futures::future::join_all(runs).await {
        assert_eq!(artifacts.unwrap().len(), 2);
    }
    assert_eq!((spy.1.load(Ordering::Relaxed), rig.succeeded("s3:PutObject")), (1, 4));
}

#[tokio::test(start_paused = true)]
async fn a_dry_run_writes_nothing_and_what_is_known_costs_nothing() {
    let scratch = scratch(&[("a/app.py", b"a"), ("b/app.py", b"b")]);
    let (rig, files) = (Rig::default(), tree(&scratch));
    let sources = [&source(&files, "a"), &source(&files, "b"), &rig.built("c.zip", zip_of("c"))];
    let planned = rig.run("test", &files, &at_home(&sources), &Artifacts::new(), Delivery::DryRun).await.unwrap();
    assert!(rig.sim.writes("").is_empty());
    assert_eq!(rig.upload(&files, &sources).await.unwrap(), planned);
    assert_eq!((rig.succeeded("s3:CreateBucket"), rig.succeeded("s3:PutObject")), (1, 3));

    drop(scratch);
    let later = Rig::default();
    assert_eq!(later.run("test", &files, &at_home(&sources), &planned, Delivery::Upload).await.unwrap(), planned);
    assert!(later.sim.calls().iter().all(|call| !call.action.starts_with("s3")));
}

#[tokio::test(start_paused = true)]
async fn zips_are_taken_byte_for_byte_and_equal_ones_are_uploaded_once() {
    let scratch = scratch(&[("api.zip", &zip_of("same"))]);
    let (rig, files) = (Rig::default(), tree(&scratch));
    let (committed, built) = (source(&files, "api.zip"), rig.built("1.zip", zip_of("same")));
    let known = rig.upload(&files, &[&committed, &built]).await.unwrap();
    let rebuilt = rig.built("2.zip", zip_of("same"));
    rig.run("test", &files, &at_home(&[&rebuilt]), &known, Delivery::Upload).await.unwrap();
    assert_eq!(rig.succeeded("s3:PutObject"), 1);
    assert_eq!(rig.bytes(&files, &committed).await, zip_of("same"));
    assert_eq!(rig.bytes(&files, &rig.built("1.zip", zip_of("overwritten"))).await, zip_of("overwritten"));
}

#[tokio::test(start_paused = true)]
async fn everything_unbuilt_is_named_and_waiting_downloads_nothing_twice() {
    let scratch = scratch(&[("a/app.py", b"a")]);
    let (rig, files) = (Rig::default(), tree(&scratch));
    let uri = format!("{ACCOUNT}.dkr.ecr.{HOME}.amazonaws.com/api:v1");
    let image = Source::Image { uri: uri.clone() };
    let sources = [&source(&files, "a"), &rig.built("early.zip", zip_of("early")), &s3("late.zip"), &image];
    for _ in 0..2 {
        let missing = vec![uri.clone(), "s3://builds/late.zip".to_owned()];
        assert_eq!(rig.upload(&files, &sources).await, Err(PackageError::NotBuilt(missing)));
    }
    assert!(rig.sim.writes("").is_empty());

    rig.built("late.zip", zip_of("late"));
    let pinned = rig.sim.console(HOME).push_image(&uri, "image");
    let artifacts = rig.upload(&files, &sources).await.unwrap();
    assert_eq!(artifacts[&image.id(&HOME.into())], Artifact::Image { uri: pinned });
    assert_eq!(rig.sim.calls().iter().filter(|call| call.target.ends_with("early.zip")).count(), 1);
}

#[tokio::test(start_paused = true)]
async fn what_cannot_be_deployed_is_refused_by_name_before_any_upload() {
    let mut oversized = zip_of("x");
    let size = oversized.windows(4).position(|bytes| bytes == b"PK\x01\x02").unwrap() + 24;
    oversized[size..size + 4].copy_from_slice(&(251_u32 << 20).to_le_bytes());
    let scratch = scratch(&[
        ("good/app.py", b"good"),
        ("lfs/model.bin", LFS_POINTER.as_bytes()),
        ("lfs.zip", LFS_POINTER.as_bytes()),
        ("text.zip", b"not a zip"),
        ("cut.zip", &zip_of("cut short")[..60]),
        ("huge.zip", &oversized),
        ("nested/lib/x", b"x"),
    ]);
    for command in ["init", "add x", "commit -m x"] {
        git(&scratch.path().join("nested/lib"), command);
    }
    let links =
        [("up/l", "../../good"), ("abs/l", "/opt"), ("chain/d/l", ".."), ("chain/m", "d/l/.."), ("loop/l", "l")];
    links.iter().for_each(|(path, target)| scratch.symlink(path, target).unwrap());
    let (rig, files) = (Rig::default(), tree(&scratch));
    for (path, expected) in [
        ("lfs", "lfs/model.bin is a Git LFS pointer"),
        ("lfs.zip", "lfs.zip is a Git LFS pointer"),
        ("text.zip", "text.zip is not a zip"),
        ("cut.zip", "cut.zip is not a zip"),
        ("huge.zip", "huge.zip is over Lambda's limit"),
        ("nested", "nested/lib is a git submodule"),
        ("nested/lib", "nested/lib is a git submodule"),
        ("up", "up/l is a symlink to ../../good, which leads out"),
        ("abs", "abs/l is a symlink to /opt, which leads out"),
        ("chain", "chain/m is a symlink to d/l/.., which leads out"),
        ("loop", "loop/l is a symlink to l, which leads round"),
    ] {
        let bad = source(&files, path);
        let error = rig.upload(&files, &[&source(&files, "good"), &s3("unbuilt.zip"), &bad]).await.unwrap_err();
        assert!(error.to_string().starts_with(expected), "{error}");
        assert_eq!(inspect(&*files, &bad), Err(error));
    }
    let error = rig.upload(&files, &[&rig.built("page.zip", "<html>")]).await.unwrap_err();
    assert_eq!(error.to_string(), "s3://builds/page.zip is not a zip file");
    assert!(rig.sim.writes("").is_empty());
}

#[test]
fn the_size_limit_counts_the_files_that_pass_the_filter_and_reads_none() {
    let scratch = scratch(&[("a/app.py", &[0; 250]), ("a/test.py", &[0])]);
    let spy = Spy(tree(&scratch), AtomicUsize::new(0), 1 << 20);
    let without = |pattern: &str| {
        let filter = Filter { include: vec![], exclude: vec![pattern.to_owned()] };
        inspect(&spy, &Source::Directory { path: "a".into(), filter, content: "a".into() }).map_err(|e| e.to_string())
    };
    assert_eq!(without("test.py"), Ok(()));
    assert_eq!(without("other"), Err("a is over Lambda's limit of 250 MB unzipped".into()));
    assert_eq!(without("*"), Err("a has no files to package".into()));
    assert_eq!(spy.1.load(Ordering::Relaxed), 0);
}

#[tokio::test(start_paused = true)]
async fn a_template_is_stored_after_the_templates_and_the_code_that_it_names() {
    let outer =
        "Resources:\n  Inner:\n    Type: AWS::CloudFormation::Stack\n    Properties:\n      TemplateURL: inner.yaml\n";
    let inner = "Resources:\n  Api:\n    Type: AWS::Lambda::Function\n    Properties:\n      Code: api\n";
    let scratch = scratch(&[("outer.yaml", outer.as_bytes()), ("inner.yaml", inner.as_bytes()), ("api/app.py", b"")]);
    let (rig, files) = (Rig::default(), tree(&scratch));
    let outer = Source::Template(template::load(&*files, "outer.yaml").unwrap().template);
    let artifacts = rig.upload(&files, &[&outer]).await.unwrap();
    let key = |source: &Source| match &artifacts[&source.id(&HOME.into())] {
        Artifact::Stored { object, .. } => object.key.clone(),
        Artifact::Image { .. } => panic!("not stored"),
    };
    let inner = outer.parts()[0];
    assert!(key(inner).ends_with(".template") && key(inner.parts()[0]).ends_with(".zip"));
    for template in [&outer, inner] {
        assert!(String::from_utf8(rig.bytes(&files, template).await).unwrap().contains(&key(template.parts()[0])));
    }
}
