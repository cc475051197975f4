//! Other people in the same accounts.

use driftless_core::cloud::Action;
use driftless_core::model::{Mapping, ParameterKind, ParameterSettings, Settings, Tags};
use driftless_core::{Kind, Version};
use fastrand::Rng;

use crate::model::{BUILDS, Env, Id, Model, Resource, SANDBOX, SECRET, STORED_PASSWORD, TOKEN};
use crate::site::{OWNER, SECRET_MARK, Site, THEIRS};
use crate::world::World;

const THEIR_CODE: &[(&str, &str)] = &[("app.py", THEIRS)];
const STACK_RESOURCES: [&str; 3] = ["Queue", "Depth", "Store"];

fn hand_set(number: u16) -> String {
    format!("{SECRET_MARK}-by-hand-{number}")
}

impl Site {
    /// What is there before the first commit.
    pub fn populate(&self, rng: &mut Rng) {
        let (aws, password) = (self.aws(Id::Api), hand_set(0));
        let settings = Settings {
            runtime: Some("python3.13".to_owned()),
            handler: Some("app.handler".to_owned()),
            role: self.expand("arn:aws:iam::${account}:role/old"),
            environment: [("PASSWORD".to_owned(), password.as_str().into())].into(),
            ..Settings::default()
        };
        for id in [Id::Aliased, Id::Bare, Id::Taken] {
            aws.create_function(&self.name(id), THEIR_CODE, &settings).unwrap();
        }
        let version = aws.publish(&self.name(Id::Aliased)).unwrap();
        aws.point_alias(&self.name(Id::Aliased), "live", version, None).unwrap();
        let source = self.expand("arn:aws:kinesis:${region}:${account}:stream/old");
        aws.add_bare_mapping(&self.name(Id::Bare), &Mapping { source, ..Mapping::default() }).unwrap();
        if rng.bool() {
            let tags = [(OWNER.to_owned(), "other/test".to_owned())].into();
            aws.write(&self.name(Id::Taken), Action::TagFunction(tags)).unwrap();
        }

        self.deploy_billing("9", &password).unwrap();
        let (value, kind) = (password.as_str().into(), ParameterKind::SecureString);
        let settings = ParameterSettings { value, kind, description: String::new(), kms_key: None };
        aws.write(&self.name(Id::Password), Action::CreateParameter { settings, tags: Tags::new() }).unwrap();

        let mut watch = self.watch.lock();
        watch.foreign.insert((Id::Aliased, version));
        Id::all()
            .filter(|id| id.is_legacy())
            .for_each(|id| watch.values.set_by_hand(id, &password, id == Id::Password));

        self.rotate(0);
        aws.set_parameter(STORED_PASSWORD, &format!("{SECRET_MARK}-stored")).unwrap();
        aws.create_queue("trail");
        let own = self.location.has_own_bucket.then(|| self.location.bucket());
        for bucket in [self.uploads(), format!("{}-{SANDBOX}", self.uploads())].into_iter().chain(own) {
            aws.put_object(&bucket, "empty", "").unwrap();
        }
    }

    fn deploy_billing(&self, timeout: &str, password: &str) -> Option<()> {
        let (id, parameters) = (Id::Billing, [("Timeout", timeout), ("Password", password)]);
        self.aws(id).deploy_stack(&self.name(id), &Resource::new(id).template(id).to_string(), &parameters, &[]).ok()
    }

