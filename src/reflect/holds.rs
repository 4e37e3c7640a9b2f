//! Which kinds of reference a type's values can hold, found by a search that allocates nothing.

use core::any::TypeId;
use core::{fmt, iter};

use super::parts::{Parts, Role};
use super::{Object, ReferenceKind};

/// The kinds of reference that values of a type can hold.
///
/// It is exact for derived and standard types, through any collection and any recursion. A trait object
/// counts as holding every kind, and so does a hand-written impl unless it sets [`Object::LEAF`].
///
/// ```
/// use snugheap::{Holds, Link, Object, ReferenceKind};
///
/// #[derive(Object)]
/// enum Json {
///     Number(f64),
///     List(Vec<Json>),
/// }
/// assert!(!Holds::of::<Json>().references());
///
/// let holds = Holds::of::<Vec<Link<Json>>>();
/// assert!(holds.references() && holds.links());
/// assert!(!holds.contains(ReferenceKind::Strong));
/// ```
#[derive(Clone, Copy, Eq)]
pub struct Holds(u8);

const KINDS: [ReferenceKind; 4] =
    [ReferenceKind::Handle, ReferenceKind::Link, ReferenceKind::Strong, ReferenceKind::Weak];

impl Holds {
    const NOTHING: Self = Self(0);
    const EVERY_KIND: u8 = (1 << KINDS.len()) - 1;
    /// Never set without a kind.
    const CHANGES_WHILE_SHARED: u8 = 1 << KINDS.len();
    const EVERYTHING: Self = Self(Self::EVERY_KIND | Self::CHANGES_WHILE_SHARED);

    /// Searches the types inside `T`, each once, without allocating and without running user code.
    ///
    /// The cost is constant for a leaf, and otherwise quadratic in the number of those types: keep the
    /// answer rather than asking again.
    #[inline]
    pub fn of<T: Object + ?Sized>() -> Self {
        if T::LEAF { Self::NOTHING } else { search(None, 0, expand::<T, false>) }
    }

    /// Whether a value can hold a reference of any kind.
    #[inline]
    pub const fn references(self) -> bool {
        self.0 != 0
    }

    /// Whether a value can hold a [`Link`](crate::Link).
    #[inline]
    pub const fn links(self) -> bool {
        self.contains(ReferenceKind::Link)
    }

    /// Whether a value can hold a reference of this kind.
    #[inline]
    pub const fn contains(self, kind: ReferenceKind) -> bool {
        self.0 & Self::only(kind).0 != 0
    }

    /// Whether the references in a value can change behind a shared borrow: one may be in a lock, in a trait
    /// object or in a type with a hand-written impl that does not deny it.
    #[inline]
    pub(crate) const fn changes_while_shared(self) -> bool {
        self.0 & Self::CHANGES_WHILE_SHARED != 0
    }

    const fn only(kind: ReferenceKind) -> Self {
        Self(1 << kind as u8)
    }
}

/// By the kinds alone.
impl PartialEq for Holds {
    fn eq(&self, other: &Self) -> bool {
        (self.0 ^ other.0) & Self::EVERY_KIND == 0
    }
}

impl fmt::Debug for Holds {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_set().entries(KINDS.iter().filter(|kind| self.contains(**kind))).finish()
    }
}

/// Queues a type's parts, and returns what the type holds apart from them.
type Expand = fn(&mut Queue<'_>) -> Holds;

/// A type, and whether it was met inside a lock.
type Meeting = (TypeId, bool);

const TYPES_PER_FRAME: usize = 32;

/// Every type met so far, in order. It grows by a chain of stack frames, each of which is full but the last.
struct Queue<'a> {
    earlier: Option<&'a Queue<'a>>,
    /// The position in the whole queue of `types[0]`.
    start: usize,
    types: [Option<(Meeting, Expand)>; TYPES_PER_FRAME],
    overflowed: bool,
}

