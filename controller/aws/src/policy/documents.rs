//! What the state, the controls and the releases need.

use std::collections::BTreeSet;

use driftless_core::model::Home;
use driftless_core::state::{NO_USER_NAME, Right};
use driftless_engine::layout::Layout;
use driftless_engine::stated_account;

use super::{Access, Grants};

impl Grants<'_> {
    fn object(&self, layout: &Layout, key: &str) -> String {
        self.s3(format!("{}/{key}", layout.home().name))
    }

    /// Without the right to list, S3 answers "denied" for an object that is merely missing.
    fn read_state(&mut self, layout: &Layout) {
        let (state, bucket) = (self.object(layout, &layout.state()), self.s3(&layout.home().name));
        self.policy.allow("ReadState", "s3: GetObject", [state]);
        self.policy.allow("ListBuckets", "s3: ListBucket", [bucket]);
    }

    pub(super) fn documents(&mut self, access: Access) {
        let layout = Layout::new(self.home, self.account);
        if access == Access::Deploy {
            let regions = self.outline.sources().map(|(_, region, _)| region);
            let others: BTreeSet<String> =
                regions.map(|region| layout.bucket_in(region).name).filter(|it| *it != layout.home().name).collect();
            let artifacts = others.iter().map(|bucket| self.s3(format!("{bucket}/{}*", layout.artifacts())));
            let objects: Vec<_> = artifacts.chain([self.object(&layout, &format!("{}*", layout.folder()))]).collect();
            let buckets: Vec<_> = others.iter().chain([&layout.home().name]).map(|bucket| self.s3(bucket)).collect();
            self.policy.allow("KeepState", "s3: GetObject PutObject DeleteObject", objects);
            self.policy.allow("CreateBuckets", "s3: CreateBucket", buckets.clone());
            self.policy.allow("ListBuckets", "s3: ListBucket", buckets);
            return;
        }

        self.read_state(&layout);
        let mut keys = vec![layout.controls(), format!("{}*", layout.inbox())];
        keys.extend(Right::ALL.map(|right| layout.marker(right)));
        keys.extend((access != Access::Approve).then(|| format!("{}*", layout.releases())));
        let objects: Vec<_> = keys.iter().map(|key| self.object(&layout, key)).collect();
        self.policy.allow("ReadState", "s3: GetObject", objects);

        for &right in access.rights() {
            let own =
                |name| self.object(&layout, &format!("{}{}/${{aws:userid}}/{name}/*", layout.inbox(), right.folder()));
            let (marker, as_session, as_user) =
                (self.object(&layout, &layout.marker(right)), own(NO_USER_NAME), own("${aws:username}"));
            self.policy.allow("GiveCommands", "s3: PutObject", [marker, as_session]);
            // Apart, since a variable that has no value can void its whole statement.
            self.policy.allow("GiveCommandsAsUser", "s3: PutObject", [as_user]);
        }
        if let Some(role) = self.home.role.as_ref().filter(|_| access != Access::Read) {
            self.policy.caveats.push(format!(
                "whoever may assume {role} may give any command: attach this to another identity in that account, and \
                 give commands with --project and --region"
            ));
        }
    }

    /// Those without a role of their own are read by the process's own identity, which is the same one unless the
    /// environment has a role.
    pub(super) fn upstream(&mut self, upstream: &Home) {
        match (&upstream.role, &self.home.role) {
            (its, own) if its == own => self.read_state(&Layout::new(upstream, self.account)),
            (Some(role), None) => drop(self.policy.allow("AssumeUpstreamRoles", "sts: AssumeRole", [role.clone()])),
            _ => {
                let caveat = format!("the state of {} is read with that environment's credentials", upstream.name);
                self.policy.caveats.push(caveat);
            }
        }
    }

    /// An environment starts only once it is known that nothing runs where it was before.
    pub(super) fn earlier_home(&mut self, home: &Home) {
        let layout = Layout::new(home, self.account);
        let is_reached = home.role == self.home.role && stated_account(home).is_none_or(|it| it == *self.account);
        if is_reached && layout != Layout::new(self.home, self.account) {
            self.read_state(&layout);
        }
    }
}
