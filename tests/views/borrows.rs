//! What the compiler refuses of a split. It is a target of its own, since the sanitizers need not run it.

#[rustversion::attr(not(stable(1.95)), ignore = "the saved messages are those of Rust 1.95")]
#[test]
#[cfg_attr(miri, ignore = "runs the compiler")]
fn borrows_that_would_alias_are_refused() {
    trybuild::TestCases::new().compile_fail("tests/views/refused/*.rs");
}
