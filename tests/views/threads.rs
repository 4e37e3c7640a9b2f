//! The sides of a split on different threads.

use std::thread;

use snugheap::Handle;

use crate::{heap, lodger, numbers, scaled};

#[test]
fn two_threads_free_while_a_third_reads() {
    for has_lodgers in [false, true] {
        let (mut heap, count) = (heap(), scaled(5000));
        // Stale handles to bytes, which name the rows that are about to be emptied.
        let stale: Vec<Handle<u8>> = (0..count).map(|_| heap.alloc(0).unwrap()).collect();
        heap.clear();
        numbers(&mut heap, count);
        let mut bytes = Vec::new();
        for number in 0..count {
            heap.alloc_slice_zeroed::<u32>(number % 100).unwrap();
            bytes.push(heap.alloc(1_u8).unwrap());
            if has_lodgers {
                lodger(&mut heap, 0_u64);
            }
        }
        let (mut numbers, rest) = heap.split_mut::<u64>();
        let (mut arrays, rest) = rest.split_mut::<[u32]>();
        thread::scope(|scope| {
            let jobs =
                [scope.spawn(|| numbers.retain(|_, _| false)), scope.spawn(|| arrays.retain(|_, _| false))];
            assert!(stale.iter().all(|&handle| rest.get(handle).is_none()));
            assert!(bytes.iter().all(|&handle| rest[handle] == 1));
            assert_eq!(rest.iter::<u8>().count(), count);
            assert_eq!(jobs.map(|job| job.join().unwrap()), [count * (1 + usize::from(has_lodgers)), count]);
        });
        assert_eq!(heap.stats().live_objects, count);
        heap.verify().unwrap();
    }
}

#[cfg(feature = "rayon")]
#[test]
fn parallel_jobs_get_each_object_once_and_in_order() {
    use rayon::prelude::*;

    let pool = rayon::ThreadPoolBuilder::new().num_threads(8).build().unwrap();
    for count in [0, 1, 2, 63, 64, 65, 129, 200, 300, scaled(10_000)] {
        for has_lodger in [false, true] {
            let (mut heap, mut rng) = (heap(), fastrand::Rng::with_seed(count as u64));
            let step = heap.alloc(3_u32).unwrap();
            numbers(&mut heap, count);
            if has_lodger {
                lodger(&mut heap, 9_u64);
            }
            let (mut view, rest) = heap.split_mut::<u64>();
            view.retain(|_, number| *number < 10 || (rng.bool() && *number / 64 % 5 != 2));
            let expected: Vec<_> = view.iter().map(|(handle, number)| (handle, number + 3)).collect();
            pool.install(|| {
                view.par_iter_mut().for_each(|(_, number)| *number += u64::from(rest[step]));
                assert_eq!(
                    view.par_iter().map(|(handle, &number)| (handle, number)).collect::<Vec<_>>(),
                    expected
                );
            });
        }
    }
}

#[cfg(feature = "rayon")]
#[test]
fn two_objects_of_one_row_are_two_jobs() {
    use rayon::prelude::*;

    let mut heap = heap();
    numbers(&mut heap, 2);
    let (view, _) = heap.split_mut::<u64>();
    assert_eq!(view.par_iter().fold(|| 0, |objects, _| objects + 1).collect::<Vec<_>>(), [1, 1]);
}
