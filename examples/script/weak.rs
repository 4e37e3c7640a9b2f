//! The two maps that keep nothing alive by themselves: the interned texts, and the notes on objects.

use snugheap::{ByContent, Error, Handle, Heap, Map, Object, Roots, Weak};

use crate::value::Value;

#[derive(Clone, Copy, Object)]
pub struct WeakMaps {
    texts: Handle<Map<ByContent<Weak<str>>, ()>>,
    /// A note lives for as long as its subject does, even if it names that subject.
    notes: Handle<Map<Untraced, Untraced>>,
}

/// A value that the collector does not follow.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Object)]
struct Untraced(#[object(opaque)] Value);

impl WeakMaps {
    pub fn new(heap: &mut Heap) -> Result<Self, Error> {
        Ok(Self { texts: heap.alloc_map()?, notes: heap.alloc_map()? })
    }

    /// The one text with the content of `new`, which must not change from now on.
    pub fn intern(self, heap: &mut Heap, new: Handle<str>) -> Result<Handle<str>, Error> {
        if let Some((old, ())) = heap[self.texts].find(&heap[new], heap) {
            return Ok(old.0.handle());
        }
        heap.map_insert(self.texts, ByContent(new.into()), ())?;
        Ok(new)
    }

    pub fn text(self, heap: &mut Heap, content: &str) -> Result<Handle<str>, Error> {
        let new = heap.alloc_str(content)?;
        self.intern(heap, new)
    }

    pub fn note(self, heap: &Heap, subject: Value) -> Value {
        heap[self.notes].get(&Untraced(subject)).map_or(Value::Nil, |note| note.0)
    }

    pub fn set_note(self, heap: &mut Heap, subject: Value, note: Value) -> Result<(), Error> {
        heap.map_insert(self.notes, Untraced(subject), Untraced(note))?;
        Ok(())
    }

    /// Adds the note of each subject that is reached, until the notes lead to no more subjects.
    pub fn add_notes(self, roots: &mut Roots<'_>) {
        let (notes, mut added_before) = (roots.get(self.notes).expect("the machine holds the map"), 0);
        loop {
            let mut added = 0;
            for (subject, note) in notes.iter() {
                if subject.0.object().is_none_or(|object| roots.reached(object)) {
                    roots.add(&note.0);
                    added += 1;
                }
            }
            if added == added_before {
                return;
            }
            added_before = added;
        }
    }

    /// Removes the entries whose keys a cycle has freed. It works on a full heap.
    pub fn prune(self, heap: &mut Heap) -> Result<(), Error> {
        heap.map_retain(self.texts, |heap, text, ()| heap.contains(text.0))?;
        heap.map_retain(self.notes, |heap, subject, _| {
            subject.0.object().is_none_or(|it| heap.contains(it))
        })?;
        heap.map_shrink_to_fit(self.texts)?;
        heap.map_shrink_to_fit(self.notes)
    }
}
