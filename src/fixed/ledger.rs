//! What a debugging allocator remembers of its blocks.
//!
//! It lives in the system allocator, never the global one, which may be the allocator being debugged.

use core::hash::BuildHasherDefault;
use std::alloc::System;
use std::hash::DefaultHasher;

use allocator_api2::vec::Vec;
use hashbrown::HashMap;

/// One `T` for each live block, by address, and for the blocks freed last.
pub(super) struct Ledger<T> {
    pub live: HashMap<usize, T, BuildHasherDefault<DefaultHasher>, System>,
    /// A ring, once it holds `freed_limit` items.
    freed: Vec<T, System>,
    oldest_freed: usize,
    freed_limit: usize,
}

impl<T> Ledger<T> {
    pub const fn new(freed_limit: usize) -> Self {
        let live = HashMap::with_hasher_in(BuildHasherDefault::new(), System);
        Self { live, freed: Vec::new_in(System), oldest_freed: 0, freed_limit }
    }

    /// Whether the next insertion into `live` is sure to succeed.
    pub fn make_room(&mut self) -> bool {
        self.live.try_reserve(1).is_ok()
    }

    /// Keeps `item`, in place of the oldest if need be.
    pub fn remember_freed(&mut self, item: T) {
        if self.freed.len() < self.freed_limit && self.freed.try_reserve(1).is_ok() {
            self.freed.push(item);
        } else if let Some(oldest) = self.freed.get_mut(self.oldest_freed) {
            *oldest = item;
            self.oldest_freed = (self.oldest_freed + 1) % self.freed.len();
        }
    }

    /// The blocks freed last, newest first.
    pub fn freed(&self) -> impl Iterator<Item = &T> {
        let (newer, older) = self.freed.split_at(self.oldest_freed);
        older.iter().chain(newer).rev()
    }
}
