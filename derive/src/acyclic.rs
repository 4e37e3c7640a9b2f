//! Writes what `#[object(acyclic)]` needs: every type's identity, and the marked type's assertion.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{GenericParam, TypeParamBound};

use crate::bounds;
use crate::input::Input;

/// The expression for `Object::IDENTITY`.
pub fn identity(input: &Input) -> TokenStream {
    let (name, support) = (input.name.to_string(), input.support());
    let types = bounds::type_arguments(input);
    let values = input.generics.const_params().map(|parameter| &parameter.ident);
    quote! {{
        use #support::NotAnObject as _;
        let site = ::core::concat!(
            ::core::module_path!(), " ", #name, " ", ::core::file!(), ":", ::core::line!(), ":", ::core::column!()
        );
        ::core::option::Option::Some(
            #support::Identity::at(site)
                #(.with_type(#support::IdentityOf::<#types>::VALUE))*
                #(.with_value(#values as ::core::primitive::u64))*
        )
    }}
}

/// A statement for `Object::LEAF`, which the compiler evaluates for each instance that a heap stores.
pub fn assertion(input: &Input) -> Option<TokenStream> {
    let (span, support) = (input.acyclic?, input.support());
    let message = format!(
        "`{}` is marked `acyclic`, but a cycle of `Strong` references can pass through it; a `Handle` or \
         `Link` in place of one `Strong` breaks the cycle",
        input.name.unraw()
    );
    let refuse = quote_spanned!(span=> ::core::panic!(#message));
    Some(quote!(if #support::lies_on_strong_cycle::<Self>() { #refuse }))
}

/// An item that makes even `cargo check` evaluate `LEAF`, and so the assertions of this type and of the
/// generic types that it holds inline.
///
/// A generic type is checked with `()` for each parameter: a cycle then is a cycle with any arguments.
pub fn early_check(input: &Input) -> Option<TokenStream> {
    let (name, library) = (input.name, &input.library);
    if !input.generics.params.is_empty() && (input.acyclic.is_none() || !accepts_units(input)) {
        return None;
    }
    let units = input.generics.params.iter().map(|_| quote!(()));
    let leaf = quote_spanned!(name.span()=> <#name<#(#units),*> as #library::Object>::LEAF);
    Some(quote! {
        #[allow(deprecated)]
        const _: ::core::primitive::bool = #leaf;
    })
}

/// Whether `()` is sure to meet the bounds of every parameter.
fn accepts_units(input: &Input) -> bool {
    const MET_BY_UNIT: [&str; 4] = ["Object", "Send", "Sync", "Sized"];
    let is_met = |bound: &TypeParamBound| match bound {
        TypeParamBound::Trait(bound) => MET_BY_UNIT.iter().any(|name| bound.path.is_ident(name)),
        other => matches!(other, TypeParamBound::Lifetime(_)),
    };
    let accepts_unit = |parameter: &GenericParam| match parameter {
        GenericParam::Type(parameter) => parameter.bounds.iter().all(is_met),
        _ => false,
    };
    input.bound.is_none()
        && input.generics.where_clause.is_none()
        && input.generics.params.iter().all(accepts_unit)
}
