//! The calls that report on a heap.

use alloc::vec::Vec;

use super::{AnyReference, Group, Heap};
use crate::error::Error;
#[cfg(feature = "std")]
use crate::inspect::Recording;
use crate::inspect::{self, Census, Description, LeakCheck, LeakedCycles, Map, Path, Tally};
use crate::reference::AnyHandle;
use crate::reflect::ReferenceKind;
use crate::store::Roots;

impl Heap {
    /// Counts objects and bytes by type and by group, in one pass over the handle table.
    ///
    /// Its total is that of [`stats`](Self::stats), so it includes what awaits `reclaim` or `collect`.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// heap.alloc_slice(&[1_u32, 2, 3])?;
    /// assert_eq!(heap.census().of::<[u32]>().bytes, 12);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn census(&self) -> Census {
        Census::of_store(&self.store)
    }

    /// What occupies each part of the budget, in time that follows the number of blocks and slots.
    ///
    /// ```
    /// let map = snugheap::Heap::new(1 << 20)?.map();
    /// assert_eq!(map.spans.iter().map(|span| span.bytes).sum::<usize>(), 1 << 20);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn map(&self) -> Map {
        Map::of_store(&self.store)
    }

    /// An object's type, fields, size and lifetime, in constant time. It may be leased.
    ///
    /// # Errors
    /// If the reference is stale, foreign or of another type.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let path = heap.alloc_slice(&[1_u16, 2, 3])?;
    /// let path = heap.describe(snugheap::AnyHandle::from(path))?;
    /// assert_eq!((path.type_name(), path.array_len(), path.bytes()), ("[u16]", Some(3), 6));
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn describe(&self, reference: impl AnyReference) -> Result<Description, Error> {
        Ok(Description::of(self.find(reference)?))
    }

    /// Describes every live object, leased ones too, in one pass over the handle table.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let (_, name) = (heap.alloc(1_u8)?, heap.alloc_str("Tux")?);
    /// let largest = heap.objects().max_by_key(|object| object.bytes()).unwrap();
    /// assert_eq!(largest.handle(), name.into());
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn objects(&self) -> impl Iterator<Item = Description> {
        self.store.objects().filter(|found| !found.is_condemned()).map(Description::of)
    }

    /// The references in an object, stale ones too, in the order of its fields. It costs one visit of the
    /// object, and skips what is behind a lock that is held.
    ///
    /// # Errors
    /// As for [`describe`](Self::describe).
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let sword = heap.alloc(1_u8)?;
    /// let hero = heap.alloc((100, heap.link(sword)))?;
    /// assert_eq!(heap.references(hero)?, [(snugheap::ReferenceKind::Link, sword.into())]);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn references(&self, reference: impl AnyReference) -> Result<Vec<(ReferenceKind, AnyHandle)>, Error> {
        Ok(inspect::references(self.find(reference)?))
    }

    /// Each reference to `target` and the object that holds it. It costs one visit of every object, and
    /// skips what is behind a lock that is held.
    ///
    /// The target may be stale, to find who still remembers an object that is gone.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let sword = heap.alloc(1_u8)?;
    /// let hero = heap.alloc([sword])?;
    /// let (kind, holder) = heap.referrers(sword)[0];
    /// assert_eq!((kind, holder.handle()), (snugheap::ReferenceKind::Handle, hero.into()));
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn referrers(&self, target: impl AnyReference) -> Vec<(ReferenceKind, Description)> {
        inspect::referrers(&self.store, target.any())
    }

    /// How a root reaches the object, or `None` if it is garbage. It visits every object at most twice.
    ///
    /// Name the same roots as for [`collect`](Self::collect). The path is a shortest one from the first kind
    /// of [`Root`](inspect::Root) that has any. It passes through no `Weak`, and no lock in the heap that
    /// is held.
    ///
    /// # Errors
    /// As for [`describe`](Self::describe).
    ///
    /// ```
    /// let mut heap = snugheap::Heap::builder().budget(1 << 20).managed(true).build()?;
    /// let name = heap.alloc_str("Tux")?;
    /// let globals = heap.alloc([name])?;
    /// let path = heap.path_to(name, |roots| roots.add(&globals))?.unwrap();
    /// assert_eq!((path.start.handle(), path.hops[0].1.handle()), (globals.into(), name.into()));
    /// assert!(heap.path_to(name, |_| {})?.is_none());
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn path_to(
        &self,
        reference: impl AnyReference,
        name_roots: impl FnOnce(&mut Roots<'_>),
    ) -> Result<Option<Path>, Error> {
        Ok(Path::find(&self.store, self.find(reference)?.handle().slot(), name_roots))
    }

    /// [Reclaims](Self::reclaim), then finds the counted objects that only cycles of `Strong` keep alive. It
    /// finishes any [sweep](Self::collect_step) first. Its time follows the number of all objects, though it
    /// visits only the counted ones, each at most twice.
    ///
    /// An owner in a manual or managed object, or in an opaque field, counts as a reason to live. So
    /// [`collect`](Self::collect) first, if there are managed objects.
    ///
    /// # Panics
    /// As for `reclaim`.
    ///
    /// ```
    /// use snugheap::{Heap, Object, Strong};
    ///
    /// #[derive(Object)]
    /// struct Node(Option<Strong<Node>>);
    ///
    /// let mut heap = Heap::new(1 << 20)?;
    /// let node = heap.alloc_shared(Node(None))?;
    /// heap[&node].0 = Some(node.clone());
    /// assert!(heap.leaked_cycles().is_empty());
    /// drop(node);
    /// assert_eq!(heap.leaked_cycles().census.of::<Node>().objects, 1);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn leaked_cycles(&mut self) -> LeakedCycles {
        // A sweep hides whatever the marking has not reached, leaks included.
        self.finish_sweep();
        self.reclaim();
        LeakedCycles::find(&self.store)
    }
}

