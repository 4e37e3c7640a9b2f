//! The callbacks that an object shows its references to.

use crate::reference::{AnyHandle, AnyLink, AnyStrong};

/// The type of a reference that a [`Visitor`] is shown.
///
/// ```
/// use snugheap::{Holds, ReferenceKind, Weak};
///
/// assert!(Holds::of::<Weak<u32>>().contains(ReferenceKind::Weak));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ReferenceKind {
    /// A [`Handle`](crate::Handle) or an [`AnyHandle`].
    Handle,
    /// A [`Link`](crate::Link).
    Link,
    /// A [`Strong`](crate::Strong).
    Strong,
    /// A [`Weak`](crate::Weak), which the collector does not follow.
    Weak,
}

/// Receives the references of an object from [`Object::visit`](crate::Object::visit).
///
/// A closure that takes a kind and a target is a visitor that does not wait for locks.
///
/// ```
/// use snugheap::{AnyHandle, Object, ReferenceKind};
///
/// let target = AnyHandle::from_bits(7 << 32 | 1).unwrap();
/// let mut found = Vec::new();
/// (1.5, vec![None, Some(target)]).visit(&mut |kind, target| found.push((kind, target)));
/// assert_eq!(found, [(ReferenceKind::Handle, target)]);
/// ```
pub trait Visitor {
    /// Called once for each reference, whether its target is live or stale.
    fn reference(&mut self, kind: ReferenceKind, target: AnyHandle);

    /// Whether to block on a `Mutex` or `RwLock` that is held. If not, its contents are skipped.
    fn waits_for_locks(&self) -> bool {
        false
    }
}

impl<F: FnMut(ReferenceKind, AnyHandle)> Visitor for F {
    #[inline]
    fn reference(&mut self, kind: ReferenceKind, target: AnyHandle) {
        self(kind, target);
    }
}

/// Receives the links of an object from [`Object::visit_mut`](crate::Object::visit_mut), to fix them up.
///
/// A closure that takes a link is such a visitor.
///
/// ```
/// use snugheap::{AnyHandle, AnyLink, Object};
///
/// let mut handles = [AnyHandle::from_bits(7 << 32 | 1); 3];
/// let mut links = 0;
/// handles.visit_mut(&mut |_: &mut AnyLink| links += 1);
/// assert_eq!(links, 0); // a handle has no place to fix up
/// ```
pub trait VisitorMut {
    /// Called once for each link, whether its target is live or stale.
    fn link(&mut self, link: &mut AnyLink);

    /// Called once for each `Strong`, which a snapshot unbinds, and a restore or a load binds.
    #[doc(hidden)]
    fn owner(&mut self, _: &mut AnyStrong) {}

    /// Whether a collection should show its next `items`. A step says no once it has spent its limit, and
    /// the links that are left out still work. A long collection asks every few dozen items.
    fn goes_on(&mut self, items: usize) -> bool {
        let _ = items;
        true
    }
}

impl<F: FnMut(&mut AnyLink)> VisitorMut for F {
    #[inline]
    fn link(&mut self, link: &mut AnyLink) {
        self(link);
    }
}
