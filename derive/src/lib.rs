//! The `Object` derive macro for snugheap. Use it through the `snugheap` crate.

mod acyclic;
mod bounds;
mod expand;
mod implements;
mod input;

use proc_macro::TokenStream;
use syn::{DeriveInput, parse_macro_input};

/// Implements `Object` for a struct or an enum: a table of its fields, and visitors over its references.
///
/// Every field must be an `Object`, or be marked opaque. A type parameter must be an `Object` only if a
/// field holds a value of it; one that stands only in `Handle`, `Link`, `Weak`, `PhantomData`, a function
/// pointer or an opaque field need not be.
///
/// | Attribute | On | Effect |
/// |---|---|---|
/// | `#[object(opaque)]` | a field | The field holds no references. It is never visited, and may be of any `Send + Sync + 'static` type. |
/// | `#[object(acyclic)]` | the type | Compiles only if no cycle of `Strong` references can pass through the type. The proof trusts opaque fields and hand-written impls. |
/// | `#[object(implements(dyn Brain))]` | the type | References to `dyn Brain` can lead to the type. It takes any number of traits, each named by `dyn_object!`. |
/// | `#[object(bound = "T: Object")]` | the type | Replaces the inferred `Object` bounds. It may be empty. |
/// | `#[object(crate = "engine::snugheap")]` | the type | The path to the library, if it is renamed or re-exported. |
///
/// # Errors
///
/// It refuses unions, lifetime parameters, and fields of a packed struct that are neither `Copy` nor opaque.
#[proc_macro_derive(Object, attributes(object))]
pub fn derive_object(item: TokenStream) -> TokenStream {
    let item = parse_macro_input!(item as DeriveInput);
    input::Input::parse(&item)
        .map_or_else(syn::Error::into_compile_error, |input| expand::object(&input))
        .into()
}
