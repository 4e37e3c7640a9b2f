//! Recounts what the region caches.

use super::{AFTER_HOLE, Bin, Block, FOOTER_BELOW, PREVIOUS_HOLE, Region, SIZE, TAG};
use crate::error::{Error, check, recount};

impl Region {
    /// Checks TILED and MERGED.
    pub(crate) fn verify(&self) -> Result<(), Error> {
        let (mut hole_bytes, mut hole_below) = (0, None);
        for block in self.blocks() {
            // SAFETY: each block is checked to end at or below `top` before the walk leaves it.
            unsafe {
                check(
                    "a block ends inside the region",
                    (1..=self.top.0.get() - block.0.get()).contains(&self.granules_of(block)),
                )?;
                let footer =
                    (self.word(block, SIZE).read() & AFTER_HOLE != 0).then(|| self.word(block, FOOTER_BELOW));
                let knows_hole = match (footer, hole_below) {
                    (Some(footer), Some(hole)) => footer.read() == self.granules_of(hole),
                    (footer, hole) => footer.is_none() && hole.is_none(),
                };
                check("a block knows the hole before it", knows_hole)?;
                let is_hole = self.tag(block).is_none();
                check("holes are merged", !(is_hole && hole_below.is_some()))?;
                hole_below = is_hole.then_some(block);
                hole_bytes += if is_hole { self.size(block) } else { 0 };
            }
        }
        check("no hole touches the top", hole_below.is_none() && self.top <= self.limit)?;
        recount("bytes in holes", self.hole_bytes, hole_bytes)?;
        recount("bytes on the hole lists", self.hole_bytes, self.verify_lists()?)
    }

    fn verify_lists(&self) -> Result<usize, Error> {
        let mut listed = 0;
        check("the bin bitmaps agree", self.bins.lowest_from(Bin::LOWEST) == self.bins.descending().last())?;
        for bin in self.bins.descending() {
            let mut previous: Option<Block> = None;
            // Each link is checked before it is followed.
            let mut next = self.bins.head(bin);
            while let Some(hole) = next {
                check("a listed hole lies in the region", (self.first..self.top).contains(&hole))?;
                // SAFETY: the hole lies below `top`, so its words are OWNED.
                unsafe {
                    check(
                        "a hole is in its bin",
                        self.tag(hole).is_none() && Bin::of(self.granules_of(hole)) == bin,
                    )?;
                    check("hole lists link both ways", self.linked(hole, PREVIOUS_HOLE) == previous)?;
                    check("a listed hole ends below the top", self.after(hole) < self.top)?;
                    listed += self.size(hole);
                    next = self.linked(hole, TAG);
                }
                previous = Some(hole);
            }
        }
        Ok(listed)
    }
}
