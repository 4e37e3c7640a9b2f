//! Tests of `Object`, its standard impls and its derive.

mod acyclic;
mod fields;
mod generics;
mod holds;
mod traits;
mod visits;

use snugheap::{AnyHandle, AnyLink, Handle, Link, Object, ReferenceKind};

/// A handle that names no object, told apart by its index.
fn handle<T: ?Sized>(index: u32) -> Handle<T> {
    slotmap::KeyData::from_ffi(1 << 32 | u64::from(index)).into()
}

fn link<T: ?Sized>(index: u32) -> Link<T> {
    handle(index).into()
}

fn index(handle: AnyHandle) -> u32 {
    (handle.to_bits() >> 32) as u32
}

/// What a shared visit finds.
fn references(object: &(impl Object + ?Sized)) -> Vec<(ReferenceKind, u32)> {
    let mut found = Vec::new();
    object.visit(&mut |kind, target| found.push((kind, index(target))));
    found
}

fn targets(object: &(impl Object + ?Sized)) -> Vec<u32> {
    references(object).into_iter().map(|(_, target)| target).collect()
}

/// What a mutable visit finds.
fn links(object: &mut (impl Object + ?Sized)) -> Vec<u32> {
    let mut found = Vec::new();
    object.visit_mut(&mut |link: &mut AnyLink| found.push(index(link.handle())));
    found
}
