//! How the objects of one type are written and read, with the type and the format both erased.

use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use core::marker::PhantomData;

use serde::de::{DeserializeOwned, Deserializer, SeqAccess, Visitor};
use serde::{Serialize, Serializer};

use crate::error::{BrokenRule, Error, require};
use crate::heap::{Heap, MapKey, Schema};
use crate::map::Map;
use crate::reference::{AnyHandle, Handle};
use crate::reflect::Object;
use crate::store::{Draft, Shell};
use crate::types::{Storable, TypeInfo};

/// Keys that read objects can come to match one another in an honest map, but many would make it slow to load.
const MOST_EQUAL_KEYS: usize = 64;

/// What [`Schema::saved`](crate::Schema::saved) takes: a type with `Serialize` and `DeserializeOwned`, a slice
/// or a [`Map`] of such types, or `str`.
///
/// See [`Heap::save`] for an example.
pub trait Saved: Storable + sealed::Saved {}

impl<T: Storable + sealed::Saved + ?Sized> Saved for T {}

type Input<'a, 'de> = &'a mut dyn erased_serde::Deserializer<'de>;
type Output<'a> = &'a mut dyn FnMut(&dyn erased_serde::Serialize);

/// Why an object could not be read.
pub enum Unread {
    Value(erased_serde::Error),
    Room(Error),
}

/// The draft of a load, whose next object is of the type that is reading.
pub struct Destination<'draft>(&'draft mut Draft);

#[allow(private_interfaces, reason = "no other crate can name the trait")]
mod sealed {
    use super::{BrokenRule, Destination, Handle, Heap, Input, Output, Unread};

    pub trait Saved {
        /// The length that every object starts with, if there is one.
        fn first_len() -> Option<usize> {
            None
        }

        fn write(&self, output: Output<'_>);

        /// # Safety
        /// The destination awaits an object of this type.
        unsafe fn read(input: Input<'_, '_>, destination: Destination<'_>) -> Result<(), Unread>;

        /// Runs once the heap has all its objects.
        fn finish(_: &mut Heap, _: Handle<Self>) -> Result<(), BrokenRule> {
            Ok(())
        }
    }
}

impl<T: Object + Serialize + DeserializeOwned> sealed::Saved for T {
    fn first_len() -> Option<usize> {
        Some(1)
    }

    fn write(&self, output: Output<'_>) {
        output(self);
    }

    unsafe fn read(input: Input<'_, '_>, Destination(draft): Destination<'_>) -> Result<(), Unread> {
        let value = T::deserialize(input).map_err(Unread::Value)?;
        // SAFETY: the caller's promise.
        unsafe { draft.add_object(1, |first| first.cast().write(value)) }.map_err(Unread::Room)
    }
}

impl<T: Object + Serialize + DeserializeOwned> sealed::Saved for [T] {
    fn write(&self, output: Output<'_>) {
        output(&self);
    }

    unsafe fn read(input: Input<'_, '_>, Destination(draft): Destination<'_>) -> Result<(), Unread> {
        let items = read_items::<T>(input, draft)?;
        // SAFETY: the caller's promise.
        unsafe { add_items(draft, items) }
    }
}

impl sealed::Saved for str {
    fn write(&self, output: Output<'_>) {
        output(&self);
    }

    unsafe fn read(input: Input<'_, '_>, Destination(draft): Destination<'_>) -> Result<(), Unread> {
        let text: String = erased_serde::deserialize(input).map_err(Unread::Value)?;
        // SAFETY: the caller's promise, and the bytes are UTF-8.
        unsafe { add_items(draft, text.into_bytes()) }
    }
}

/// A map is a sequence of pairs, so that any key will do in any format. It gets a new secret when it is loaded.
#[allow(private_interfaces, reason = "as for the trait")]
impl<K, V> sealed::Saved for Map<K, V>
where
    K: Object + MapKey + Serialize + DeserializeOwned,
    V: Object + Serialize + DeserializeOwned,
{
    fn first_len() -> Option<usize> {
        Self::items_for(0).ok()
    }

    fn write(&self, output: Output<'_>) {
        struct Pairs<'map, K, V>(&'map Map<K, V>);

        impl<K: Serialize, V: Serialize> Serialize for Pairs<'_, K, V> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_seq(self.0.iter())
            }
        }

