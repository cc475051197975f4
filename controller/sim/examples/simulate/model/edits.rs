//! Random projects, and random changes to them.

use std::iter::repeat_n;

use driftless_core::Kind;
use fastrand::Rng;
use itertools::Itertools;

use super::Env::*;
use super::*;

type Pipeline = &'static [(Env, &'static [Env])];

/// Each environment with its upstreams, and how often the pipeline is chosen.
const PIPELINES: [(usize, Pipeline); 6] = [
    (22, &[(Test, &[])]),
    (10, &[(Test, &[]), (Prod, &[Test])]),
    (5, &[(Test, &[]), (Stage, &[Test]), (Prod, &[Stage])]),
    (1, &[(Test, &[]), (Stage, &[Test]), (Early, &[Stage]), (Prod, &[Early])]),
    (1, &[(Test, &[]), (Stage, &[Test]), (Perf, &[Test]), (Prod, &[Stage, Perf])]),
    (1, &[(Test, &[]), (Stage, &[Test]), (Perf, &[Test]), (Early, &[Stage, Perf]), (Prod, &[Early])]),
];

fn weighted<T: Copy>(rng: &mut Rng, choices: impl IntoIterator<Item = (usize, T)>) -> T {
    rng.choice(choices.into_iter().flat_map(|(weight, choice)| repeat_n(choice, weight)).collect_vec()).unwrap()
}

pub fn one_in(rng: &mut Rng, count: u8) -> bool {
    rng.u8(..count) == 0
}

impl Environment {
    fn random(rng: &mut Rng, after: &[Env]) -> Self {
        let mut one_in = |count| one_in(rng, count);
        let location = Location {
            project: PROJECT,
            account: ACCOUNTS[usize::from(one_in(6))],
            region: REGIONS[usize::from(one_in(6))],
            has_own_bucket: one_in(8),
        };
        Self {
            location,
            names_account: one_in(4),
            after: after.to_vec(),
            approval: one_in(if after.is_empty() { 8 } else { 3 }),
            soak: !after.is_empty() && one_in(4),
            window: one_in(if after.is_empty() { 30 } else { 8 }),
            canary: one_in(2),
            checks: one_in(2),
            alarm: one_in(2),
            notifies: one_in(16),
            has_events: one_in(16),
            has_sandboxes: after.is_empty(),
            keep: rng.usize(1..4),
            ..Self::default()
        }
    }
}

impl Model {
    pub fn random(rng: &mut Rng) -> Self {
        let pipeline = weighted(rng, PIPELINES);
        let mut model = Self {
            environments: pipeline.iter().map(|(env, after)| (*env, Environment::random(rng, after))).collect(),
            resources: [(Id::Api, Resource::new(Id::Api))].into(),
            http: None,
            includes: one_in(rng, 4),
            adopts: one_in(rng, 8),
        };
        // The more environments, the less in each, so that no seed is dear.
        for _ in 0..rng.usize(..6 + 18 / pipeline.len()) {
            model.edit(rng);
        }
        model.mend();
        model
    }

    /// Takes out what keeps it from going live.
    pub fn mend(&mut self) {
        self.resources.remove(&Id::Taken);
        self.resources.values_mut().for_each(|resource| resource.code.flaw = None);
        for environment in self.environments.values_mut() {
            (environment.paused, environment.pin, environment.only_reports_drift) = (false, None, false);
        }
        self.make_valid();
    }

    pub fn edit(&mut self, rng: &mut Rng) {
        self.resources.entry(Id::Api).or_insert_with(|| Resource::new(Id::Api));
        let weight = |id: Id| if id.kind() == Kind::Function { 2 } else { 1 };
        let id = weighted(rng, self.resources.keys().map(|id| (weight(*id), *id)));
        match rng.u8(..48) {
            0..=7 => self.add(rng),
            8..=11 if id != Id::Api => drop(self.resources.remove(&id)),
            12 | 13 => self.rename_function(),
            14..=16 => self.rename_key(id, rng),
            17..=19 => self.toggle_ignore(id, rng),
            20..=27 if matches!(id.kind(), Kind::Function | Kind::Layer) => {
                let flaw =
                    rng.choice([Flaw::Raises, Flaw::Alarms]).filter(|_| id.kind() == Kind::Function && one_in(rng, 3));
                self.resources.get_mut(&id).unwrap().code = Code { edition: rng.u32(..6), flaw };
            }
            28 => self.http = rng.choice(HTTP_BLOCKS).filter(|_| rng.bool()),
            29 => self.edit_environment(rng),
            _ => self.edit_field(id, rng),
        }
        self.make_valid();
    }

    fn add(&mut self, rng: &mut Rng) {
        let weight = |id| if matches!(id, Id::Worker | Id::Mailer) { 3 } else { 1 };
        let id = weighted(rng, Id::all().map(|id| (weight(id), id)));
        self.resources.entry(id).or_insert_with(|| Resource::new(id));
        (0..rng.u8(..3)).for_each(|_| self.edit_field(id, rng));
    }