    fn rotate(&self, number: u16) {
        let aws = self.aws(Id::Api);
        aws.set_parameter(TOKEN, &format!("{SECRET_MARK}-{number}")).unwrap();
        aws.set_secret(SECRET, &format!(r#"{{"key":"{SECRET_MARK}-{number}"}}"#));
    }
}

impl World {
    /// What CI does for a commit.
    pub fn build(&self, model: &Model) {
        let aws = self.sim.console(crate::model::REGIONS[0]);
        for (id, resource) in &model.resources {
            if let Some(key) = resource.build() {
                aws.put_object(BUILDS, &key, resource.code.zip()).unwrap();
            }
            for site in self.sites.values().filter(|_| *id == Id::Image) {
                let pinned = aws.push_image(&resource.code.image(site.location.region), &resource.code.to_string());
                self.codes.lock().insert(pinned.rsplit(':').next().unwrap().into(), Some(resource.code));
            }
        }
    }

    /// One edit by hand, or one failure that lies in wait. AWS may refuse it, as when its target does not exist.
    pub fn meddle(&self, env: Env, rng: &mut Rng) {
        let site = &self.sites[&env];
        let targets = Id::all().filter(|id| *id != Id::Taken && !id.outlives_git() && site.exists(*id));
        let Some(id) = rng.choice(targets.collect::<Vec<_>>()) else { return };
        let (aws, name) = (site.aws(id), &site.name(id));
        let write = |action| aws.write(name, action).is_ok();
        // The alarm's cause may end with this.
        self.checker(env).is_alarming();

        let (what, is_done) = match (id.kind(), rng.u8(..12)) {
            (_, 0) => {
                site.rotate(rng.u16(..));
                return self.note(|| format!("SOMEONE rotates the token and the secret of {env}"));
            }
            (Kind::Function, 1..=3) => ("edits the timeout", aws.edit_settings(name, |it| it.timeout = 60).is_ok()),
            (Kind::Function, 4) => ("edits the code", aws.edit_code(name, THEIR_CODE).is_ok()),
            (Kind::Function, 5) => (
                "publishes a version and moves the alias",
                site.alias(id, "live").and_then(|_| self.publish_theirs(site, id, "live")).is_some(),
            ),
            (Kind::Function, 6) => {
                ("publishes a version with an alias of their own", self.publish_theirs(site, id, THEIRS).is_some())
            }
            (Kind::Function, 7) => ("adds a tag", write(Action::TagFunction([(THEIRS.into(), "yes".into())].into()))),
            (Kind::Function, 8) => ("deletes it", write(Action::DeleteFunction)),
            (Kind::Function, 9) => ("deletes the alias", write(Action::DeleteAlias("live".into()))),
            (Kind::Function, 10) => ("deletes the URL", write(Action::DeleteUrl("live".into()))),
            (Kind::Function, _) => {
                aws.fail_next_update(name, "simulated fault");
                ("makes the next update fail", true)
            }
            (Kind::Parameter, ..8) => ("edits it", aws.set_parameter(name, THEIRS).is_ok()),
            (Kind::Parameter, _) => ("deletes it", write(Action::DeleteParameter)),
            (Kind::Layer, _) => {
                let version = rng.choice(aws.layer_versions(name));
                ("deletes a version", version.is_some_and(|it| write(Action::DeleteLayer(Version(it)))))
            }
            (Kind::Stack, ..6) => {
                aws.fail_resource(rng.choice(STACK_RESOURCES).unwrap(), "simulated fault");
                ("makes a resource fail", true)
            }
            (Kind::Stack, _) if id == Id::Monitor => ("deletes it", aws.delete_stack(name).is_ok()),
            (Kind::Stack, _) => ("edits the queue", aws.drift_resource(name, "Queue", &["VisibilityTimeout"]).is_ok()),
        };
        if is_done {
            self.note(|| format!("SOMEONE {what} ({name})"));
            let mut checker = self.checker(env);
            checker.meddled_with(id);
            if id.kind() == Kind::Parameter || !site.exists(id) {
                checker.watch.values.forget(id);
            }
        }
    }

    /// Sets a field that the live release and the branch leave to people.
    pub fn set_by_hand(&self, env: Env, rng: &mut Rng) {
        let mut checker = self.checker(env);
        let (site, live) = (checker.site, checker.live().filter(|_| checker.is_at_rest()).unwrap_or_default());
        let ignored = live.resources.iter().filter(|(id, it)| it.ignores && site.exists(**id)).map(|(id, _)| *id);
        let Some(id) = rng.choice(ignored.collect::<Vec<_>>()) else { return };
        let (aws, name, value) = (site.aws(id), &site.name(id), hand_set(rng.u16(..)));
        let set = |it: &mut Settings| drop(it.environment.insert("PASSWORD".to_owned(), value.as_str().into()));
        let is_done = match id.kind() {
            Kind::Function => aws.edit_settings(name, set).is_ok(),
            Kind::Stack => site.stack_setting(id).and_then(|timeout| site.deploy_billing(&timeout, &value)).is_some(),
            _ => aws.set_parameter(name, &value).is_ok(),
        };
        if is_done && site.hand_set_value(id).as_ref() == Some(&value) {
            self.note(|| format!("SOMEONE sets {value} ({name})"));
            let is_encrypted = site.parameter(id).is_some_and(|it| it.kind == ParameterKind::SecureString);
            checker.watch.values.set_by_hand(id, &value, is_encrypted);
            checker.meddled_with(id);
        }
    }

    /// As a lifecycle rule would.
    pub fn expire_objects(&self, env: Env, rng: &mut Rng) {
        let (site, folder) = (&self.sites[&env], rng.choice(["/releases/", "/artifacts/"]).unwrap());
        let is_all = rng.bool();
        for key in site.objects().iter().filter(|key| key.contains(folder) && (is_all || rng.bool())) {
            self.note(|| format!("SOMEONE deletes {key:.30}"));
            site.aws(Id::Api).delete_object(&site.location.bucket(), key).unwrap();
        }
    }

    pub fn mend_resources(&self) {
        for site in self.sites.values() {
            STACK_RESOURCES.iter().for_each(|resource| site.aws(Id::Data).mend_resource(resource));
        }
    }

    fn publish_theirs(&self, site: &Site, id: Id, alias: &str) -> Option<()> {
        let (aws, name) = (site.aws(id), &site.name(id));
        aws.edit_code(name, THEIR_CODE).ok()?;
        let version = aws.publish(name).ok()?;
        site.watch.lock().foreign.insert((id, version));
        aws.point_alias(name, alias, version, None).ok()
    }
}
