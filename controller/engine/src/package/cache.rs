//! Finished packages, kept as temporary files for the next environment that needs them.

use std::sync::Arc;

use driftless_core::ObjectId;
use lru::LruCache;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::Result;
use super::archive::Packed;

const CAPACITY: u64 = 2 << 30;
/// The least that an entry counts for, which bounds their number too.
const MIN_WEIGHT: u64 = 128 << 10;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Key {
    Git(ObjectId),
    /// Names something that CI builds.
    Built(String),
}

type Slot = Arc<OnceCell<Arc<Packed>>>;

pub(super) struct Cache(Mutex<Shelf>);

struct Shelf {
    /// Each with what it adds to `weight`.
    slots: LruCache<Key, (Slot, u64)>,
    weight: u64,
    capacity: u64,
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
        self.0.lock().slots.get(key)?.0.get().cloned()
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
        shelf.weight -= shelf.slots.pop(key).map_or(0, |(_, weight)| weight);
    }
}

impl Shelf {
    /// Makes room for the key's slot to weigh this much. A file that is in use outlives its slot.
    fn reserve(&mut self, key: &Key, wanted: u64) -> Slot {
        let (slot, weight) = self.slots.get_or_insert_mut(key.clone(), Default::default);
        let slot = slot.clone();
        self.weight += wanted.saturating_sub(*weight);
        *weight = wanted.max(*weight);
        while self.weight > self.capacity
            && let Some((_, (_, weight))) = self.slots.pop_lru()
        {
            self.weight -= weight;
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
}
