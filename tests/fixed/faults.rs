//! Accesses that must fault, each made in a child process.

use std::process::{Command, Output};
use std::ptr::NonNull;

use allocator_api2::alloc::Allocator;
use snugheap::fixed::{Guard, Guarded};
use snugheap::pages::{Access, Pages, page_size};

use crate::subject::{Block, layout};

const IN_CHILD: &str = "SNUGHEAP_TEST_CHILD";
const REACHED: &str = "reached the fatal step";

/// Runs the calling test again in a child, where `prepare` must succeed and `fatal` must end the process.
fn in_child<T>(prepare: impl FnOnce() -> T, fatal: impl FnOnce(&T)) -> Output {
    if std::env::var_os(IN_CHILD).is_some() {
        #[cfg(unix)]
        // SAFETY: the calls only turn off this process's core dump and any sanitizer's fault handler.
        unsafe {
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            libc::signal(libc::SIGSEGV, libc::SIG_DFL);
        }
        let prepared = prepare();
        println!("{REACHED}");
        fatal(&prepared);
        std::process::exit(0);
    }
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args([std::thread::current().name().unwrap(), "--exact", "--nocapture"]).env(IN_CHILD, "1");
    let output = child.output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains(REACHED), "{output:?}");
    assert!(!output.status.success(), "the child survived");
    output
}

/// `prepare` gives what must stay alive, and an address at which a write must fault.
fn assert_write_faults<T>(prepare: impl FnOnce() -> (T, NonNull<u8>)) {
    // SAFETY: none; the write is meant to kill the child.
    let output = in_child(prepare, |(_, address)| unsafe { address.write_volatile(1) });
    #[cfg(unix)]
    let faulted = {
        use std::os::unix::process::ExitStatusExt;
        matches!(output.status.signal(), Some(libc::SIGSEGV | libc::SIGBUS))
    };
    #[cfg(windows)]
    let faulted = output.status.code() == Some(0xC000_0005_u32 as i32);
    assert!(faulted, "{output:?}");
}

/// A block that has been written from end to end.
fn written(guarded: &Guarded, size: usize, align: usize) -> NonNull<u8> {
    let block = guarded.alloc_layout(layout(size, align)).unwrap();
    // SAFETY: the block has that many bytes.
    unsafe { block.write_bytes(1, size) };
    block
}

fn shifted(block: NonNull<u8>, by: isize) -> NonNull<u8> {
    NonNull::new(block.as_ptr().wrapping_offset(by)).unwrap()
}

#[test]
fn one_byte_past_a_block_faults() {
    let guarded = Guarded::new();
    assert_write_faults(|| ((), shifted(written(&guarded, 13, 1), 13)));
}

#[test]
fn one_byte_past_a_long_aligned_block_faults() {
    let guarded = Guarded::new();
    assert_write_faults(|| ((), shifted(written(&guarded, 1 << 17, 1 << 17), 1 << 17)));
}

#[test]
fn one_byte_before_a_block_faults() {
    let guarded = Guarded::with(Guard::Before, 0);
    assert_write_faults(|| ((), shifted(written(&guarded, 13, 1), -1)));
}

#[test]
fn a_use_after_free_faults_while_other_blocks_come_and_go() {
    let guarded = Guarded::new();
    assert_write_faults(|| {
        let block = written(&guarded, 16, 8);
        // SAFETY: the block is live.
        unsafe { guarded.deallocate(block, layout(16, 8)) };
        (0..100).for_each(|seed| Block::new(&guarded, layout(16, 8), seed).unwrap().free(&guarded));
        ([(); 100].map(|()| written(&guarded, 16, 8)), block)
    });
}

#[test]
fn a_pointer_kept_across_a_resize_faults() {
    let guarded = Guarded::new();
    assert_write_faults(|| {
        let block = written(&guarded, 16, 8);
        // SAFETY: the block is live.
        (unsafe { guarded.shrink(block, layout(16, 8), layout(8, 8)) }.unwrap(), block)
    });
}

#[test]
fn a_double_free_aborts_with_a_message() {
    let guarded = Guarded::new();
    // SAFETY: the first free is right; the second is meant to kill the child.
    let free = |block: &NonNull<u8>| unsafe { guarded.deallocate(*block, layout(16, 8)) };
    let output = in_child(|| Some(written(&guarded, 16, 8)).inspect(free).unwrap(), free);
    assert!(String::from_utf8_lossy(&output.stderr).contains("double or foreign free of 0x"), "{output:?}");
}

#[test]
fn guarded_blocks_work_at_every_alignment() {
    for guard in [Guard::Behind, Guard::Before] {
        let guarded = Guarded::with(guard, 3);
        for (size, bits) in
            [0, 1, 100, 4096, 5000].into_iter().flat_map(|size| (0..18).map(move |n| (size, n)))
        {
            let mut block = Block::new(&guarded, layout(size, 1 << bits), bits).unwrap();
            assert!(block.resize(&guarded, layout(size * 2 + 1, 1 << bits)));
            assert!(!block.resize(&guarded, layout(isize::MAX as usize, 1)));
            block.free(&guarded);
        }
        assert_eq!(guarded.live_blocks(), 0);
    }
}

fn page_after(change: impl FnOnce(&Pages)) -> (Pages, NonNull<u8>) {
    let pages = Pages::reserve(page_size()).unwrap();
    change(&pages);
    let start = pages.as_ptr();
    (pages, start)
}

#[test]
fn a_reserved_page_faults() {
    assert_write_faults(|| page_after(|_| ()));
}

#[test]
fn a_decommitted_page_faults() {
    let all = || 0..page_size();
    assert_write_faults(|| page_after(|pages| pages.commit(all()).and(pages.decommit(all())).unwrap()));
}

#[test]
fn a_read_only_page_faults_on_a_write() {
    let all = || 0..page_size();
    assert_write_faults(|| {
        page_after(|pages| pages.commit(all()).and(pages.protect(all(), Access::Read)).unwrap())
    });
}
