//! Finished packages, kept as temporary files for the next environment that needs them.

use std::sync::Arc;
use std::time::Duration;

use driftless_core::ObjectId;
use lru::LruCache;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio::time::Instant;

use super::Result;
use super::archive::Packed;

const CAPACITY: u64 = 2 << 30;
/// The least that an entry counts for, which bounds their number too.
const MIN_WEIGHT: u64 = 128 << 10;
/// Time for a commit to reach the environments that no gate holds. Without it, a controller would fill the cache.
const UNUSED: Duration = Duration::from_mins(5);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Key {
    Git(ObjectId),
    /// Names something that CI builds.
    Built(String),
}

type Slot = Arc<OnceCell<Arc<Packed>>>;

pub(super) struct Cache(Mutex<Shelf>);

struct Shelf {
    slots: LruCache<Key, Entry>,
    weight: u64,
    capacity: u64,
}

struct Entry {
    slot: Slot,
    weight: u64,
    used: Instant,
}

impl Default for Cache {
    fn default() -> Self {
        Self::with_capacity(CAPACITY)
    }
}

impl Cache {
    fn with_capacity(capacity: u64) -> Self {
        Self(Mutex::new(Shelf { slots: LruCache::unbounded(), weight: 0, capacity }))
    }

    pub fn get(&self, key: &Key) -> Option<Arc<Packed>> {
        let mut shelf = self.0.lock();
        let entry = shelf.slots.get_mut(key)?;
        entry.used = Instant::now();
        entry.slot.get().cloned()
    }

    /// Those who ask for one key at the same time share one `make`. A failure is not remembered.
    pub async fn get_or_make(&self, key: &Key, make: impl Future<Output = Result<Packed>>) -> Result<Arc<Packed>> {
        let slot = self.0.lock().reserve(key, MIN_WEIGHT);
        let packed = slot.get_or_try_init(|| async { make.await.map(Arc::new) }).await?;
        self.0.lock().reserve(key, packed.size);
        Ok(packed.clone())
    }

    pub fn forget(&self, key: &Key) {
        let mut shelf = self.0.lock();
        shelf.weight -= shelf.slots.pop(key).map_or(0, |entry| entry.weight);
    }
}

impl Shelf {
    /// Makes room for the key's slot to weigh this much. A file that is in use outlives its slot.
    fn reserve(&mut self, key: &Key, wanted: u64) -> Slot {
        let used = Instant::now();
        let entry = self.slots.get_or_insert_mut(key.clone(), || Entry { slot: Slot::default(), weight: 0, used });
        let slot = entry.slot.clone();
        self.weight += wanted.saturating_sub(entry.weight);
        (entry.weight, entry.used) = (wanted.max(entry.weight), used);
        while let Some((_, oldest)) = self.slots.peek_lru()
            && (self.weight > self.capacity || oldest.used.elapsed() > UNUSED)
        {
            self.weight -= self.slots.pop_lru().map_or(0, |(_, entry)| entry.weight);
        }
        slot
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_full_cache_deletes_the_file_that_was_used_longest_ago() {
        let cache = Cache::with_capacity(2 * MIN_WEIGHT);
        let key = |name: &str| Key::Git(name.into());
        let mut files = Vec::new();
        for name in ["a", "b", "a", "c"] {
            let packed = cache.get_or_make(&key(name), async { Ok(Packed::of_bytes(b"zip")?) }).await.unwrap();
            files.push(packed.file.to_path_buf());
        }
        assert_eq!(files[0], files[2]);
        assert_eq!(files.iter().map(|file| file.exists()).collect::<Vec<_>>(), [true, false, true, true]);
        assert!(cache.get(&key("b")).is_none());
    }

    #[tokio::test(start_paused = true)]
    async fn a_file_that_nobody_has_asked_for_in_a_while_goes_when_the_next_comes() {
        let (cache, keys) = (Cache::default(), ["a", "b", "c"].map(|name| Key::Git(name.into())));
        for key in &keys {
            tokio::time::advance(UNUSED * 2 / 3).await;
            cache.get_or_make(key, async { Ok(Packed::of_bytes(b"zip")?) }).await.unwrap();
        }
        assert_eq!(keys.map(|key| cache.get(&key).is_some()), [false, true, true]);
    }
}
