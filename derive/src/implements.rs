//! Writes what `#[object(implements(..))]` asks for.

use proc_macro2::TokenStream;
use quote::quote;
use syn::Generics;

use crate::input::Input;

/// The table in which a heap finds the type's traits.
pub fn casts(input: &Input) -> TokenStream {
    let (support, traits) = (input.support(), input.implements.iter());
    quote!(&[#(#support::Cast::of::<Self, #traits>()),*])
}

/// An impl of `Implements` for each trait. `generics` are those of the impl of `Object`.
pub fn impls(input: &Input, generics: &Generics) -> TokenStream {
    let (name, library, support) = (input.name, &input.library, input.support());
    let (parameters, arguments, where_clause) = generics.split_for_impl();
    let impls = input.implements.iter().map(|object| {
        quote! {
            #[automatically_derived]
            #[allow(deprecated)]
            impl #parameters #library::Implements<#object> for #name #arguments #where_clause {
                #[inline]
                fn as_dyn(&self) -> &#support::Static<#object> {
                    self
                }

                #[inline]
                fn as_dyn_mut(&mut self) -> &mut #support::Static<#object> {
                    self
                }
            }
        }
    });
    quote!(#(#impls)*)
}
