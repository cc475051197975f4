//! Opens sessions, and keeps an assumed role's credentials fresh.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use aws_config::SdkConfig;
use aws_config::identity::IdentityCache;
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider, future};
use driftless_core::Region;
use driftless_core::cloud::{CloudError, ErrorKind};
use driftless_engine::ports::{Identity, Priority};
use parking_lot::Mutex;

use crate::call::Meter;
use crate::session::Session;

/// Roles are assumed for STS's default of an hour, which is also the most when one role assumes another.
const RENEWAL_MARGIN: Duration = Duration::from_mins(15);
/// Credentials that last this long are still used while their renewal is under way, or has failed.
const USABLE_FOR: Duration = Duration::from_mins(1);

pub(crate) async fn directly(config: SdkConfig, meter: Meter, region: &Region) -> Result<Session, CloudError> {
    let action = "sts:GetCallerIdentity";
    let mut session = Session::new(
        config,
        meter,
        region,
        Identity { account: "".into(), arn: String::new(), user_id: String::new() },
    );
    let call = session.call(region, "your credentials", Priority::Rollback);
    let reply = call.read(action, || call.clients.sts().get_caller_identity().send()).await?;
    let identity = reply.account.zip(reply.arn).zip(reply.user_id);
    let identity = identity.map(|((account, arn), user_id)| Identity { account: account.into(), arn, user_id });
    session.identity = identity.ok_or_else(|| call.error(ErrorKind::Unavailable, action, "the reply is incomplete"))?;
    Ok(session)
}

pub(crate) async fn as_role(caller: Arc<Session>, region: &Region, role: &str) -> Result<Session, CloudError> {
    let (config, meter) = (caller.config.to_builder(), caller.meter.clone());
    let role = Role { caller, region: region.clone(), arn: role.to_owned() };
    let (identity, credentials) = role.assume().await?;
    let provider = Renewing { role, credentials: Mutex::new(credentials), renewal: Default::default() };
    let provider = SharedCredentialsProvider::new(provider);
    let config = config.credentials_provider(provider).identity_cache(IdentityCache::no_cache()).build();
    Ok(Session::new(config, meter, region, identity))
}

struct Role {
    caller: Arc<Session>,
    region: Region,
    arn: String,
}

impl Role {
    async fn assume(&self) -> Result<(Identity, Credentials), CloudError> {
        let action = "sts:AssumeRole";
        let call = self.caller.call(&self.region, &self.arn, Priority::Rollback);
        let name = session_name(&self.caller.identity.arn);
        let request = call.clients.sts().assume_role().role_arn(&self.arn).role_session_name(name);
        let reply = call.read(action, || request.clone().send()).await?;
        let parts = reply.assumed_role_user.zip(reply.credentials).and_then(|(user, keys)| {
            let identity =
                Identity { account: user.arn.split(':').nth(4)?.into(), arn: user.arn, user_id: user.assumed_role_id };
            let (token, expiry) = (Some(keys.session_token), Some(keys.expiration.try_into().ok()?));
            Some((identity, Credentials::new(keys.access_key_id, keys.secret_access_key, token, expiry, "driftless")))
        });
        parts.ok_or_else(|| call.error(ErrorKind::Unavailable, action, "the reply is incomplete"))
    }
}

/// Names the caller, so that the history and CloudTrail show who acted through the role.
fn session_name(caller_arn: &str) -> String {
    let caller = caller_arn.rsplit(['/', ':']).next().unwrap_or_default();
    let allowed = caller.chars().filter(|c| c.is_ascii_alphanumeric() || "_+=,.@-".contains(*c));
    "driftless-".chars().chain(allowed).take(64).collect()
}

struct Renewing {
    role: Role,
    credentials: Mutex<Credentials>,
    renewal: tokio::sync::Mutex<()>,
}

impl Renewing {
    fn lasts(&self, span: Duration) -> bool {
        self.credentials.lock().expiry().is_none_or(|expiry| expiry > SystemTime::now() + span)
    }

    async fn renew_if_due(&self) -> Result<(), CloudError> {
        let _turn = match self.renewal.try_lock() {
            Ok(turn) => turn,
            Err(_) if self.lasts(USABLE_FOR) => return Ok(()),
            Err(_) => self.renewal.lock().await,
        };
        if !self.lasts(RENEWAL_MARGIN) {
            match self.role.assume().await {
                Ok((_, renewed)) => *self.credentials.lock() = renewed,
                Err(error) if self.lasts(USABLE_FOR) => tracing::debug!(%error, "cannot renew the role's session yet"),
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

impl ProvideCredentials for Renewing {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        future::ProvideCredentials::new(async {
            self.renew_if_due().await.map_err(CredentialsError::provider_error)?;
            Ok(self.credentials.lock().clone())
        })
    }
}

impl fmt::Debug for Renewing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.role.arn)
    }
}
