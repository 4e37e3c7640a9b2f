//! `snugheap::fixed` beside rlsf, talc, bumpalo and the system allocator.
//!
//! Every allocator gets the same requests, and each block's first byte is written. Those with a buffer
//! reuse it, so they meet no page faults once warm.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::time::{Duration, Instant};

use allocator_api2::alloc::Allocator;
use criterion::{Bencher, Criterion, Throughput, criterion_group, criterion_main};
use fastrand::Rng;
use snugheap::fixed::{FreeList, Linear, Pool, Stack};

type Buffer = [MaybeUninit<u8>];
type Rlsf<'a> = rlsf::Tlsf<'a, u32, u32, 24, 32>;

/// Each allocator through its own cheapest calls: no lock, no trait object.
trait Contender {
    fn alloc(&mut self, layout: Layout) -> Option<NonNull<u8>>;
    /// # Safety
    /// `block` is live, and came from `alloc` with `layout`.
    unsafe fn free(&mut self, block: NonNull<u8>, layout: Layout);

    #[inline(always)]
    fn alloc_and_touch(&mut self, layout: Layout) -> NonNull<u8> {
        let block = self.alloc(layout).expect("the buffer is large enough");
        // SAFETY: no request is empty.
        unsafe { block.write_volatile(1) };
        block
    }
}

struct Ours<A>(A);

impl<A: Allocator> Contender for Ours<A> {
    #[inline(always)]
    fn alloc(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        self.0.allocate(layout).ok().map(NonNull::cast)
    }
    #[inline(always)]
    unsafe fn free(&mut self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's contract.
        unsafe { self.0.deallocate(block, layout) }
    }
}

struct Global<A>(A);

impl<A: GlobalAlloc> Contender for Global<A> {
    #[inline(always)]
    fn alloc(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        // SAFETY: no request is empty.
        NonNull::new(unsafe { self.0.alloc(layout) })
    }
    #[inline(always)]
    unsafe fn free(&mut self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's contract.
        unsafe { self.0.dealloc(block.as_ptr(), layout) }
    }
}

impl Contender for Rlsf<'_> {
    #[inline(always)]
    fn alloc(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        self.allocate(layout)
    }
    #[inline(always)]
    unsafe fn free(&mut self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's contract.
        unsafe { self.deallocate(block, layout.align()) }
    }
}

fn rlsf(buffer: &mut Buffer) -> Rlsf<'_> {
    let mut tlsf = Rlsf::new();
    tlsf.insert_free_block(buffer);
    tlsf
}

fn talc(buffer: &mut Buffer) -> impl Contender {
    // SAFETY: the returned type keeps the buffer borrowed.
    Global(talc::TalcCell::new(unsafe { talc::source::Claim::new(buffer.as_mut_ptr().cast(), buffer.len()) }))
}

/// Measures `$run(bencher, contender)` for each general allocator.
macro_rules! compare {
    ($group:expr, $buffer:expr, |$bencher:ident, $contender:ident| $run:expr) => {
        compare!(@one $group, "FreeList", Ours(FreeList::new($buffer)), $bencher, $contender, $run);
        compare!(@one $group, "rlsf", rlsf($buffer), $bencher, $contender, $run);
        compare!(@one $group, "talc", talc($buffer), $bencher, $contender, $run);
        compare!(@one $group, "system", Global(System), $bencher, $contender, $run);
    };
    (@one $group:expr, $name:expr, $make:expr, $bencher:ident, $contender:ident, $run:expr) => {
        $group.bench_function($name, |$bencher| {
            let mut made = $make;
            let $contender = black_box(&mut made);
            $run
        });
    };
}

const BULK_BLOCKS: usize = 10_000;
const BULK: Layout = Layout::new::<[u64; 500]>();
const PHASES: [&str; 2] = ["allocate", "free"];

/// Allocates 10,000 blocks of 4,000 B, frees them in the same order, and times one of the two phases.
fn bulk_phase(bencher: &mut Bencher, contender: &mut impl Contender, phase: usize) {
    let (mut blocks, layout) = (vec![NonNull::dangling(); BULK_BLOCKS], black_box(BULK));
    let mut round = || {
        let start = Instant::now();
        blocks.fill_with(|| contender.alloc_and_touch(layout));
        let allocated = start.elapsed();
        // SAFETY: each block was just allocated.
        blocks.iter().for_each(|&block| unsafe { contender.free(block, layout) });
        [allocated, start.elapsed() - allocated][phase]
    };
    round();
    bencher.iter_custom(|rounds| (0..rounds).map(|_| round()).sum());
}

fn bulk(criterion: &mut Criterion) {
    let mut buffer = Box::new_uninit_slice(64 << 20);
    for (phase, name) in PHASES.iter().enumerate() {
        let mut group = criterion.benchmark_group(format!("bulk/{name}"));
        group.throughput(Throughput::Elements(BULK_BLOCKS as u64));
        compare!(group, &mut buffer, |bencher, contender| bulk_phase(bencher, contender, phase));
        group.bench_function("Pool", |bencher| {
            bulk_phase(bencher, &mut Ours(Pool::new(&mut buffer, BULK)), phase)
        });
        group.bench_function("Stack", |bencher| {
            bulk_phase(bencher, &mut Ours(Stack::new(&mut buffer)), phase)
        });
    }
}

