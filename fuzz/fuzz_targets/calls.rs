//! The model test, with the heap and each call chosen by the fuzzer.

#![no_main]

#[allow(dead_code, reason = "only the test asks what was covered")]
#[path = "../../tests/heap/model/mod.rs"]
mod model;

/// The buffer of the model's heap. One serves every run, since leaking one each time would exhaust memory.
fn leak_buffer(bytes: usize) -> &'static mut [u8] {
    const CAPACITY: usize = 3 << 20;
    static mut BUFFER: [u8; CAPACITY] = [0; CAPACITY];
    assert!(bytes <= CAPACITY);
    // SAFETY: runs take turns, and each asks once and drops its heap, owners and leases before it ends.
    let buffer = unsafe { std::slice::from_raw_parts_mut((&raw mut BUFFER).cast(), bytes) };
    buffer.fill(0xA5);
    buffer
}

/// A budget, and the most calls to make in it. A call's cost follows the budget, so a larger heap gets fewer.
fn size(choice: u8) -> (usize, usize) {
    match choice {
        ..200 => (16 << 10, 256),
        200..240 => (40_003, 256),
        240..254 => (128 << 10, 128),
        254.. => (2 << 20, 16),
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let [seed, size_choice, choices @ ..] = input {
        let (budget, most_calls) = size(*size_choice);
        let setup = model::Setup { seed: (*seed).into(), budget, calls_per_check: 128 };
        let choices = choices.as_chunks().0.iter().map(|&choice| u32::from_le_bytes(choice));
        model::run(setup, choices.take(most_calls), &mut model::Coverage::default());
    }
});
