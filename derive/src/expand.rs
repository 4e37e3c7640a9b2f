//! Writes the impl of `Object`.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{Ident, Member};

use crate::input::{Field, Input, Variant};
use crate::{acyclic, bounds, implements};

/// How many parts the library's `Composite` takes.
const PARTS_PER_COMPOSITE: usize = 4;

pub fn object(input: &Input) -> TokenStream {
    let (name, library, support) = (input.name, &input.library, input.support());
    let generics = bounds::impl_generics(input);
    let (parameters, arguments, where_clause) = generics.split_for_impl();
    let fields = (input.variants.iter())
        .flat_map(|variant| variant.fields.iter().map(move |field| describe_field(input, variant, field)));
    let types = bounds::distinct(input.visited_types());
    let parts: Vec<_> = types.iter().map(|ty| checked_part(&support, ty)).collect();
    let parts = composite(&support, &parts);
    let visitor = Ident::new("__visitor", Span::mixed_site());
    let (visit, visit_mut) =
        (visit(input, &visitor, Access::Shared), visit(input, &visitor, Access::Mutable));
    let (identity, assertion) = (acyclic::identity(input), acyclic::assertion(input));
    let early_check = acyclic::early_check(input);
    let (casts, trait_impls) = (implements::casts(input), implements::impls(input, &generics));
    quote! {
        #[automatically_derived]
        #[allow(deprecated)]
        impl #parameters #library::Object for #name #arguments #where_clause {
            const FIELDS: &'static [#library::Field] = &[#(#fields),*];
            const LEAF: ::core::primitive::bool = {
                #assertion
                true #(& <#types as #library::Object>::LEAF)*
            };
            const IDENTITY: ::core::option::Option<#support::Identity> = #identity;
            const CASTS: &'static [#support::Cast] = #casts;

            #[inline]
            fn visit(&self, #visitor: &mut dyn #library::Visitor) {
                #visit
            }

            #[inline]
            fn visit_mut(&mut self, #visitor: &mut dyn #library::VisitorMut) {
                #visit_mut
            }

            fn parts() -> impl #support::Parts {
                <#parts>::PARTS
            }
        }

        #trait_impls
        #early_check
    }
}

fn describe_field(input: &Input, variant: &Variant, field: &Field) -> TokenStream {
    let (Field { member, ty, opaque }, support) = (field, input.support());
    let name = match member {
        Member::Named(name) => name.unraw().to_string(),
        Member::Unnamed(position) => position.index.to_string(),
    };
    let option = quote!(::core::option::Option);
    let location = match variant.name.map(|name| name.unraw().to_string()) {
        Some(variant) => quote!(#option::Some(#variant), #option::None),
        None => quote!(#option::None, #option::Some(#support::offset_of!(Self, #member))),
    };
    quote!(#support::field::<#ty>(#name, #location, #opaque))
}

/// `ty` if it is an `Object`. The path spans exactly `ty`, so that an error points at the field.
fn checked_part(support: &TokenStream, ty: &TokenStream) -> TokenStream {
    let spans: Vec<_> = ty.clone().into_iter().map(|token| token.span()).collect();
    let [first, last] =
        [spans.first(), spans.last()].map(|span| span.copied().unwrap_or_else(Span::call_site));
    let (open, close) = (quote_spanned!(first=> <), quote_spanned!(last=> >::Checked));
    quote!(#open #ty as #support::Part #close)
}

/// A balanced tree of `Composite`s over `types`, which keeps the compile-time search shallow.
fn composite(support: &TokenStream, types: &[TokenStream]) -> TokenStream {
    if types.len() <= PARTS_PER_COMPOSITE {
        return quote!(#support::Composite<#(#types),*>);
    }
    let branches = types.chunks(types.len().div_ceil(PARTS_PER_COMPOSITE)).map(|branch| match branch {
        [only] => only.clone(),
        _ => composite(support, branch),
    });
    quote!(#support::Composite<#(#branches),*>)
}

#[derive(Clone, Copy)]
enum Access {
    Shared,
    Mutable,
}

/// The body of `visit` or `visit_mut`.
fn visit(input: &Input, visitor: &Ident, access: Access) -> TokenStream {
    let (library, support) = (&input.library, input.support());
    let (method, mutable) = match access {
        Access::Shared => (quote!(visit), None),
        Access::Mutable => (quote!(visit_mut), Some(quote!(mut))),
    };
    let binding = |position: usize| format_ident!("__field{position}", span = Span::mixed_site());
    if input.packed {
        let copy = binding(0);
        let visits =
            input.variants.iter().flat_map(Variant::visited_fields).map(|Field { member, ty, .. }| {
                let write_back = mutable.is_some().then(|| quote!(self.#member = #copy;));
                quote! {
                    if !<#ty as #library::Object>::LEAF {
                        let #mutable #copy = #support::copy_packed::<#ty>(self.#member);
                        <#ty as #library::Object>::#method(&#mutable #copy, #visitor);
                        #write_back
                    }
                }
            });
        return quote!(#(#visits)*);
    }
    let arms = input.variants.iter().map(|variant| {
        let path = variant.name.map_or_else(|| quote!(Self), |name| quote!(Self::#name));
        let (patterns, visits): (Vec<_>, Vec<_>) = (variant.visited_fields().enumerate())
            .map(|(position, Field { member, ty, .. })| {
                let value = binding(position);
                (
                    quote!(#member: ref #mutable #value),
                    quote!(<#ty as #library::Object>::#method(#value, #visitor);),
                )
            })
            .unzip();
        quote!(#path { #(#patterns,)* .. } => { #(#visits)* })
    });
    quote!(match *self { #(#arms)* })
}
