//! Keeps resident memory near what is in use.

/// Once glibc has freed one large block, it serves the next from its heaps, where a compressor's buffers or an encoded
/// state leave holes that never go back to the system. It also opens up to eight heaps for each core.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "libc has no safe way to set them")]
pub fn tune() {
    // SAFETY: these take plain numbers, and no other thread has been started yet.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 128 << 10);
        libc::mallopt(libc::M_ARENA_MAX, 4);
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn tune() {}