/// The same with glibc keeping the pages it has. The setting cannot be undone, so this runs after `bulk`.
fn bulk_without_trimming(_criterion: &mut Criterion) {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    for (phase, name) in PHASES.iter().enumerate() {
        // SAFETY: it changes a setting, and no other thread is running.
        assert_eq!(unsafe { libc::mallopt(libc::M_TRIM_THRESHOLD, libc::c_int::MAX) }, 1);
        let mut group = _criterion.benchmark_group(format!("bulk/{name}"));
        group.throughput(Throughput::Elements(BULK_BLOCKS as u64));
        group.bench_function("system without trimming", |bencher| {
            bulk_phase(bencher, &mut Global(System), phase)
        });
    }
}

/// A size below `1 << bits`, with each power of two from 8 up equally likely.
fn random_size(rng: &mut Rng, bits: u32) -> usize {
    let low = 1 << rng.u32(3..bits);
    rng.usize(low..2 * low)
}

/// Frees a random one of `live` blocks and allocates another in its stead, for each of `steps`.
fn churn_steps(
    bencher: &mut Bencher,
    contender: &mut impl Contender,
    live: usize,
    steps: &[(usize, Layout)],
) {
    let mut blocks: Vec<_> =
        steps[..live].iter().map(|&(_, layout)| (contender.alloc_and_touch(layout), layout)).collect();
    let mut round = || {
        for &(victim, layout) in steps {
            let (block, old) = blocks[victim];
            // SAFETY: `blocks` holds live blocks, and this one is replaced at once.
            unsafe { contender.free(block, old) };
            blocks[victim] = (contender.alloc_and_touch(layout), layout);
        }
    };
    round();
    bencher.iter(round);
    // SAFETY: `blocks` holds live blocks.
    blocks.into_iter().for_each(|(block, layout)| unsafe { contender.free(block, layout) });
}

fn churn(criterion: &mut Criterion) {
    let mut buffer = Box::new_uninit_slice(256 << 20);
    let cases = [
        ("1k live, to 256 B", 1_000, 8, 3),
        ("1k live, to 16 KiB", 1_000, 14, 3),
        ("50k live, to 256 B", 50_000, 8, 3),
        ("50k live, to 16 KiB", 50_000, 14, 3),
        ("1k live, to 4 KiB, aligned to 8-128", 1_000, 12, 7),
    ];
    for (name, live, size_bits, align_bits) in cases {
        let mut rng = Rng::with_seed(1);
        let mut step = || {
            let layout =
                Layout::from_size_align(random_size(&mut rng, size_bits), 1 << rng.u32(3..=align_bits));
            (rng.usize(..live), layout.unwrap())
        };
        let steps: Vec<_> = (0..200_000).map(|_| step()).collect();
        let mut group = criterion.benchmark_group(format!("churn/{name}"));
        group.throughput(Throughput::Elements(steps.len() as u64));
        compare!(group, &mut buffer, |bencher, contender| churn_steps(bencher, contender, live, &steps));
    }
}

/// A frame of 1,000 allocations and a reset, through each crate's fallible calls.
fn frames(criterion: &mut Criterion) {
    const FRAME: usize = 1000;
    const ROOM: usize = 1 << 20;
    let mut rng = Rng::with_seed(1);
    let mut layout = || Layout::from_size_align(random_size(&mut rng, 7), 1 << rng.u32(..5)).unwrap();
    let layouts: Vec<_> = (0..FRAME).map(|_| layout()).collect();
    let words = [7u32; 64];
    let mut buffer = Box::new_uninit_slice(ROOM);
    let aligned = || bumpalo::Bump::<8>::with_min_align_and_capacity(ROOM);

    macro_rules! frame {
        ($name:expr, |$arena:ident, $index:ident| $linear:expr, $bumpalo:expr) => {{
            let mut group = criterion.benchmark_group(concat!("frame/", $name));
            group.throughput(Throughput::Elements(FRAME as u64));
            frame!(@one group, "Linear", Linear::new(&mut buffer), $arena, $index, $linear);
            frame!(@one group, "bumpalo", bumpalo::Bump::with_capacity(ROOM), $arena, $index, $bumpalo);
            frame!(@one group, "bumpalo aligned to 8", aligned(), $arena, $index, $bumpalo);
        }};
        (@one $group:ident, $name:expr, $make:expr, $arena:ident, $index:ident, $call:expr) => {
            $group.bench_function($name, |bencher| {
                let mut arena = $make;
                bencher.iter(|| {
                    let $arena = black_box(&mut arena);
                    for $index in 0..FRAME {
                        black_box($call.unwrap());
                    }
                    $arena.reset();
                })
            })
        };
    }
    frame!("values", |arena, i| arena.alloc([i; 3]), arena.try_alloc([i; 3]));
    frame!("layouts", |arena, i| arena.alloc_layout(layouts[i]), arena.try_alloc_layout(layouts[i]));
    frame!(
        "slices",
        |arena, i| arena.alloc_slice(&words[..i % 64]),
        arena.try_alloc_slice_copy(&words[..i % 64])
    );
    frame!("growing vectors", |arena, i| pushed(&*arena, i % 64), pushed(&*arena, i % 64));
}

fn pushed(allocator: impl Allocator, len: usize) -> Option<*const u32> {
    let mut items = allocator_api2::vec::Vec::new_in(allocator);
    (0..len as u32).for_each(|item| items.push(item));
    Some(items.leak().as_ptr())
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(20)
        .nresamples(10_000)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_millis(800));
    targets = bulk, bulk_without_trimming, churn, frames
}
criterion_main!(benches);
