//! Every interleaving of threads on a `Locked`, under loom.

use std::alloc::{GlobalAlloc, Layout};

use loom::sync::Arc;
use snugheap::fixed::{Locked, Tracked};

#[test]
fn threads_take_turns_and_see_each_others_blocks() {
    loom::model(|| {
        let shared = Arc::new(Locked::new(Tracked::new(std::alloc::System)));
        let work = |shared: Arc<Locked<_>>| {
            let layout = Layout::new::<u64>();
            // SAFETY: the layout is not empty, and the block is freed once.
            unsafe { shared.dealloc(shared.alloc(layout), layout) };
        };
        let other = loom::thread::spawn({
            let shared = shared.clone();
            move || work(shared)
        });
        work(shared.clone());
        other.join().unwrap();
        assert_eq!(shared.with(|tracked| (tracked.allocations(), tracked.report().is_clean())), (2, true));
    });
}
