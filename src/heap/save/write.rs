//! Writes a save.

use alloc::string::ToString;

use serde::ser::{Error as _, SerializeSeq, SerializeStruct};
use serde::{Serialize, Serializer};

use super::codec::CodecFinder;
use super::error::Aside;
use super::{Codec, FIELDS, STRUCT_NAME, SaveError, VERSION};
use crate::heap::{Heap, Schema};
use crate::reference::AnyHandle;
use crate::store::Outline;

impl Heap {
    /// Writes the whole heap in any serde format, for [`HeapBuilder::load`](crate::HeapBuilder::load).
    ///
    /// The time follows the number and size of the objects, and the rows of 64 slots that the handle table had at
    /// its peak. If a stepped collection has begun to free objects, it first frees the rest. It takes some 10 to
    /// 40 B an object from the global allocator, and 150 B or more where each row has one object left.
    ///
    /// # Errors
    /// If the format or an object's `Serialize` fails. Before anything is written:
    /// [`NotInSchema`](crate::Error::NotInSchema), [`StillLeased`](crate::Error::StillLeased) and
    /// [`HiddenOwner`](crate::Error::HiddenOwner).
    ///
    /// ```
    /// use snugheap::{Heap, Schema};
    ///
    /// let schema = Schema::new().saved::<u32>("score").saved::<str>("name");
    /// let mut heap = Heap::new(1 << 20)?;
    /// let name = heap.alloc_str("Tux")?;
    /// let mut file = Vec::new();
    /// heap.save(&schema, &mut serde_json::Serializer::new(&mut file))?;
    ///
    /// let mut json = serde_json::Deserializer::from_slice(&file);
    /// let mut loaded = Heap::builder().budget(64 << 10).load(&schema, &mut json)?;
    /// assert_eq!(&loaded[name], "Tux");
    /// assert_eq!(loaded.alloc(7_u32)?, heap.alloc(7_u32)?);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn save<S: Serializer>(
        &mut self,
        schema: &Schema,
        serializer: S,
    ) -> Result<S::Ok, SaveError<S::Error>> {
        self.finish_sweep();
        let outline = self.store.outline(self.id, |info| schema.codec_of(info).map(Codec::name))?;
        let (aside, [format, heap, objects]) = (Aside::new(), FIELDS);
        let write = || {
            let mut save = serializer.serialize_struct(STRUCT_NAME, FIELDS.len())?;
            save.serialize_field(format, &VERSION)?;
            save.serialize_field(heap, &outline)?;
            save.serialize_field(objects, &Objects { heap: self, schema, outline: &outline, aside: &aside })?;
            save.end()
        };
        write().map_err(|error| aside.or(error))
    }
}

/// The values of all objects, as one sequence.
struct Objects<'a, E> {
    heap: &'a Heap,
    schema: &'a Schema,
    outline: &'a Outline,
    aside: &'a Aside<E>,
}

impl<E> Serialize for Objects<'_, E> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut sequence = serializer.serialize_seq(Some(self.outline.handles().count()))?;
        let mut codecs = CodecFinder::new(self.schema);
        for handle in self.outline.handles() {
            self.write_one(codecs.of(self.heap, handle), handle, &mut sequence)?;
        }
        sequence.end()
    }
}

impl<E> Objects<'_, E> {
    fn write_one<S: SerializeSeq>(
        &self,
        codec: &Codec,
        handle: AnyHandle,
        sequence: &mut S,
    ) -> Result<(), S::Error> {
        let mut outcome = Ok(());
        codec.write(self.heap, handle, &mut |value| outcome = sequence.serialize_element(value));
        outcome.map_err(|error| {
            S::Error::custom(
                self.aside.put(SaveError::Object { name: codec.name().into(), problem: error.to_string() }),
            )
        })
    }
}
