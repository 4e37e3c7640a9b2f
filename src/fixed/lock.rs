//! A lock that never allocates, as `std`'s mutex may.
//!
//! HELD: the value is reached only between winning `held` and clearing it, or through `&mut Lock`.

#[cfg(not(loom))]
use core::{
    cell::UnsafeCell,
    sync::atomic::{AtomicBool, Ordering},
};

#[cfg(loom)]
use loom::{
    cell::UnsafeCell,
    sync::atomic::{AtomicBool, Ordering},
};

pub(super) struct Lock<T> {
    held: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: by HELD, one thread at a time sees the value.
unsafe impl<T: Send> Sync for Lock<T> {}

impl<T> Lock<T> {
    #[cfg(not(loom))]
    pub const fn new(value: T) -> Self {
        Self { held: AtomicBool::new(false), value: UnsafeCell::new(value) }
    }

    #[cfg(loom)]
    pub fn new(value: T) -> Self {
        Self { held: AtomicBool::new(false), value: UnsafeCell::new(value) }
    }

    #[inline]
    pub fn with<R>(&self, work: impl FnOnce(&T) -> R) -> R {
        if !self.try_acquire() {
            self.wait();
        }
        let _release = Release(&self.held);
        // SAFETY: HELD.
        let work = |value: *mut T| work(unsafe { &*value });
        #[cfg(loom)]
        return self.value.with_mut(work);
        #[cfg(not(loom))]
        work(self.value.get())
    }

    pub fn get_mut(&mut self) -> &mut T {
        #[cfg(loom)]
        // SAFETY: HELD.
        return self.value.with_mut(|value| unsafe { &mut *value });
        #[cfg(not(loom))]
        self.value.get_mut()
    }

    pub fn into_inner(self) -> T {
        self.value.into_inner()
    }

    #[inline]
    fn try_acquire(&self) -> bool {
        self.held.compare_exchange(false, true, Ordering::Acquire, Ordering::Relaxed).is_ok()
    }

    #[cold]
    fn wait(&self) {
        let mut round = 0u32;
        while self.held.load(Ordering::Relaxed) || !self.try_acquire() {
            back_off(round);
            round = round.saturating_add(1);
        }
    }
}

/// Spins for a holder that is running, then makes way for one that is not. Sleeping lets even a holder
/// of lower priority finish.
#[cfg(not(loom))]
pub(crate) fn back_off(round: u32) {
    match round {
        #[cfg(all(feature = "std", any(unix, windows)))]
        64.. => std::thread::sleep(core::time::Duration::from_micros(50)),
        #[cfg(all(feature = "std", any(unix, windows)))]
        8.. => std::thread::yield_now(),
        _ => (0..1 << round.min(7)).for_each(|_| core::hint::spin_loop()),
    }
}

#[cfg(loom)]
pub(crate) fn back_off(_: u32) {
    loom::thread::yield_now();
}

/// Clears the flag, also in a panic.
struct Release<'a>(&'a AtomicBool);

impl Drop for Release<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.store(false, Ordering::Release);
    }
}