#[cfg(feature = "std")]
impl Heap {
    /// Writes the heap's history to `writer` from now on, as a trace for `snugheap replay` and `fit`.
    ///
    /// The trace opens with the objects that are there already, which takes one pass over the handle table.
    /// It is buffered, and flushed when the heap is dropped or another recording takes its place. A failed
    /// write does not disturb the heap: [`Recording::finish`] reports it.
    ///
    /// # Panics
    /// If `writer` does, in whichever call on the heap made it write.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let recording = heap.record(Vec::new());
    /// heap.alloc(7_u32)?;
    /// drop(heap);
    /// assert!(recording.finish()?.starts_with(b"# snugheap trace 1\nt 0 4 u32\na "));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn record<W: std::io::Write + Send + 'static>(&mut self, writer: W) -> Recording<W> {
        let (recording, recorder) = Recording::begin(writer);
        self.store.set_observer(Some(recorder));
        recording
    }

    /// Flushes any recording and adds no more to it, so that the heap is at full speed again.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let recording = heap.record(Vec::new());
    /// heap.stop_recording();
    /// heap.alloc(7_u32)?;
    /// assert_eq!(recording.finish()?, b"# snugheap trace 1\n");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn stop_recording(&mut self) {
        self.store.set_observer(None);
        self.room.faults.update_fast_paths(&mut self.store);
    }
}

impl<N: Copy + Default> Census<N> {
    /// Each group and its figures, in the order of their numbers.
    pub fn groups(&self) -> impl ExactSizeIterator<Item = (Group, Tally<N>)> {
        self.by_group.iter().map(|(&number, &tally)| (Group(number), tally))
    }

    /// The figures of one group, which are zero if it is not listed.
    pub fn of_group(&self, group: Group) -> Tally<N> {
        self.by_group.get(&group.0).copied().unwrap_or_default()
    }
}

impl LeakCheck {
    /// [Reclaims](Heap::reclaim) and takes a [census](Heap::census). If there are managed objects, call it
    /// after [`collect`](Heap::collect). See [`LeakCheck`] for an example.
    ///
    /// # Panics
    /// As for `reclaim`.
    pub fn sample(&mut self, heap: &mut Heap) {
        heap.reclaim();
        self.add(&heap.census());
    }
}