    /// Another key for the same name in AWS.
    pub fn rename_key(&mut self, id: Id, rng: &mut Rng) {
        if let Some(resource) = self.resources.get_mut(&id).filter(|_| !id.is_producer()) {
            resource.key = format!("k{}", rng.u32(..));
        }
    }

    /// Another name in AWS under the same key.
    fn rename_function(&mut self) {
        let pairs = [(Id::Worker, Id::Mailer), (Id::Mailer, Id::Worker)];
        if let Some((from, to)) = pairs.into_iter().find(|(_, to)| !self.resources.contains_key(to)) {
            let renamed = self.resources.remove(&from);
            self.resources.extend(renamed.map(|function| (to, function)));
        }
    }

    /// When a field leaves `ignore`, git mostly gives it a value.
    fn toggle_ignore(&mut self, id: Id, rng: &mut Rng) {
        let (Some(path), Some(resource)) = (id.hand_set_field(), self.resources.get_mut(&id)) else { return };
        resource.ignores ^= true;
        if id.kind() != Kind::Parameter {
            resource.fields.remove(path);
            resource.fields.extend((!resource.ignores && !one_in(rng, 4)).then_some((path, FROM_SSM)));
        }
    }

    fn edit_field(&mut self, id: Id, rng: &mut Rng) {
        let Field { path, values, .. } = weighted(rng, id.fields().map(|field| (field.weight, field)));
        let value = *rng.choice(*values).unwrap();
        let is_optional = Resource::new(id).field(path).is_none();
        let fields = &mut self.resources.get_mut(&id).unwrap().fields;
        if is_optional && rng.bool() && fields.remove(path).is_some() {
            return;
        }
        if path.starts_with("triggers.") {
            self.resources.values_mut().for_each(|other| other.fields.retain(|it, _| it != path));
        }
        self.resources.get_mut(&id).unwrap().fields.insert(path, value);
        for producer in self.resources[&id].producers().collect_vec() {
            self.resources.entry(producer).or_insert_with(|| Resource::new(producer));
        }
    }

    fn edit_environment(&mut self, rng: &mut Rng) {
        let environment = rng.choice(self.environments.values_mut()).unwrap();
        match rng.u8(..7) {
            6 => environment.pin = Some(commit_id(0)),
            0 | 1 => environment.approval ^= true,
            2 => environment.canary ^= true,
            3 => environment.names_account ^= true,
            4 => environment.paused ^= true,
            _ => environment.only_reports_drift ^= true,
        }
    }

    /// Another project name for all, or another region, account or bucket for one.
    pub fn relocate(&mut self, env: Env, rng: &mut Rng) {
        let other = |both: [&'static str; 2], one| both[usize::from(both[0] == one)];
        let location = &mut self.environments.get_mut(&env).unwrap().location;
        match rng.u8(..4) {
            0 => location.region = other(REGIONS, location.region),
            1 => location.account = other(ACCOUNTS, location.account),
            2 => location.has_own_bucket ^= true,
            _ => self.environments.values_mut().for_each(|it| it.location.project = "store"),
        }
    }

    /// What is left when the file ends after some resource. `None` where that names what it no longer has.
    pub fn truncated(&self, rng: &mut Rng) -> Option<Self> {
        let resources = self.resources.clone().into_iter().take(rng.usize(..=self.resources.len())).collect();
        let rest = Self { resources, ..self.clone() };
        let is_missed = |(id, it): (&Id, &Resource)| {
            let is_checked = *id == Id::Api && self.environments.values().any(|it| it.checks);
            !rest.resources.contains_key(id) && (it.ignores || is_checked)
        };
        (!self.resources.iter().any(is_missed)).then_some(rest)
    }

    /// Drops what refers to nothing, and gives `data` just what its consumers need.
    pub fn make_valid(&mut self) {
        let present = self.resources.keys().copied().collect_vec();
        let is_dangling = |value: Json| producer(value).is_some_and(|id| !present.contains(&id));
        self.resources.retain(|id, _| !Resource::new(*id).fields.into_values().any(is_dangling));
        let mut keys = Vec::new();
        for resource in self.resources.values_mut() {
            let fields = &mut resource.fields;
            fields.retain(|_, value| !is_dangling(value));
            if !fields.contains_key("vpc") {
                fields.remove("fileSystems");
            }
            if fields.get("kmsKey").is_some() && fields.contains_key("value") {
                fields.insert("type", r#""SecureString""#);
            }
            while keys.contains(&resource.key) {
                resource.key.push('x');
            }
            keys.push(resource.key.clone());
        }

        let has_role = self.resources.values().any(|it| it.field("role") == Some(STACK_ROLE));
        let exports = self.resources.values().any(|it| it.field("template.imports").is_some());
        if let Some(data) = self.resources.get_mut(&Id::Data) {
            data.fields.retain(|path, _| !path.starts_with("template."));
            data.fields.extend(has_role.then_some(("template.role", "true")));
            data.fields.extend(exports.then_some(("template.exports", "true")));
        }
    }
}
