//! The page layer, as far as it can be watched without a fault.

use std::ops::Range;

use snugheap::pages::{Access, PageError, Pages, page_size};

/// `count` committed pages, each with a 7 in its first byte.
fn marked(count: usize) -> Pages {
    let pages = Pages::reserve(count * page_size()).unwrap();
    pages.commit(0..pages.len()).unwrap();
    // SAFETY: every page is committed.
    (0..count).for_each(|page| unsafe { pages.as_ptr().add(page * page_size()).write(7) });
    pages
}

fn first_bytes(pages: &Pages) -> Vec<u8> {
    // SAFETY: the callers' pages are all committed and readable.
    (0..pages.len()).step_by(page_size()).map(|offset| unsafe { pages.as_ptr().add(offset).read() }).collect()
}

#[test]
fn only_decommitted_pages_lose_their_contents() {
    let (pages, page) = (marked(4), page_size());
    pages.lock(page..2 * page).unwrap();
    pages.decommit(page..2 * page).unwrap();
    pages.decommit(0..0).unwrap();
    pages.protect(2 * page..3 * page, Access::None).unwrap();
    pages.commit(0..4 * page).unwrap();
    pages.unlock(0..4 * page).unwrap();
    assert_eq!(first_bytes(&pages), [7, 0, 7, 7]);
}

#[test]
fn bad_ranges_are_refused_and_change_nothing() {
    type Call = fn(&Pages, Range<usize>) -> Result<(), PageError>;
    let (pages, page) = (marked(2), page_size());
    let protect: Call = |pages, range| pages.protect(range, Access::None);
    for call in [Pages::commit, Pages::decommit, Pages::discard, Pages::lock, Pages::unlock, protect] {
        for (start, end) in [(0, 1), (1, page), (0, 3 * page), (page, 0), (page, usize::MAX)] {
            assert_eq!(call(&pages, start..end).unwrap_err().raw_os_error(), None);
        }
    }
    assert_eq!(first_bytes(&pages), [7, 7]);
}

#[test]
fn impossible_reservations_say_why() {
    let refusal = |bytes, align| Pages::reserve_aligned(bytes, align).unwrap_err();
    assert!(refusal(1, 3).to_string().contains("power of two"));
    assert!(refusal(usize::MAX, 1).to_string().contains("isize::MAX"));
    assert!(refusal(page_size() + 1, 1 << (usize::BITS - 1)).to_string().contains("isize::MAX"));
    if usize::BITS == 64 {
        let error = refusal(usize::MAX / 4, 1);
        assert!(
            error.raw_os_error().is_some() && ["mmap", "VirtualAlloc"].contains(&error.call()),
            "{error}"
        );
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use super::*;

    fn resident(pages: &Pages) -> Vec<u8> {
        let mut states = vec![0; pages.len() / page_size()];
        // SAFETY: the range is mapped, and `states` has a byte for each page.
        let status =
            unsafe { libc::mincore(pages.as_ptr().as_ptr().cast(), pages.len(), states.as_mut_ptr()) };
        assert_eq!(status, 0);
        states.iter().map(|state| state & 1).collect()
    }

    /// Whether the kernel shows `flag` on the mapping that holds the first page.
    fn has_flag(pages: &Pages, flag: &str) -> bool {
        let holds_start = |line: &str| {
            let (start, end) = line.split(' ').next()?.split_once('-')?;
            let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
            range.contains(&pages.as_ptr().addr().get()).then_some(())
        };
        let maps = std::fs::read_to_string("/proc/self/smaps").unwrap();
        let mut lines = maps.lines().skip_while(|line| holds_start(line).is_none());
        lines.find(|line| line.starts_with("VmFlags:")).unwrap().split(' ').any(|shown| shown == flag)
    }

    #[test]
    fn memory_goes_back_at_once_even_if_locked() {
        let (pages, page) = (marked(5), page_size());
        pages.lock(2 * page..4 * page).unwrap();
        pages.discard(page..3 * page).unwrap();
        pages.decommit(3 * page..4 * page).unwrap();
        assert_eq!(resident(&pages), [1, 0, 0, 0, 1]);
    }

    #[test]
    #[cfg_attr(feature = "asan", ignore = "the sanitizer turns mlock off")]
    fn a_lock_lasts_until_unlock() {
        let pages = marked(1);
        pages.lock(0..pages.len()).unwrap();
        assert!(has_flag(&pages, "lo"));
        pages.unlock(0..pages.len()).unwrap();
        assert!(!has_flag(&pages, "lo"));
    }

    #[test]
    fn the_wish_for_huge_pages_outlasts_decommit() {
        let pages = marked(1);
        pages.prefer_huge_pages(0..pages.len()).unwrap();
        pages.decommit(0..pages.len()).unwrap();
        pages.commit(0..pages.len()).unwrap();
        let kernel_has_them = std::path::Path::new("/sys/kernel/mm/transparent_hugepage").exists();
        assert_eq!(has_flag(&pages, "hg"), kernel_has_them);
    }
}