        output(&Pairs(self));
    }

    unsafe fn read(input: Input<'_, '_>, Destination(draft): Destination<'_>) -> Result<(), Unread> {
        let entries = read_items::<(K, V)>(input, draft)?;
        let items = Self::items_for(entries.len()).map_err(Unread::Room)?;
        // SAFETY: the caller's promise.
        unsafe { draft.add_object(items, |first| Self::write_unhashed(first.cast(), items, entries)) }
            .map_err(Unread::Room)
    }

    /// Hashes the keys, which may read other objects, and lets the map fill its capacity.
    fn finish(heap: &mut Heap, handle: Handle<Self>) -> Result<(), BrokenRule> {
        let map = &heap[handle];
        let (len, secret) = (map.len(), map.secret());
        let mut by_digest: Vec<_> = map.iter().map(|(key, _)| (map.digest_of(key, &*heap), key)).collect();
        let digests: Vec<_> = by_digest.iter().map(|&(digest, _)| digest).collect();
        by_digest.sort_by_key(|&(digest, _)| digest);
        let equal =
            by_digest.windows(2).filter(|pair| pair[0].0 == pair[1].0 && pair[0].1.matches(pair[1].1, heap));
        require("a map's keys differ", equal.count() <= if K::READS_OBJECTS { MOST_EQUAL_KEYS } else { 0 })?;

        let mut run =
            heap.store.edit::<Self>(handle.any(), 0, &mut heap.room).expect("the map needs no more room");
        // SAFETY: the run is a whole map with these entries, and is laid out again in all of its room.
        unsafe {
            <Self as crate::types::Layout>::from_items(run.at(0).cast(), run.len())
                .as_mut()
                .set_digests(&digests);
            run.set_len(run.len() + run.room());
            Self::lay_out(run.at(0), run.len(), len, secret);
        }
        Ok(())
    }
}

/// Reads a sequence, and stops once it cannot fit. It does not trust the length that the input claims.
fn read_items<T: DeserializeOwned>(input: Input<'_, '_>, draft: &Draft) -> Result<Vec<T>, Unread> {
    struct Items<'a, T> {
        draft: &'a Draft,
        /// Carries the draft's refusal past the format, which can pass on only errors of its own.
        fits: &'a mut Result<(), Error>,
        item: PhantomData<T>,
    }

    impl<'de, T: DeserializeOwned> Visitor<'de> for Items<'_, T> {
        type Value = Vec<T>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a sequence")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Vec<T>, A::Error> {
            let mut items = Vec::new();
            while let Some(item) = sequence.next_element()? {
                items.push(item);
                *self.fits = self.draft.check_len(items.len(), size_of::<T>());
                self.fits.as_ref().map_err(serde::de::Error::custom)?;
            }
            Ok(items)
        }
    }

    let mut fits = Ok(());
    let items = input.deserialize_seq(Items { draft, fits: &mut fits, item: PhantomData });
    fits.map_err(Unread::Room)?;
    items.map_err(Unread::Value)
}

/// # Safety
/// The draft awaits an array of such items, and these make a valid one.
unsafe fn add_items<T>(draft: &mut Draft, mut items: Vec<T>) -> Result<(), Unread> {
    // SAFETY: the caller's promise. The vector gives up the items once they have moved.
    unsafe {
        draft.add_object(items.len(), |first| {
            first.cast::<T>().as_ptr().copy_from_nonoverlapping(items.as_ptr(), items.len());
            items.set_len(0);
        })
    }
    .map_err(Unread::Room)
}

/// Finds the codecs of a heap's objects. Those of one type come together, so it remembers the last.
pub(super) struct CodecFinder<'schema> {
    schema: &'schema Schema,
    last: Option<&'schema Codec>,
}

impl<'schema> CodecFinder<'schema> {
    pub(super) fn new(schema: &'schema Schema) -> Self {
        Self { schema, last: None }
    }

    /// The object is live, and its type is in the schema.
    pub(super) fn of(&mut self, heap: &Heap, handle: AnyHandle) -> &'schema Codec {
        let info = heap.store.alive(handle, None).expect("an outline lists live objects").info();
        if self.last.is_none_or(|codec| codec.info().id != info.id) {
            self.last = self.schema.codec_of(info);
        }
        self.last.expect("the type of each object in an outline has a codec")
    }
}

/// One type of a schema, under one name.
#[derive(Clone)]
pub(in crate::heap) struct Codec {
    name: String,
    shell: Shell,
    write: fn(&Heap, AnyHandle, Output<'_>),
    read: unsafe fn(Input<'_, '_>, Destination<'_>) -> Result<(), Unread>,
    finish: fn(&mut Heap, AnyHandle) -> Result<(), BrokenRule>,
}

impl Codec {
    pub(in crate::heap) fn new<T: Saved + ?Sized>(name: &str) -> Self {
        Self {
            name: name.into(),
            shell: Shell { info: TypeInfo::of::<T>(), first_len: T::first_len() },
            write: |heap, handle, output| heap[handle.typed::<T>()].write(output),
            read: T::read,
            finish: |heap, handle| T::finish(heap, handle.typed()),
        }
    }

    pub(in crate::heap) fn name(&self) -> &str {
        &self.name
    }

    pub(in crate::heap) fn info(&self) -> &'static TypeInfo {
        self.shell.info
    }

    pub(super) fn shell(&self) -> Shell {
        self.shell
    }

    /// Calls `output` once, with the object, which is live and of this type.
    pub(super) fn write(&self, heap: &Heap, handle: AnyHandle, output: Output<'_>) {
        (self.write)(heap, handle, output);
    }

    /// # Safety
    /// The draft awaits an object of this type.
    pub(super) unsafe fn read(&self, input: Input<'_, '_>, draft: &mut Draft) -> Result<(), Unread> {
        // SAFETY: the caller's promise.
        unsafe { (self.read)(input, Destination(draft)) }
    }

    pub(super) fn finish(&self, heap: &mut Heap, handle: AnyHandle) -> Result<(), BrokenRule> {
        (self.finish)(heap, handle)
    }
}
