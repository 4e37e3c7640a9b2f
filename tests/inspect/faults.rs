//! Fault injection.

use snugheap::{Error, Faults, Handle, Heap};

use crate::heap;

fn outcomes(faults: Faults) -> Vec<bool> {
    let mut heap = heap();
    // With a free slot and a known type, the next request would take the fast path.
    let warm = heap.alloc(0_u32).unwrap();
    heap.free(warm).unwrap();
    heap.inject_faults(faults);
    (0..2000_u32).map(|number| heap.alloc(number).is_ok()).collect()
}

fn failures(faults: Faults) -> Vec<usize> {
    (1..).zip(outcomes(faults)).filter(|(_, served)| !served).map(|(request, _)| request).collect()
}

#[test]
fn only_the_nth_request_fails() {
    for n in [1, 2, 1999] {
        assert_eq!(failures(Faults::nth(n as u64)), [n]);
    }
    assert_eq!(failures(Faults::NONE).len(), 0);
}

#[test]
fn random_faults_follow_their_seed_and_probability() {
    assert_eq!(failures(Faults::random(1, 0.1)), failures(Faults::random(1, 0.1)));
    assert_ne!(failures(Faults::random(1, 0.1)), failures(Faults::random(2, 0.1)));
    assert!((150..250).contains(&failures(Faults::random(0, 0.1)).len()));
    assert_eq!([0.0, 1.0].map(|probability| failures(Faults::random(1, probability)).len()), [0, 2000]);
}

#[test]
fn every_kind_of_request_can_fail_and_then_changes_nothing() {
    type Request = fn(&mut Heap, Handle<[u8]>) -> Result<(), Error>;
    let requests: [Request; 14] = [
        |heap, _| Ok(heap.alloc(0_u8).map(drop)?),
        |heap, _| Ok(heap.alloc_shared(0_u8).map(drop)?),
        |heap, _| heap.alloc_with(|_| 0_u8).map(drop),
        |heap, _| heap.alloc_slice(&[0_u8; 5000]).map(drop),
        |heap, _| heap.alloc_str("Tux").map(drop),
        |heap, _| heap.alloc_bytes_aligned(8, 64).map(drop),
        |heap, bytes| heap.duplicate(bytes).map(drop),
        |heap, bytes| Ok(heap.replace(bytes, 0_u8).map(drop)?),
        |heap, bytes| Ok(heap.push(bytes, 0)?),
        |heap, bytes| Ok(heap.insert(bytes, 0, 0)?),
        |heap, bytes| heap.extend_from_slice(bytes, &[0]),
        |heap, bytes| Ok(heap.resize(bytes, 9, 0)?),
        |heap, bytes| heap.reserve(bytes, 1),
        |heap, bytes| heap.append(bytes, bytes),
    ];
    for (number, request) in requests.into_iter().enumerate() {
        let mut heap = heap();
        let bytes = heap.alloc_slice(&[7_u8; 8]).unwrap();
        let before = heap.stats();
        heap.inject_faults(Faults::nth(1));
        let error = request(&mut heap, bytes).unwrap_err();
        assert!(matches!(error, Error::Injected { .. }) && error.is_out_of_memory(), "{number}: {error}");
        assert_eq!((heap.stats(), &heap[bytes]), (before, &[7; 8][..]), "{number}");
        assert_eq!(request(&mut heap, bytes), Ok(()), "{number}");
    }
}

#[cfg(feature = "std")]
#[test]
fn faults_outlast_a_recording() {
    let mut heap = heap();
    heap.inject_faults(Faults::nth(3));
    let _recording = heap.record(std::io::sink());
    heap.alloc(0_u8).unwrap();
    heap.stop_recording();
    assert_eq!([0_u8; 3].map(|byte| heap.alloc(byte).is_ok()), [true, false, true]);
}
