//! `Object` for the standard locks. A poisoned lock still holds its references, so poison is ignored.

use core::marker::PhantomData;
use std::sync::{Mutex, OnceLock, PoisonError, RwLock, TryLockError};

use crate::reflect::parts::{Locks, Parts};
use crate::reflect::{Object, Visitor, VisitorMut};

macro_rules! lock {
    ($lock:ident, $wait:ident, $try:ident) => {
        impl<T: Object + ?Sized> Object for $lock<T> {
            const LEAF: bool = T::LEAF;

            fn visit(&self, visitor: &mut dyn Visitor) {
                if T::LEAF {
                    return;
                }
                let guard = match self.$try() {
                    Ok(guard) => guard,
                    Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
                    // A value that cannot hold a reference is not worth a deadlock.
                    Err(TryLockError::WouldBlock)
                        if visitor.waits_for_locks() && crate::reflect::Holds::of::<T>().references() =>
                    {
                        self.$wait().unwrap_or_else(PoisonError::into_inner)
                    }
                    Err(TryLockError::WouldBlock) => return,
                };
                T::visit(&guard, visitor);
            }

            fn visit_mut(&mut self, visitor: &mut dyn VisitorMut) {
                self.get_mut().unwrap_or_else(PoisonError::into_inner).visit_mut(visitor);
            }

            fn parts() -> impl Parts {
                Locks::<T>(PhantomData)
            }
        }
    };
}

lock!(Mutex, lock, try_lock);
lock!(RwLock, read, try_read);

impl<T: Object> Object for OnceLock<T> {
    const LEAF: bool = T::LEAF;

    fn visit(&self, visitor: &mut dyn Visitor) {
        if let Some(value) = self.get() {
            value.visit(visitor);
        }
    }

    fn visit_mut(&mut self, visitor: &mut dyn VisitorMut) {
        if let Some(value) = self.get_mut() {
            value.visit_mut(visitor);
        }
    }

    fn parts() -> impl Parts {
        Locks::<T>(PhantomData)
    }
}
