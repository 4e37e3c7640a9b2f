//! Heaps in known states, and objects that report what happens to them.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use snugheap::{Compaction, Handle, Heap, Link, Object, StepLimit, Storable};

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;

/// What a heap may keep for good of a type that it has held: its record, and a spare row with its page.
pub const KEPT_FOR_A_TYPE: usize = 1500;

/// Something to do to one object of a heap.
pub type Call<R> = fn(&mut Heap, R);

/// A number of rounds or objects, cut down for Miri.
pub const fn scaled(count: usize) -> usize {
    if cfg!(miri) { count.div_ceil(100) } else { count }
}

pub fn heap(budget: usize) -> Heap {
    Heap::new(budget).unwrap()
}

/// A buffer of rubbish at an odd address. It stays reachable, so that a leak checker passes it over.
pub fn odd_buffer(bytes: usize) -> &'static mut [u8] {
    static BUFFERS: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    let buffer = vec![0xA5; bytes + 1].leak();
    BUFFERS.lock().unwrap().push(buffer.as_ptr().addr());
    let skipped = 1 - buffer.as_ptr().addr() % 2;
    &mut buffer[skipped..skipped + bytes]
}

/// One heap on the system's pages and one in a buffer.
pub fn both_arenas(budget: usize) -> [Heap; 2] {
    [heap(budget), Heap::builder().buffer(odd_buffer(budget)).build().unwrap()]
}

pub fn address<T: Storable + ?Sized>(heap: &Heap, handle: Handle<T>) -> usize {
    (&raw const heap[handle]).addr()
}

/// Allocates until the heap refuses.
pub fn fill<R, E>(heap: &mut Heap, mut allocate: impl FnMut(&mut Heap, usize) -> Result<R, E>) -> Vec<R> {
    (0..).map_while(|number| allocate(heap, number).ok()).collect()
}

/// Takes the last bytes of a heap, so that not even one more fits.
pub fn fill_to_the_brim(heap: &mut Heap) {
    let mut len = heap.stats().budget;
    while len > 0 {
        fill(heap, |heap, _| heap.alloc_slice_zeroed::<u8>(len));
        len /= 2;
    }
}

/// Frees the objects that are not `kept`, by position, and returns the others.
pub fn thin<T: Storable + ?Sized>(
    heap: &mut Heap,
    handles: Vec<Handle<T>>,
    mut kept: impl FnMut(usize) -> bool,
) -> Vec<Handle<T>> {
    let (kept, freed): (Vec<_>, Vec<_>) = handles.into_iter().enumerate().partition(|&(at, _)| kept(at));
    freed.into_iter().for_each(|(_, handle)| heap.free(handle).unwrap());
    kept.into_iter().map(|(_, handle)| handle).collect()
}

/// An object of 64 B that can tell whether it is intact.
pub type Stamped = [u64; 8];

pub fn stamped(heap: &mut Heap) -> Handle<Stamped> {
    heap.alloc_with(|own| [snugheap::AnyHandle::from(own).to_bits(); 8]).unwrap()
}

#[track_caller]
pub fn assert_stamps(heap: &Heap, handles: &[Handle<Stamped>]) {
    for &handle in handles {
        assert_eq!(heap[handle], [snugheap::AnyHandle::from(handle).to_bits(); 8]);
    }
    heap.verify().unwrap();
}

/// Allocates `count` objects, frees a random half, and returns the others.
pub fn half_freed(heap: &mut Heap, count: usize) -> Vec<Handle<Stamped>> {
    let all = (0..count).map(|_| stamped(heap)).collect();
    let mut random = fastrand::Rng::with_seed(count as u64);
    thin(heap, all, |_| random.bool())
}

/// An array of `len` bytes that can tell whether it is intact.
pub fn patterned(heap: &mut Heap, len: usize) -> Result<Handle<[u8]>, snugheap::Error> {
    let handle = heap.alloc_slice_zeroed(len)?;
    paint(heap, handle);
    Ok(handle)
}

pub fn paint(heap: &mut Heap, array: Handle<[u8]>) {
    heap[array].iter_mut().zip(pattern(array)).for_each(|(byte, value)| *byte = value);
}

fn pattern(array: Handle<[u8]>) -> impl Iterator<Item = u8> {
    let bits = snugheap::AnyHandle::from(array).to_bits();
    (bits % 251..).map(|number| (number % 251) as u8)
}

#[track_caller]
pub fn assert_patterns(heap: &Heap, arrays: &[Handle<[u8]>]) {
    for &array in arrays {
        assert!(heap[array].iter().zip(pattern(array)).all(|(&a, b)| a == b), "{array:?} has changed");
    }
    heap.verify().unwrap();
}

/// Steps to the end of a cycle, running `between` between the steps. Returns every step's report.
#[track_caller]
pub fn cycle(heap: &mut Heap, limit: StepLimit, mut between: impl FnMut(&mut Heap)) -> Vec<Compaction> {
    let mut steps = vec![heap.compact_step(limit)];
    while !steps.last().unwrap().done {
        assert!(steps.len() < 200_000, "the cycle does not end: {heap:?}");
        between(heap);
        steps.push(heap.compact_step(limit));
    }
    steps
}

/// Whether a link remembers the place that its object has now. Only `Debug` shows that.
pub fn is_fixed<T: Storable + ?Sized>(heap: &Heap, mut link: Link<T>) -> bool {
    format!("{:?}", heap.link(link.handle()).as_any_mut()) == format!("{:?}", link.as_any_mut())
}

/// Panics without printing anything.
pub fn explode() -> ! {
    resume_unwind(Box::new("on purpose"))
}

#[track_caller]
pub fn assert_explodes<R>(call: impl FnOnce() -> R) {
    let payload = catch_unwind(AssertUnwindSafe(call)).err().expect("the call should panic");
    assert_eq!(payload.downcast_ref::<&str>(), Some(&"on purpose"));
}

pub fn on_small_stack(body: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(256 * KIB).spawn(body).unwrap().join().unwrap();
}

/// Makes [`Token`]s, and counts how often each has been dropped.
#[derive(Clone, Default)]
pub struct Tally(Arc<Mutex<Vec<usize>>>, Arc<AtomicUsize>);

impl Tally {
    pub fn token(&self) -> Token {
        let mut drops = self.0.lock().unwrap();
        drops.push(0);
        Token { number: drops.len() - 1, explodes: false, tally: self.clone() }
    }

    /// A token whose `Drop` panics, unless that would abort.
    pub fn bomb(&self) -> Token {
        let mut token = self.token();
        token.explodes = true;
        token
    }

    /// Makes the `nth` clone from now panic, counting from one.
    pub fn fail_clone(&self, nth: usize) {
        self.1.store(nth, Relaxed);
    }

    /// How many tokens are yet to be dropped. None may have been dropped twice.
    #[track_caller]
    pub fn alive(&self) -> usize {
        let drops = self.0.lock().unwrap().clone();
        assert!(drops.iter().all(|&drops| drops <= 1), "dropped twice: {drops:?}");
        drops.iter().filter(|&&drops| drops == 0).count()
    }
}

#[derive(Object)]
pub struct Token {
    pub number: usize,
    explodes: bool,
    #[object(opaque)]
    tally: Tally,
}

impl Clone for Token {
    fn clone(&self) -> Self {
        if self.tally.1.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)) == Ok(1) {
            explode();
        }
        self.tally.token()
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        self.tally.0.lock().unwrap()[self.number] += 1;
        if self.explodes && !std::thread::panicking() {
            explode();
        }
    }
}
