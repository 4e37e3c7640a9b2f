//! Reads a save into a draft, and fills a new heap from that.

use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error as _, MapAccess, SeqAccess, Visitor};

use super::codec::{CodecFinder, Unread};
use super::error::Aside;
use super::{Codec, FIELDS, STRUCT_NAME, SaveError, VERSION};
use crate::collect::Collector;
use crate::error::{BrokenRule, require};
use crate::heap::{Heap, HeapBuilder, Schema};
use crate::store::{Draft, Outline};

impl HeapBuilder {
    /// Makes the heap that [`Heap::save`] wrote, with the same handles, order and future.
    ///
    /// The save decides the [`id`](Self::id) and whether objects start [`managed`](Self::managed). The other
    /// settings are the builder's. A `Strong` inside the heap owns its object again. For each one that was
    /// outside, call [`Heap::share`]: until then, an object that had no other owner is not counted.
    ///
    /// The save need not be trusted. It is read into ordinary memory and checked before the heap is filled, in
    /// time and memory that follow its size.
    ///
    /// # Errors
    /// As for [`build`](Self::build), and as [`SaveError`] lists.
    ///
    /// See [`Heap::save`] for an example.
    pub fn load<'de, D: Deserializer<'de>>(
        self,
        schema: &Schema,
        deserializer: D,
    ) -> Result<Heap, SaveError<D::Error>> {
        let aside = Aside::new();
        let reader = SaveReader { builder: self, schema, aside: &aside };
        let Loading { mut heap, outline, draft, .. } =
            deserializer.deserialize_struct(STRUCT_NAME, &FIELDS, reader).map_err(|error| aside.or(error))?;
        heap.store.load(draft)?;
        let mut codecs = CodecFinder::new(schema);
        for handle in outline.handles() {
            codecs.of(&heap, handle).finish(&mut heap, handle)?;
        }
        heap.collector = Collector::new(&heap.store);
        heap.room.compactor.outdate_links();
        Ok(heap)
    }
}

/// A load whose outline has been read.
struct Loading<'schema> {
    /// It is still empty.
    heap: Heap,
    outline: Outline,
    draft: Draft,
    /// One for each type of the outline that has a name.
    codecs: Vec<Option<&'schema Codec>>,
}

struct SaveReader<'schema, 'aside, E> {
    builder: HeapBuilder,
    schema: &'schema Schema,
    aside: &'aside Aside<E>,
}

impl<'schema, E> SaveReader<'schema, '_, E> {
    fn begin(self, outline: Outline) -> Result<Loading<'schema>, SaveError<E>> {
        let codec_named = |name: &str| {
            self.schema.codec_named(name).ok_or_else(|| SaveError::UnknownType { name: name.into() })
        };
        let codecs: Vec<_> =
            outline.names().map(|name| name.map(codec_named).transpose()).collect::<Result<_, _>>()?;
        let heap = self.builder.id(outline.id).managed(outline.managed).build()?;
        let shells: Vec<_> = codecs.iter().map(|codec| codec.map(Codec::shell)).collect();
        Ok(Loading { draft: Draft::new(&outline, &shells, heap.store.budget())?, heap, outline, codecs })
    }

    /// Reads the three fields, however the format holds them.
    fn read<'de, F: Fields<'de>>(self, mut fields: F) -> Result<Loading<'schema>, F::Error> {
        let (aside, [format, heap, objects]) = (self.aside, FIELDS);
        let found: u32 = fields.next(format, core::marker::PhantomData)?;
        if !(1..=VERSION).contains(&found) {
            return Err(F::Error::custom(aside.put(SaveError::Version { found, newest: VERSION })));
        }
        let outline = fields.next(heap, core::marker::PhantomData)?;
        let mut loading = self.begin(outline).map_err(|error| F::Error::custom(aside.put(error)))?;
        fields.next(objects, ObjectsReader { loading: &mut loading, aside })?;
        fields.end()?;
        Ok(loading)
    }
}

