//! What a tool can learn from an `AnyHandle`.

use std::collections::BTreeSet;

use snugheap::inspect::Lifetime;
use snugheap::{AnyHandle, Error, Handle, Link, Object, ReferenceKind, Strong, Weak};

use crate::churn::Churn;
use crate::heap;

#[test]
fn gives_the_fields_and_each_kind_of_reference() {
    #[derive(Object)]
    struct Enemy {
        path: Strong<u8>,
        target: Option<Handle<u8>>,
        leader: Link<u8>,
        seen: Weak<u8>,
    }

    let mut heap = heap();
    let (path, gone) = (heap.alloc_shared(0_u8).unwrap(), heap.alloc(0_u8).unwrap());
    let (owned, leader) = (path.handle().into(), heap.link(gone));
    let enemy =
        AnyHandle::from(heap.alloc(Enemy { path, target: Some(gone), leader, seen: gone.into() }).unwrap());
    heap.free(gone).unwrap();

    let fields = heap.describe(enemy).unwrap().fields();
    assert!(fields.iter().map(|field| field.name()).eq(["path", "target", "leader", "seen"]));
    let stale =
        [ReferenceKind::Handle, ReferenceKind::Link, ReferenceKind::Weak].map(|kind| (kind, gone.into()));
    assert_eq!(heap.references(enemy).unwrap(), [&[(ReferenceKind::Strong, owned)], &stale[..]].concat());
}

#[test]
fn follows_an_object_through_its_lifetimes() {
    let mut heap = heap();
    let long = heap.alloc_slice_zeroed::<u16>(100_000).unwrap();
    assert_eq!(heap.describe(long).unwrap().lifetime(), Lifetime::Manual);
    heap.manage(long).unwrap();
    assert_eq!(heap.describe(long).unwrap().lifetime(), Lifetime::Managed);
    let owners = [heap.share(long).unwrap(), heap.share(long).unwrap()];
    let lease = heap.lease(long).unwrap();
    let lent = heap.describe(long).unwrap();
    assert_eq!((lent.lifetime(), lent.is_leased()), (Lifetime::Counted { owners: 2 }, true));
    assert_eq!((lent.handle(), lent.array_len(), lent.bytes()), (long.into(), Some(100_000), 200_000));
    assert_eq!(heap.references(long), Ok(vec![]));
    drop((owners, lease));
    assert_eq!(heap.describe(long).unwrap().lifetime(), Lifetime::Managed);
    let dying = heap.alloc_shared(0_u8).unwrap().handle();
    let dying = heap.describe(dying).unwrap();
    assert_eq!((dying.lifetime(), dying.is_leased()), (Lifetime::Counted { owners: 0 }, false));
}

#[test]
fn says_why_a_handle_names_nothing() {
    let mut heap = heap();
    let (freed, replaced) = (heap.alloc(0_u8).unwrap(), heap.alloc(0_u8).unwrap());
    heap.replace(replaced, 0_u64).unwrap();
    heap.free(freed).unwrap();
    assert_eq!(heap.describe(freed).unwrap_err(), Error::Stale);
    assert_eq!(heap.references(AnyHandle::default()), Err(Error::Foreign));
    assert_eq!(heap.describe(replaced).unwrap_err(), Error::WrongType { expected: "u8", found: "u64" });
    assert_eq!(heap.describe(AnyHandle::from(replaced)).unwrap().type_name(), "u64");
}

#[test]
fn lists_every_object() {
    let mut churn = Churn::new(heap(), 3);
    churn.run(3000);
    let listed = churn.heap.objects().map(|object| (object.handle(), object.type_name(), object.bytes()));
    let expected = churn.objects.iter().map(|object| (object.handle, object.type_name, object.bytes));
    assert_eq!(BTreeSet::from_iter(listed), BTreeSet::from_iter(expected));
}
