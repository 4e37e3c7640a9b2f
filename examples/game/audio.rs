//! A thread that writes to a leased buffer, while the heap compacts around it.

use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

use snugheap::{Error, Handle, Heap};

const SAMPLES_PER_FRAME: usize = 800;
const FRAMES_IN_BUFFER: usize = 8;

pub struct Audio {
    buffer: Handle<[i16]>,
    /// What a sound card would have been given.
    address: *const i16,
    frames: Sender<usize>,
    mixer: JoinHandle<()>,
}

impl Audio {
    pub fn start(heap: &mut Heap) -> Result<Self, Error> {
        let buffer = heap.alloc_slice_zeroed(SAMPLES_PER_FRAME * FRAMES_IN_BUFFER)?;
        let mut lease = heap.lease(buffer)?;
        assert_eq!(heap.try_get(buffer), Err(Error::Leased));
        let address = lease.as_ptr();
        let (frames, frames_to_mix) = mpsc::channel();
        // The lease ends on that thread, with no lock, when the closure returns.
        let mixer = thread::spawn(move || {
            for frame in frames_to_mix {
                lease[part(frame)].fill(tone(frame));
            }
        });
        Ok(Self { buffer, address, frames, mixer })
    }

    pub fn mix(&self, frame: usize) {
        self.frames.send(frame).expect("the mixer runs until `stop`");
    }

    /// Ends the lease, and checks that the heap finds the last frames' sound where the mixer put it.
    pub fn stop(self, heap: &Heap, frames_mixed: usize) {
        drop(self.frames);
        self.mixer.join().expect("the mixer does not panic");
        let samples = &heap[self.buffer];
        assert_eq!(samples.as_ptr(), self.address);
        for frame in frames_mixed - FRAMES_IN_BUFFER..frames_mixed {
            assert_eq!(samples[part(frame)], [tone(frame); SAMPLES_PER_FRAME]);
        }
    }
}

fn part(frame: usize) -> std::ops::Range<usize> {
    let start = frame % FRAMES_IN_BUFFER * SAMPLES_PER_FRAME;
    start..start + SAMPLES_PER_FRAME
}

fn tone(frame: usize) -> i16 {
    (frame % 1000) as i16 + 1
}