impl<'de, 'schema, E> Visitor<'de> for SaveReader<'schema, '_, E> {
    type Value = Loading<'schema>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a saved heap")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, fields: A) -> Result<Self::Value, A::Error> {
        self.read(Unnamed(fields))
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Self::Value, A::Error> {
        self.read(Named(fields))
    }
}

/// The fields of a struct, which must come in their order.
trait Fields<'de> {
    type Error: serde::de::Error;

    fn next<S: DeserializeSeed<'de>>(&mut self, name: &'static str, seed: S)
    -> Result<S::Value, Self::Error>;

    fn end(&mut self) -> Result<(), Self::Error> {
        Ok(())
    }
}

struct Unnamed<A>(A);
struct Named<A>(A);

impl<'de, A: SeqAccess<'de>> Fields<'de> for Unnamed<A> {
    type Error = A::Error;

    fn next<S: DeserializeSeed<'de>>(&mut self, name: &'static str, seed: S) -> Result<S::Value, A::Error> {
        self.0.next_element_seed(seed)?.ok_or_else(|| A::Error::missing_field(name))
    }
}

/// A field's name. Some formats give it only to those who ask for an identifier.
#[derive(serde::Deserialize)]
#[serde(field_identifier)]
enum Name {
    Any(String),
}

impl<'de, A: MapAccess<'de>> Fields<'de> for Named<A> {
    type Error = A::Error;

    fn next<S: DeserializeSeed<'de>>(&mut self, name: &'static str, seed: S) -> Result<S::Value, A::Error> {
        match self.0.next_key()? {
            Some(Name::Any(found)) if found == name => self.0.next_value_seed(seed),
            Some(Name::Any(found)) => {
                Err(A::Error::custom(format_args!("expected the field `{name}`, found `{found}`")))
            }
            None => Err(A::Error::missing_field(name)),
        }
    }

    fn end(&mut self) -> Result<(), A::Error> {
        self.0.next_key()?.map_or(Ok(()), |Name::Any(found)| Err(A::Error::unknown_field(&found, &FIELDS)))
    }
}

struct ObjectsReader<'a, 'schema, E> {
    loading: &'a mut Loading<'schema>,
    aside: &'a Aside<E>,
}

impl<'de, E> DeserializeSeed<'de> for ObjectsReader<'_, '_, E> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de, E> Visitor<'de> for ObjectsReader<'_, '_, E> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a sequence of objects")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut values: A) -> Result<(), A::Error> {
        let Self { loading, aside } = self;
        while values.next_element_seed(ObjectReader { loading, aside })?.is_some() {}
        require(ONE_VALUE_EACH, loading.draft.next().is_none())
            .map_err(|rule| A::Error::custom(aside.put(rule)))
    }
}

const ONE_VALUE_EACH: &str = "there is one value for each object";

struct ObjectReader<'a, 'schema, E> {
    loading: &'a mut Loading<'schema>,
    aside: &'a Aside<E>,
}

impl<'de, E> DeserializeSeed<'de> for ObjectReader<'_, '_, E> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        let Loading { draft, codecs, .. } = self.loading;
        let stop = |error| D::Error::custom(self.aside.put(error));
        let codec = draft.next().and_then(|listed_type| codecs[listed_type]);
        let codec = codec.ok_or_else(|| stop(SaveError::from(BrokenRule(ONE_VALUE_EACH))))?;
        // SAFETY: the draft was made with the shells of these codecs.
        let read = unsafe { codec.read(&mut <dyn erased_serde::Deserializer>::erase(deserializer), draft) };
        read.map_err(|unread| match unread {
            Unread::Value(error) => {
                stop(SaveError::Object { name: codec.name().into(), problem: error.to_string() })
            }
            Unread::Room(error) => stop(SaveError::Heap(error)),
        })
    }
}
