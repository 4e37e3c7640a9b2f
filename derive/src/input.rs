//! Reads a type definition and its `#[object(..)]` attributes, and refuses what cannot be derived.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::quote;
use syn::meta::ParseNestedMeta;
use syn::parse::Parse;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{
    Attribute, Data, DeriveInput, Error, Fields, Generics, Ident, LitStr, Member, Meta, Path, Result, Token,
    Type, WherePredicate, parenthesized, parse_quote,
};

/// A struct or an enum that `Object` can be derived for.
pub struct Input<'a> {
    pub name: &'a Ident,
    pub generics: &'a Generics,
    /// A struct is one variant without a name.
    pub variants: Vec<Variant<'a>>,
    pub packed: bool,
    /// Where `acyclic` is written, if it is.
    pub acyclic: Option<Span>,
    pub bound: Option<Punctuated<WherePredicate, Token![,]>>,
    /// The trait objects that the type can be reached as.
    pub implements: Vec<Type>,
    /// The path to the `snugheap` crate.
    pub library: Path,
}

pub struct Variant<'a> {
    pub name: Option<&'a Ident>,
    pub fields: Vec<Field<'a>>,
}

pub struct Field<'a> {
    pub member: Member,
    pub ty: &'a Type,
    pub opaque: bool,
}

impl<'a> Input<'a> {
    pub fn parse(item: &'a DeriveInput) -> Result<Self> {
        if let Some(lifetime) = item.generics.lifetimes().next() {
            return Err(Error::new_spanned(
                lifetime,
                "an `Object` is `'static`, so it cannot have a lifetime parameter; own the data, or refer to \
                 it with a `Handle`",
            ));
        }
        let (mut acyclic, mut bound, mut library) = (None, None, None);
        let mut implements = Vec::new();
        for_each_option(&item.attrs, |option| {
            if option.path.is_ident("acyclic") {
                set_flag(&mut acyclic, &option)
            } else if option.path.is_ident("bound") {
                let predicates =
                    option.value()?.parse::<LitStr>()?.parse_with(Punctuated::parse_terminated)?;
                set_once(&mut bound, predicates, &option)
            } else if option.path.is_ident("implements") {
                parse_trait_objects(&option).map(|objects| implements.extend(objects))
            } else if option.path.is_ident("crate") {
                set_once(&mut library, option.value()?.parse::<LitStr>()?.parse()?, &option)
            } else if option.path.is_ident("opaque") {
                Err(option.error("`opaque` belongs on a field, not on the type"))
            } else {
                Err(option
                    .error("expected `acyclic`, `implements(..)`, `bound = \"..\"` or `crate = \"..\"`"))
            }
        })?;
        Ok(Self {
            name: &item.ident,
            generics: &item.generics,
            variants: parse_variants(&item.data)?,
            packed: item.attrs.iter().any(is_repr_packed),
            acyclic,
            bound,
            implements,
            library: library.unwrap_or_else(|| parse_quote!(::snugheap)),
        })
    }

    /// The path to the library's items for derived code.
    pub fn support(&self) -> TokenStream {
        let library = &self.library;
        quote!(#library::derive_support)
    }

    /// The types of the fields that are visited, in order and with repeats.
    pub fn visited_types(&self) -> impl Iterator<Item = &'a Type> {
        self.variants.iter().flat_map(Variant::visited_fields).map(|field| field.ty)
    }
}

impl<'a> Variant<'a> {
    fn parse(name: Option<&'a Ident>, fields: &'a Fields) -> Result<Self> {
        let fields = fields.iter().zip(fields.members()).map(|(field, member)| Field::parse(field, member));
        Ok(Self { name, fields: fields.collect::<Result<_>>()? })
    }

    /// Function pointers are left out, since no impl can cover all those whose arguments borrow.
    pub fn visited_fields(&self) -> impl Iterator<Item = &Field<'a>> {
        self.fields.iter().filter(|field| !field.opaque && !is_function_pointer(field.ty))
    }
}

impl<'a> Field<'a> {
    fn parse(field: &'a syn::Field, member: Member) -> Result<Self> {
        let mut opaque = None;
        for_each_option(&field.attrs, |option| {
            if option.path.is_ident("opaque") {
                set_flag(&mut opaque, &option)
            } else if option.path.is_ident("acyclic") {
                Err(option.error("`acyclic` belongs on the type, not on a field"))
            } else {
                Err(option.error("expected `opaque`"))
            }
        })?;
        Ok(Self { member, ty: &field.ty, opaque: opaque.is_some() })
    }
}

fn parse_variants(data: &Data) -> Result<Vec<Variant<'_>>> {
    match data {
        Data::Struct(data) => Ok(vec![Variant::parse(None, &data.fields)?]),
        Data::Enum(data) => (data.variants.iter())
            .map(|variant| {
                for_each_option(&variant.attrs, |option| {
                    Err(option.error(
                        "a variant takes no options: put `opaque` on its fields, `acyclic` on the enum",
                    ))
                })?;
                Variant::parse(Some(&variant.ident), &variant.fields)
            })
            .collect(),
        Data::Union(data) => Err(Error::new_spanned(
            data.union_token,
            "`Object` cannot be derived for a union, which does not know the field it holds; use an enum, or \
             implement `Object` by hand",
        )),
    }
}

fn parse_trait_objects(option: &ParseNestedMeta) -> Result<Punctuated<Type, Token![,]>> {
    let list;
    parenthesized!(list in option.input);
    list.parse_terminated(Type::parse, Token![,])
}

fn for_each_option(
    attributes: &[Attribute],
    mut read: impl FnMut(ParseNestedMeta) -> Result<()>,
) -> Result<()> {
    (attributes.iter().filter(|attribute| attribute.path().is_ident("object")))
        .try_for_each(|attribute| attribute.parse_nested_meta(&mut read))
}

fn set_flag(flag: &mut Option<Span>, option: &ParseNestedMeta) -> Result<()> {
    if !option.input.is_empty() && !option.input.peek(Token![,]) {
        return Err(Error::new_spanned(&option.path, "this option takes no value"));
    }
    set_once(flag, option.path.span(), option)
}

fn set_once<T>(setting: &mut Option<T>, value: T, option: &ParseNestedMeta) -> Result<()> {
    match setting.replace(value) {
        None => Ok(()),
        Some(_) => Err(Error::new_spanned(&option.path, "this option is given twice")),
    }
}

fn is_repr_packed(attribute: &Attribute) -> bool {
    let Meta::List(list) = &attribute.meta else { return false };
    let is_packed = |token| matches!(token, TokenTree::Ident(word) if word == "packed");
    list.path.is_ident("repr") && list.tokens.clone().into_iter().any(is_packed)
}

fn is_function_pointer(ty: &Type) -> bool {
    match ty {
        Type::BareFn(_) => true,
        Type::Group(group) => is_function_pointer(&group.elem),
        Type::Paren(paren) => is_function_pointer(&paren.elem),
        _ => false,
    }
}
