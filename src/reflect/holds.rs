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
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Holds(u8);

const KINDS: [ReferenceKind; 4] =
    [ReferenceKind::Handle, ReferenceKind::Link, ReferenceKind::Strong, ReferenceKind::Weak];

impl Holds {
    const NOTHING: Self = Self(0);
    const EVERYTHING: Self = Self((1 << KINDS.len()) - 1);

    /// Searches the types inside `T`, each once, without allocating and without running user code.
    ///
    /// The cost is constant for a leaf, and otherwise quadratic in the number of those types: keep the
    /// answer rather than asking again.
    #[inline]
    pub fn of<T: Object + ?Sized>() -> Self {
        if T::LEAF { Self::NOTHING } else { search(None, 0, expand::<T>) }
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

    const fn only(kind: ReferenceKind) -> Self {
        Self(1 << kind as u8)
    }
}

impl fmt::Debug for Holds {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_set().entries(KINDS.iter().filter(|kind| self.contains(**kind))).finish()
    }
}

/// Queues a type's parts, and returns what the type holds apart from them.
type Expand = fn(&mut Queue<'_>) -> Holds;

const TYPES_PER_FRAME: usize = 32;

/// Every type met so far, in order. It grows by a chain of stack frames, each of which is full but the last.
struct Queue<'a> {
    earlier: Option<&'a Queue<'a>>,
    /// The position in the whole queue of `types[0]`.
    start: usize,
    types: [Option<(TypeId, Expand)>; TYPES_PER_FRAME],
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

    fn add<T: Object + ?Sized>(&mut self) {
        if !T::LEAF {
            self.add_once(TypeId::of::<T>(), expand::<T>);
        }
    }

    fn add_once(&mut self, id: TypeId, expand: Expand) {
        if self.frames().flat_map(|frame| frame.types.iter().flatten()).any(|(met, _)| *met == id) {
            return;
        }
        match self.types.iter_mut().find(|slot| slot.is_none()) {
            Some(slot) => *slot = Some((id, expand)),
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

fn expand<T: Object + ?Sized>(queue: &mut Queue<'_>) -> Holds {
    expand_parts(T::parts, queue)
}

fn expand_parts<P: Parts>(_: fn() -> P, queue: &mut Queue<'_>) -> Holds {
    match P::ROLE {
        Role::Unknown | Role::Open => Holds::EVERYTHING,
        Role::Reference(kind) => Holds::only(kind),
        Role::Composite => {
            queue.add::<P::A>();
            queue.add::<P::B>();
            queue.add::<P::C>();
            queue.add::<P::D>();
            Holds::NOTHING
        }
    }
}