impl Queue<'_> {
    fn frames(&self) -> impl Iterator<Item = &Queue<'_>> {
        iter::successors(Some(self), |frame| frame.earlier)
    }

    fn get(&self, position: usize) -> Option<Expand> {
        let frame = self.frames().find(|frame| frame.start <= position)?;
        frame.types.get(position - frame.start)?.map(|(_, expand)| expand)
    }

    fn add<T: Object + ?Sized, const IS_LOCKED: bool>(&mut self) {
        if !T::LEAF {
            self.add_once((TypeId::of::<T>(), IS_LOCKED), expand::<T, IS_LOCKED>);
        }
    }

    fn add_once(&mut self, meeting: Meeting, expand: Expand) {
        if self.frames().flat_map(|frame| frame.types.iter().flatten()).any(|(met, _)| *met == meeting) {
            return;
        }
        match self.types.iter_mut().find(|item| item.is_none()) {
            Some(item) => *item = Some((meeting, expand)),
            None => self.overflowed = true,
        }
    }
}

/// Expands `current`, and then the queue from position `next` to its end.
fn search(earlier: Option<&Queue<'_>>, mut next: usize, mut current: Expand) -> Holds {
    let start = earlier.map_or(0, |frame| frame.start + TYPES_PER_FRAME);
    let mut queue = Queue { earlier, start, types: [None; TYPES_PER_FRAME], overflowed: false };
    let mut found = Holds::NOTHING;
    loop {
        found.0 |= current(&mut queue).0;
        if queue.overflowed {
            // Some of the parts found no room: expand the same type again, in a new frame.
            return Holds(found.0 | search(Some(&queue), next, current).0);
        }
        let Some(following) = queue.get(next) else { return found };
        (current, next) = (following, next + 1);
    }
}

fn expand<T: Object + ?Sized, const IS_LOCKED: bool>(queue: &mut Queue<'_>) -> Holds {
    let holds = expand_parts::<_, IS_LOCKED>(T::parts, queue);
    if T::CHANGES_WHILE_SHARED || IS_LOCKED { holds } else { Holds(holds.0 & Holds::EVERY_KIND) }
}

fn expand_parts<P: Parts, const IS_LOCKED: bool>(_: fn() -> P, queue: &mut Queue<'_>) -> Holds {
    match P::ROLE {
        Role::Unknown | Role::TraitObject => Holds::EVERYTHING,
        Role::Plain => Holds::NOTHING,
        Role::Reference(kind) if IS_LOCKED => Holds(Holds::only(kind).0 | Holds::CHANGES_WHILE_SHARED),
        Role::Reference(kind) => Holds::only(kind),
        Role::Lock => {
            queue.add::<P::A, true>();
            Holds::NOTHING
        }
        Role::Composite => {
            queue.add::<P::A, IS_LOCKED>();
            queue.add::<P::B, IS_LOCKED>();
            queue.add::<P::C, IS_LOCKED>();
            queue.add::<P::D, IS_LOCKED>();
            Holds::NOTHING
        }
    }
}

#[cfg(all(test, feature = "std"))]
mod tests {
    use alloc::boxed::Box;
    use alloc::vec::Vec;
    use std::sync::{Mutex, OnceLock, RwLock};

    use crate::{DynObject, Handle, Holds, Map, Object, Strong, Visitor};

    #[test]
    fn only_references_in_locks_and_unknown_types_change_while_shared() {
        #[derive(Object)]
        struct Tree(Handle<u8>, Mutex<Vec<Tree>>);

        struct ByHand;

        impl Object for ByHand {
            fn visit(&self, _: &mut dyn Visitor) {}
        }

        trait Brain: DynObject {}
        crate::dyn_object!(dyn Brain);

        let changing = [
            Holds::of::<Tree>(),
            Holds::of::<(Handle<u8>, Mutex<Handle<u8>>)>(),
            Holds::of::<Map<u8, RwLock<Vec<Strong<u8>>>>>(),
            Holds::of::<OnceLock<Handle<u8>>>(),
            Holds::of::<Vec<ByHand>>(),
            Holds::of::<Box<dyn Brain>>(),
        ];
        assert_eq!(changing.map(Holds::changes_while_shared), [true; 6]);
        let still = [
            Holds::of::<(Handle<u8>, Mutex<Vec<u8>>)>(),
            Holds::of::<Strong<Tree>>(),
            Holds::of::<Strong<dyn Brain>>(),
        ];
        assert_eq!(still.map(Holds::changes_while_shared), [false; 3]);
        assert_eq!(Holds::of::<Mutex<Handle<u8>>>(), Holds::of::<Handle<u8>>());
    }
}
