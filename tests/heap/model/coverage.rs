//! The kinds of storage and of refusal that runs have reached, so that a test can insist on all of them.

use std::collections::BTreeSet;

macro_rules! cases {
    ($($(#[$doc:meta])* $case:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Case {
            /// A pool whose slots have so many bytes.
            Pool(usize),
            $($(#[$doc])* $case,)*
        }

        const NAMED_CASES: &[Case] = &[$(Case::$case),*];
    };
}

cases! {
    ArrayShorterThanItsSlot,
    ArrayThatFillsItsSlot,
    ArrayGrownOutOfItsSlot,
    ArrayShrunkIntoItsSlot,
    LargeBody,
    ArrayOverFourMebibytes,
    LongArrayOfEmptyItems,
    /// `replace` has put an object in a row of another type.
    Lodger,
    LodgerReplacedByLodger,
    LodgerReplacedByNative,
    LeasedGuest,
    OrderedGuest,
    RowOfMixedGroups,
    /// The object is gone, and its owners keep the slot.
    HollowSlot,
    /// The object is freed, and its lease keeps the body.
    DoomedLease,
    ArrayDroppedInSteps,
    GarbageInAManagedHeap,
    GarbageOwnedByGarbage,
    GarbageFreedInManySteps,
    CheckedDuringASweep,
    CursorThatOutlivedObjects,
    Restored,
    RestoredAnOlderSnapshot,
    RestoreRefusedForAnOwner,
    SnapshotRefusedForALease,
    Loaded,
    RefusedAsFull,
    RefusedForLeases,
    RefusedForACap,
    RefusedAsFragmented,
}

/// What one or more runs did.
#[derive(Default)]
pub struct Coverage {
    reached: BTreeSet<Case>,
    pub refusals: usize,
}

impl Coverage {
    pub fn note(&mut self, case: Case, is_reached: bool) {
        self.reached.extend(is_reached.then_some(case));
    }

    pub fn missing(&self) -> Vec<Case> {
        let pools = (0..=256).step_by(8).chain([1, 3, 4, 6, 13, 100, 255]).map(Case::Pool);
        pools.chain(NAMED_CASES.iter().copied()).filter(|case| !self.reached.contains(case)).collect()
    }
}
