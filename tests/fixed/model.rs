//! Random calls on every allocator and fit, against a shadow map of the live blocks.

use std::alloc::Layout;
use std::collections::BTreeMap;
use std::ops::Range;

use fastrand::Rng;

use crate::subject::{Block, Kind, Subject, layout};

/// The end of each live block, by its start.
struct Shadow {
    buffer: Range<usize>,
    ends: BTreeMap<usize, usize>,
}

impl Shadow {
    fn add(&mut self, block: &Block) {
        let Range { start, end } = block.addresses();
        if start != end {
            assert!(self.buffer.start <= start && end <= self.buffer.end, "{block:?} is out of bounds");
            let below = self.ends.range(..end).next_back();
            assert!(below.is_none_or(|(_, &below_end)| below_end <= start), "{block:?} overlaps {below:?}");
            self.ends.insert(start, end);
        }
    }

    fn remove(&mut self, block: &Block) {
        if block.layout.size() != 0 {
            self.ends.remove(&block.addresses().start).unwrap();
        }
    }
}

fn random_layout(rng: &mut Rng) -> Layout {
    let size_bits = rng.u32(..12);
    let align_bits = if rng.u8(..5) == 0 { rng.u32(..13) } else { rng.u32(..5) };
    layout(rng.usize(..=1 << size_bits), 1 << align_bits)
}

/// Returns how many requests were served, and how many refused.
fn churn(subject: &mut dyn Subject, buffer: Range<usize>, rng: &mut Rng) -> [usize; 2] {
    let fresh = subject.usage();
    let mut shadow = Shadow { buffer, ends: BTreeMap::new() };
    let mut blocks = Vec::<Block>::new();
    let (mut outcomes, mut peak) = ([0; 2], 0);
    for step in 0..if cfg!(miri) { 200 } else { 1500 } {
        let before = subject.usage();
        let filling = step / 250 % 2 == 0;
        // Often the newest, so that the stack and the bump pointer come down too.
        let chosen =
            blocks.len().checked_sub(1).map(|last| if rng.bool() { last } else { rng.usize(..=last) });
        let served = match (rng.u8(..10), chosen) {
            (0..2, Some(index)) => {
                shadow.remove(&blocks[index]);
                let resized = blocks[index].resize(subject, random_layout(rng));
                shadow.add(&blocks[index]);
                Some(resized)
            }
            (roll, Some(index)) if roll < if filling { 4 } else { 8 } => {
                shadow.remove(&blocks[index]);
                blocks.remove(index).free(subject);
                None
            }
            _ => {
                let block = Block::new(subject, random_layout(rng), rng.u8(..));
                Some(block.inspect(|block| shadow.add(block)).map(|block| blocks.push(block)).is_some())
            }
        };
        let usage = subject.usage();
        if let Some(served) = served {
            outcomes[usize::from(!served)] += 1;
            assert!(served || usage == before, "a refusal changed the figures");
        }
        subject.verify();
        peak = peak.max(usage.used_bytes);
        assert!(usage.used_bytes >= blocks.iter().map(|block| block.layout.size()).sum());
        assert_eq!(usage.used_bytes + usage.free_bytes, fresh.free_bytes);
        assert!((peak..=fresh.free_bytes).contains(&usage.peak_bytes));
        if rng.u8(..100) == 0 {
            assert!(subject.allocate(layout(usage.largest_block + 1, 1)).is_err(), "{usage:?} understates");
            let largest =
                Block::new(subject, layout(usage.largest_block, 1), 0).expect("the largest block fits");
            shadow.add(&largest);
            shadow.remove(&largest);
            largest.free(subject);
        }
    }
    rng.shuffle(&mut blocks);
    blocks.into_iter().for_each(|block| block.free(subject));
    subject.finish();
    let usage = subject.usage();
    assert_eq!((usage.used_bytes, usage.largest_block), (0, fresh.largest_block), "not all came back");
    outcomes
}

#[test]
fn random_calls_match_the_shadow_map() {
    let mut totals = [[0; 2]; 6];
    for seed in 0..if cfg!(miri) { 1 } else { 60 } {
        let mut rng = Rng::with_seed(seed);
        let slot = layout(rng.usize(1..300), 1 << rng.u32(..8));
        for (kind, total) in Kind::all(slot).into_iter().zip(&mut totals) {
            println!("seed {seed}, {kind:?}");
            let len = if seed % 3 == 2 { rng.usize(..100_000) } else { rng.usize(2000..12_000) };
            kind.run(len, rng.usize(..64), |subject, buffer| {
                let [served, refused] = churn(subject, buffer, &mut rng);
                *total = [total[0] + served, total[1] + refused];
            });
        }
    }
    assert!(totals.iter().all(|&[served, refused]| served > 0 && refused > 0), "too tame: {totals:?}");
}
