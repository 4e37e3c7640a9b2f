//! Where the bytes come from.

#[cfg(all(feature = "std", any(unix, windows)))]
pub mod pages;
