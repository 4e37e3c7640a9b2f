//! The `Object` derive macro for snugheap.
