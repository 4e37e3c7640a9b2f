//! The model test, with the heap and each call chosen by the fuzzer.

#![no_main]

#[allow(dead_code, reason = "only the test asks what was covered")]
#[path = "../../tests/heap/model/mod.rs"]
mod model;

/// The buffer of the model's heap. One serves every run, since leaking one each time would exhaust memory.
fn leak_buffer(bytes: usize) -> &'static mut [u8] {
    const CAPACITY: usize = 11 << 20;
    static mut BUFFER: [u8; CAPACITY] = [0; CAPACITY];
    assert!(bytes <= CAPACITY);
    // SAFETY: runs take turns, and each asks once and drops its heap, owners and leases before it ends.
    let buffer = unsafe { std::slice::from_raw_parts_mut((&raw mut BUFFER).cast(), bytes) };
    buffer.fill(0xA5);
    buffer
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Some((&seed, choices)) = input.split_first() {
        let choices = choices.as_chunks().0.iter().map(|&choice| u32::from_le_bytes(choice));
        model::run(seed.into(), choices, &mut model::Coverage::default());
    }
});
