//! Managed objects, which the collector frees once nothing reaches them.

use super::reach::sealed::Untyped;
use super::{AnyReference, Heap};
use crate::collect::Collection;
use crate::error::Error;
use crate::reference::{AnyHandle, Reference, ShortHandle};
use crate::step::StepLimit;
use crate::store::{Referent, Roots, Stage};

impl Heap {
    /// Leaves the object to [`collect`](Self::collect), which frees it once it is unreachable.
    ///
    /// # Errors
    /// If the reference is stale or foreign, or the object is counted.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let temporary = heap.alloc(7_u32)?;
    /// heap.manage(temporary)?;
    /// heap.collect(|_| {});
    /// assert!(!heap.contains(temporary));
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline]
    pub fn manage<R: AnyReference>(&mut self, reference: R) -> Result<(), Error> {
        self.store.manage(reference.any(), R::TYPE)
    }

    /// Frees the managed objects that no root reaches, in time that follows what it reaches, what it
    /// frees, and the rows of the handle table.
    ///
    /// The roots are what `name_roots` adds, every manual and leased object, and every counted one with an
    /// owner outside the heap. It needs no memory, so it works on a full heap. A handle that was not rooted
    /// goes stale; it never dangles. It takes the place of any cycle of steps that is under way.
    ///
    /// # Panics
    /// If `name_roots` or an object's `Drop` does. What was not freed is left for the next collection.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::builder().budget(1 << 20).managed(true).build()?;
    /// let leaf = heap.alloc(1_u8)?;
    /// let (kept, _garbage) = (heap.alloc([leaf])?, heap.alloc([leaf])?);
    /// assert_eq!(heap.collect(|roots| roots.add(&kept)).freed_objects, 1);
    /// assert_eq!(heap[leaf], 1);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn collect(&mut self, name_roots: impl FnOnce(&mut Roots<'_>)) -> Collection {
        self.collector.collect(&mut self.store, name_roots)
    }

    /// Does a part of [`collect`](Self::collect), and starts a cycle if none is under way. The program may do
    /// anything between steps. Take one whenever [`collection_due`](Self::collection_due).
    ///
    /// Only the steps that might end the marking call `name_roots`, and it must name all the roots each time.
    /// Whatever they reach in the last of those survives. From then on no call finds the other managed objects,
    /// though [`count`](Self::count) and [`stats`](Self::stats) include them until they are freed.
    ///
    /// A step that calls `name_roots` may overrun `limit` by:
    /// - the roots, and what is added after [`Roots::reached`] has first said no;
    /// - the objects whose references [can change behind `&`](crate::Object::CHANGES_WHILE_SHARED);
    /// - if a counted object that is managed or holds references has not been reached, a pass over the handle
    ///   table and the unreached objects that can hold a [`Strong`](crate::Strong).
    ///
    /// If the program writes faster than steps mark, they grow until they cover what it has borrowed mutably
    /// since the last one. One `Drop`, or one object that is not an array or a map, is never split.
    ///
    /// # Panics
    /// As for [`collect`](Self::collect).
    ///
    /// ```
    /// use snugheap::{Heap, StepLimit};
    /// use std::time::Duration;
    ///
    /// let mut heap = Heap::builder().budget(1 << 20).managed(true).build()?;
    /// let (kept, garbage) = (heap.alloc(1_u8)?, heap.alloc(2_u8)?);
    /// let limit = StepLimit::time(Duration::from_micros(250));
    /// while !heap.collect_step(limit, |roots| roots.add(&kept)).done {}
    /// assert!(heap.contains(kept) && !heap.contains(garbage));
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn collect_step(&mut self, limit: StepLimit, name_roots: impl FnOnce(&mut Roots<'_>)) -> Collection {
        self.collector.step(&mut self.store, limit, name_roots)
    }

    /// Leaves no cycle of steps under way.
    pub(super) fn settle_collection(&mut self) {
        self.collector.settle(&mut self.store);
    }

    /// Frees the objects that a collection has condemned. One that is still marking goes on.
    pub(super) fn finish_sweep(&mut self) {
        if self.store.stage() == Stage::Sweeping {
            self.settle_collection();
        }
    }

    /// Counts memory that a managed object has taken outside the heap, as in a `Vec`, towards the next
    /// collection. Nothing is reported when it is given back.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::builder().budget(64 << 20).managed(true).build()?;
    /// heap.alloc(vec![0_u8; 2 << 20])?;
    /// heap.count_outside_bytes(2 << 20);
    /// assert!(heap.collection_due());
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline]
    pub fn count_outside_bytes(&mut self, bytes: usize) {
        self.collector.count_outside(bytes);
    }

    /// The whole handle of the object that a short one names, if that is alive. See [`ShortHandle`].
    #[inline]
    pub fn widen(&self, short: ShortHandle) -> Option<AnyHandle> {
        self.store.target(short.shown()).map(|found| found.handle())
    }

    /// Whether to [`collect`](Self::collect), or to take a [step](Self::collect_step).
    ///
    /// A cycle is due once the heap has tripled since the last, or used half of the room that it left. Spare
    /// capacity counts. Growth under 1 MiB is not tripling, and growth under a 64th of the budget is not half of
    /// the room. While a cycle marks, steps are due often enough to end it before the heap has grown by a quarter,
    /// or used half of its room again. While it sweeps they are always due, since every call is slower then.
    ///
    /// It takes constant time, so a runtime can ask wherever it knows its roots.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::builder().budget(64 << 10).managed(true).build()?;
    /// for number in 0..100_000 {
    ///     heap.alloc(number)?;
    ///     if heap.collection_due() {
    ///         heap.collect(|_| {});
    ///     }
    /// }
    /// assert_eq!(heap.stats().forced_compactions, 0);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline]
    pub fn collection_due(&self) -> bool {
        self.collector.is_due(&self.store)
    }
}

impl<'walk> Roots<'walk> {
    /// Whether the object survives by the roots so far: those added, and those that the heap knows by itself.
    ///
    /// Add every ordinary root before asking. An object that is not reached can still be added, and then
    /// survives. A step that cannot tell yet says `true`, ignores what is added after that, and leaves it to a
    /// later step to ask again. Outside a collection the answer is always `true`.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::builder().budget(1 << 20).managed(true).build()?;
    /// let used = heap.alloc_str("used")?;
    /// let mut cache = vec![used, heap.alloc_str("unused")?];
    /// heap.collect(|roots| {
    ///     roots.add(&used);
    ///     cache.retain(|&name| roots.reached(name));
    /// });
    /// assert_eq!(cache, [used]);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn reached(&self, reference: impl AnyReference) -> bool {
        self.has_reached(reference.any())
    }

    /// Reads an object, whether it has been reached or not, without making it a root. It is `None` where
    /// [`Heap::get`] would be, and in [`compact_in_order`](Heap::compact_in_order), which moves objects.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::builder().budget(1 << 20).managed(true).build()?;
    /// let file = heap.alloc_str("save.dat")?;
    /// heap.collect(|roots| assert_eq!(roots.get(file), Some("save.dat")));
    /// assert!(!heap.contains(file));
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn get<T: Referent + ?Sized>(&self, reference: impl Reference<Target = T>) -> Option<&'walk T> {
        self.object(reference.any())
    }
}
