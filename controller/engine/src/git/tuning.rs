//! libgit2's process-wide settings.
#![expect(unsafe_code, reason = "git2 marks them unsafe because they are global")]

use std::sync::Once;

use git2::opts;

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
                opts::set_mwindow_size(4 * MIB),
                opts::set_mwindow_mapped_limit(32 * MIB),
                opts::set_mwindow_file_limit(128),
                opts::set_cache_max_size(16 << 20),
            ]
        };
        for error in results.into_iter().filter_map(Result::err) {
            tracing::warn!(%error, "cannot configure libgit2");
        }
    });
}
