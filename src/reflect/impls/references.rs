//! `Object` for the references themselves, where every visit ends.

use core::marker::PhantomData;

use crate::reference::{AnyHandle, Handle, Link, ShortHandle, Strong, Weak};
use crate::reflect::parts::{IsHandle, IsLink, IsWeak, Owns, Parts};
use crate::reflect::{Object, ReferenceKind, Visitor, VisitorMut};

impl Object for AnyHandle {
    #[inline]
    fn visit(&self, visitor: &mut dyn Visitor) {
        visitor.reference(ReferenceKind::Handle, *self);
    }

    fn parts() -> impl Parts {
        IsHandle
    }
}

impl Object for ShortHandle {
    #[inline]
    fn visit(&self, visitor: &mut dyn Visitor) {
        visitor.reference(ReferenceKind::Handle, self.shown());
    }

    fn parts() -> impl Parts {
        IsHandle
    }
}

impl<T: ?Sized + 'static> Object for Handle<T> {
    #[inline]
    fn visit(&self, visitor: &mut dyn Visitor) {
        visitor.reference(ReferenceKind::Handle, (*self).into());
    }

    fn parts() -> impl Parts {
        IsHandle
    }
}

impl<T: ?Sized + 'static> Object for Link<T> {
    #[inline]
    fn visit(&self, visitor: &mut dyn Visitor) {
        visitor.reference(ReferenceKind::Link, self.handle().into());
    }

    #[inline]
    fn visit_mut(&mut self, visitor: &mut dyn VisitorMut) {
        visitor.link(self.as_any_mut());
    }

    fn parts() -> impl Parts {
        IsLink
    }
}

impl<T: ?Sized + 'static> Object for Weak<T> {
    #[inline]
    fn visit(&self, visitor: &mut dyn Visitor) {
        visitor.reference(ReferenceKind::Weak, self.handle().into());
    }

    fn parts() -> impl Parts {
        IsWeak
    }
}

impl<T: Object + ?Sized> Object for Strong<T> {
    #[inline]
    fn visit(&self, visitor: &mut dyn Visitor) {
        visitor.reference(ReferenceKind::Strong, self.handle().into());
    }

    #[inline]
    fn visit_mut(&mut self, visitor: &mut dyn VisitorMut) {
        visitor.owner(self.as_any_mut());
    }

    fn parts() -> impl Parts {
        Owns::<T>(PhantomData)
    }
}
