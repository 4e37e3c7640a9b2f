//! Writes a heap's history in the trace format.

use alloc::boxed::Box;
use alloc::sync::Arc;
use core::any::TypeId;
use core::fmt;
use std::io::{self, BufWriter, Write};
use std::sync::Mutex;

use super::OrderedMap;
use crate::store::Observer;
use crate::types::TypeInfo;

const HEADER: &[u8] = b"# snugheap trace 1\n";
const BUFFER_BYTES: usize = 64 << 10;

/// The trace on its way to the writer, or why it got no further.
struct Output<W: Write>(Mutex<Option<io::Result<BufWriter<W>>>>);

impl<W: Write> Output<W> {
    /// Does nothing once the recording is finished, or the writer has failed or panicked.
    fn write(&self, write: impl FnOnce(&mut BufWriter<W>) -> io::Result<()>) {
        if let Ok(mut state) = self.0.lock()
            && let Some(Ok(writer)) = &mut *state
            && let Err(error) = write(writer)
            && let Some(Ok(failed)) = state.replace(Err(error))
        {
            // Dropping it whole would try the write again.
            drop(failed.into_parts());
        }
    }
}

/// A trace that [`Heap::record`](crate::Heap::record) has begun. It can outlive the heap.
///
/// If it is dropped the heap goes on recording, but nobody learns of a failed write. See
/// [`finish`](Self::finish) for an example.
#[must_use = "only `finish` says whether the trace was written"]
pub struct Recording<W: Write>(Arc<Output<W>>);

impl<W: Write + Send + 'static> Recording<W> {
    pub(crate) fn begin(writer: W) -> (Self, Box<dyn Observer>) {
        let output = Arc::new(Output(Mutex::new(Some(Ok(BufWriter::with_capacity(BUFFER_BYTES, writer))))));
        output.write(|out| out.write_all(HEADER));
        (Self(Arc::clone(&output)), Box::new(Recorder { output, types: OrderedMap::default() }))
    }

    /// Ends the trace, flushes it and gives the writer back, before or after the heap is dropped.
    ///
    /// A heap that lives on stays off its fast paths until [`stop_recording`](crate::Heap::stop_recording).
    ///
    /// # Errors
    /// The first error that the writer gave, after which nothing more was written; or if it panicked.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let recording = heap.record(std::io::Cursor::new([0; 24]));
    /// heap.alloc_str("more than the writer has room for")?;
    /// drop(heap);
    /// assert_eq!(recording.finish().unwrap_err().kind(), std::io::ErrorKind::WriteZero);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn finish(self) -> io::Result<W> {
        self.0.write(Write::flush);
        let mut state = self.0.0.lock().map_err(|_| io::Error::other("the trace's writer panicked"))?;
        Ok(state.take().expect("only `finish` takes the output")?.into_parts().0)
    }
}

impl<W: Write> fmt::Debug for Recording<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recording").finish_non_exhaustive()
    }
}

struct Recorder<W: Write> {
    output: Arc<Output<W>>,
    /// Each declared type and alignment. Its position is its number in the trace.
    types: OrderedMap<(TypeId, usize), ()>,
}

impl<W: Write + Send + 'static> Observer for Recorder<W> {
    fn allocated(&mut self, slot: u32, bytes: usize, align: usize, info: &'static TypeInfo) {
        let (number, declared) = self.types.insert_full((info.id, align), ());
        self.output.write(|out| {
            if declared.is_none() {
                writeln!(out, "t {number} {align} {}", (info.name)())?;
            }
            write_event(out, b'a', [slot as usize, bytes, number])
        });
    }

    fn freed(&mut self, slot: u32) {
        self.output.write(|out| write_event(out, b'f', [slot as usize]));
    }

    fn compacted(&mut self) {
        self.output.write(|out| write_event(out, b'c', []));
    }
}

impl<W: Write> Drop for Recorder<W> {
    fn drop(&mut self) {
        self.output.write(Write::flush);
    }
}

fn write_event<const N: usize>(out: &mut impl Write, letter: u8, numbers: [usize; N]) -> io::Result<()> {
    out.write_all(&[letter])?;
    for number in numbers {
        out.write_all(b" ")?;
        out.write_all(itoa::Buffer::new().format(number).as_bytes())?;
    }
    out.write_all(b"\n")
}
