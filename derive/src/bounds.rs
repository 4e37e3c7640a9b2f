//! Infers the where clause of the impl.
//!
//! Bounding each field's type would send the compiler round in circles on recursive types. So the bounds go
//! on the parameters, and on their associated types, that a field holds a value of.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::visit::{self, Visit};
use syn::{Generics, Ident, PredicateType, Type, TypeParamBound, TypePath, WherePredicate, parse_quote};

use crate::input::Input;

/// These are objects whatever they refer to.
const UNOWNED_REFERENCES: [&str; 3] = ["Handle", "Link", "Weak"];

/// The type's own generics, with the bounds that the impl needs.
pub fn impl_generics(input: &Input) -> Generics {
    let (library, support) = (&input.library, input.support());
    let mut generics = input.generics.clone();
    if generics.params.is_empty() && input.bound.is_none() {
        return generics;
    }
    let predicates = &mut generics.make_where_clause().predicates;
    predicates.push(parse_quote!(Self: ::core::marker::Send + ::core::marker::Sync));
    for parameter in input.generics.type_params().map(|parameter| &parameter.ident) {
        predicates.push(parse_quote!(#parameter: 'static));
    }
    predicates.extend(input.bound.iter().flatten().cloned());
    let found = Found::in_fields(input);
    let held = if input.bound.is_some() { Vec::new() } else { found.held };
    for ty in held.into_iter().chain(found.phantoms) {
        predicates.push(parse_quote!(#ty: #library::Object));
    }
    if input.packed {
        for ty in input.visited_types().filter(|ty| !parameters_in(input, ty.to_token_stream()).is_empty()) {
            predicates.push(parse_quote!(#ty: #support::PackedField));
        }
    }
    generics
}

/// The types that tell one instance of the generic type from another: its parameters, and the associated
/// types that its impl is bounded on.
pub fn type_arguments(input: &Input) -> Vec<TokenStream> {
    let held = match &input.bound {
        Some(predicates) => predicates.iter().filter_map(bounded_object).collect(),
        None => Found::in_fields(input).held,
    };
    distinct(input.generics.type_params().map(|parameter| parameter.ident.to_token_stream()).chain(held))
}

/// The `X` of `X: Object`.
fn bounded_object(predicate: &WherePredicate) -> Option<TokenStream> {
    let WherePredicate::Type(predicate @ PredicateType { lifetimes: None, .. }) = predicate else {
        return None;
    };
    let is_object = |bound: &TypeParamBound| match bound {
        TypeParamBound::Trait(bound) => bound.path.segments.last().is_some_and(|last| last.ident == "Object"),
        _ => false,
    };
    predicate.bounds.iter().any(is_object).then(|| predicate.bounded_ty.to_token_stream())
}

/// Drops repeats, and keeps the order.
pub fn distinct(types: impl Iterator<Item = impl ToTokens>) -> Vec<TokenStream> {
    let mut seen = std::collections::HashSet::new();
    types.map(ToTokens::into_token_stream).filter(|ty| seen.insert(ty.to_string())).collect()
}

/// The generic types in the visited fields that need a bound.
struct Found<'a> {
    input: &'a Input<'a>,
    held: Vec<TokenStream>,
    /// A `PhantomData` is an object only if it is `Send` and `Sync`.
    phantoms: Vec<TokenStream>,
}

impl<'a> Found<'a> {
    fn in_fields(input: &'a Input<'a>) -> Self {
        let mut found = Self { input, held: Vec::new(), phantoms: Vec::new() };
        input.visited_types().for_each(|ty| found.visit_type(ty));
        Self { input, held: distinct(found.held.iter()), phantoms: distinct(found.phantoms.iter()) }
    }

    fn visit_generic_path(&mut self, ty: &TypePath) {
        let (Some(first), Some(last)) = (ty.path.segments.first(), ty.path.segments.last()) else { return };
        let (name, (_, arguments, _)) = (self.input.name, self.input.generics.split_for_impl());
        let is_self = ty.to_token_stream().to_string().replace(' ', "")
            == quote!(#name #arguments).to_string().replace(' ', "");
        if ty.qself.is_some() || is_parameter(self.input, &first.ident) {
            self.held.push(ty.to_token_stream());
        } else if last.ident == "PhantomData" {
            self.phantoms.push(ty.to_token_stream());
        } else if !is_self && !UNOWNED_REFERENCES.iter().any(|reference| last.ident == reference) {
            visit::visit_type_path(self, ty);
        }
    }
}

impl Visit<'_> for Found<'_> {
    fn visit_type(&mut self, ty: &Type) {
        let parameters = parameters_in(self.input, ty.to_token_stream());
        match ty {
            _ if parameters.is_empty() => {}
            Type::Path(path) => self.visit_generic_path(path),
            Type::Macro(_) => self.held.extend(parameters.iter().map(Ident::to_token_stream)),
            Type::Array(array) => self.visit_type(&array.elem),
            Type::BareFn(_) => {}
            _ => visit::visit_type(self, ty),
        }
    }
}

fn is_parameter(input: &Input, word: &Ident) -> bool {
    input.generics.type_params().any(|parameter| parameter.ident == *word)
}

/// The type parameters that `tokens` mention.
fn parameters_in(input: &Input, tokens: TokenStream) -> Vec<Ident> {
    let mentions = |token| match token {
        TokenTree::Ident(word) if is_parameter(input, &word) => vec![word],
        TokenTree::Group(group) => parameters_in(input, group.stream()),
        _ => Vec::new(),
    };
    tokens.into_iter().flat_map(mentions).collect()
}
