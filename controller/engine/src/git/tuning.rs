//! libgit2's process-wide settings.
#![expect(unsafe_code, reason = "git2 marks them unsafe because they are global")]

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Once;

use git2::opts;
use parking_lot::Mutex;

use super::error::Result;
use crate::ports::OriginError;

const MIB: usize = 1 << 20;

/// Must come before any other use of libgit2. Its defaults are to wait for ever, and to map gigabytes.
pub(super) fn apply() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        // SAFETY: every way into this module's parent comes through here first, so nothing reads them meanwhile.
        let results = unsafe {
            [
                opts::set_server_connect_timeout_in_milliseconds(10_000),
                opts::set_server_timeout_in_milliseconds(60_000),
                opts::set_mwindow_size(MIB),
                opts::set_mwindow_mapped_limit(8 * MIB),
                opts::set_mwindow_file_limit(128),
                opts::set_cache_max_size(4 << 20),
            ]
        };
        for error in results.into_iter().filter_map(Result::err) {
            tracing::warn!(%error, "cannot configure libgit2");
        }
    });
}

/// Adds a file or a directory of certificate authorities to those that the process trusts for git.
pub(super) fn trust(path: &Path) -> Result<()> {
    static TRUSTED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    let mut trusted = TRUSTED.lock();
    if !trusted.contains(path) {
        // SAFETY: these only add to OpenSSL's certificate store, which has a lock of its own, one caller at a time.
        unsafe { if path.is_dir() { opts::set_ssl_cert_dir(path) } else { opts::set_ssl_cert_file(path) } }
            .map_err(|error| OriginError::from(error).context(path.display()))?;
        trusted.insert(path.to_owned());
    }
    Ok(())
}
