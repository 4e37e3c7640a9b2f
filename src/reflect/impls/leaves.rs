//! `Object` for standard types that hold no references.

use alloc::borrow::Cow;
use core::marker::PhantomData;
use core::num::NonZero;
use core::sync::atomic;

use crate::reflect::Object;

macro_rules! integers {
    ($($integer:ty),*) => { leaves!($($integer, NonZero<$integer>),*); };
}

/// Implements `Object` with no word on the parts, so that a snapshot expects changes behind a shared borrow.
macro_rules! atomics {
    ($($atomic:ty),*) => {$(
        impl Object for $atomic {
            const LEAF: bool = true;
        }
    )*};
}

integers!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize);
leaves!((), bool, char, f32, f64);
leaves!(str, &'static str, alloc::string::String, Cow<'static, str>);
leaves!(&'static [u8], Cow<'static, [u8]>);
leaves!(core::ffi::CStr, &'static core::ffi::CStr, alloc::ffi::CString);
leaves!(core::any::TypeId, core::alloc::Layout, core::cmp::Ordering, core::time::Duration);
leaves!(core::convert::Infallible, core::marker::PhantomPinned, core::ops::RangeFull);
leaves!(core::net::IpAddr, core::net::Ipv4Addr, core::net::Ipv6Addr);
leaves!(core::net::SocketAddr, core::net::SocketAddrV4, core::net::SocketAddrV6);
leaves!(slotmap::DefaultKey);

#[cfg(target_has_atomic = "8")]
atomics!(atomic::AtomicBool, atomic::AtomicU8, atomic::AtomicI8);
#[cfg(target_has_atomic = "16")]
atomics!(atomic::AtomicU16, atomic::AtomicI16);
#[cfg(target_has_atomic = "32")]
atomics!(atomic::AtomicU32, atomic::AtomicI32);
#[cfg(target_has_atomic = "64")]
atomics!(atomic::AtomicU64, atomic::AtomicI64);
#[cfg(target_has_atomic = "ptr")]
atomics!(atomic::AtomicUsize, atomic::AtomicIsize);
#[cfg(target_has_atomic = "ptr")]
leaves!(alloc::sync::Arc<str>, alloc::sync::Arc<[u8]>);

#[cfg(feature = "std")]
leaves!(std::path::Path, &'static std::path::Path, std::path::PathBuf, std::ffi::OsStr, std::ffi::OsString);
#[cfg(feature = "std")]
leaves!(std::time::Instant, std::time::SystemTime);

#[cfg(target_has_atomic = "ptr")]
impl<T: 'static> Object for atomic::AtomicPtr<T> {
    const LEAF: bool = true;
}

impl<T: ?Sized + 'static> Object for PhantomData<T>
where
    Self: Send + Sync,
{
    const LEAF: bool = true;

    no_parts!();
}

/// Implements `Object` for function pointers with these arguments, and with each shorter list.
macro_rules! function_pointers {
    ($($first:ident $($rest:ident)*)?) => {
        impl<R: 'static, $($first: 'static, $($rest: 'static),*)?> Object for fn($($first, $($rest),*)?) -> R {
            const LEAF: bool = true;

            no_parts!();
        }
        $(function_pointers!($($rest)*);)?
    };
}

function_pointers!(A B C D E F G H I J K L);
