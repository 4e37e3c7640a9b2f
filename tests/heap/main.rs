//! The heap, through its public interface.

mod model;
mod soak;

use std::sync::Mutex;

/// A buffer full of rubbish for a heap. It stays reachable, so that a leak checker passes it over.
fn leak_buffer(bytes: usize) -> &'static mut [u8] {
    static BUFFERS: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    let buffer = vec![0xA5; bytes].leak();
    BUFFERS.lock().unwrap().push(buffer.as_ptr().addr());
    buffer
}
