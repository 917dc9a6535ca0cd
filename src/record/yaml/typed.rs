//! A tree to a value of any type. A bare scalar is text wherever the type asks for text, as hex bytes do.

use std::fmt::{self, Display};

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{self, DeserializeSeed, Expected, MapAccess, SeqAccess, Unexpected, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};

use super::tree::{Children, NodeKind, Tree};

/// A node that its type does not take.
#[derive(Debug)]
pub struct Mismatch(Box<Blame>);

#[derive(Debug)]
struct Blame {
    complaint: String,
    /// The keys and positions that lead to the node, as `.paths[2].from`.
    path: String,
    line: Option<u32>,
}

impl Mismatch {
    pub fn line(&self) -> Option<u32> {
        self.0.line
    }

    /// Adds a step to the front of the path, on the way out of `tree`.
    fn leaving(mut self, tree: Tree, step: fmt::Arguments) -> Self {
        self.0.line.get_or_insert(tree.root().line);
        self.0.path.insert_str(0, &step.to_string());
        self
    }
}

impl Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.path.trim_start_matches('.') {
            "" => f.write_str(&self.0.complaint),
            path => write!(f, "{path}: {}", self.0.complaint),
        }
    }
}

impl std::error::Error for Mismatch {}

impl de::Error for Mismatch {
    fn custom<T: Display>(complaint: T) -> Self {
        Self(Box::new(Blame { complaint: complaint.to_string(), path: String::new(), line: None }))
    }
}

fn is_null(plain: &str) -> bool {
    matches!(plain, "" | "~" | "null" | "Null" | "NULL")
}

/// Digits with a leading zero, or too many for any number, are hex bytes.
fn number(plain: &str) -> Option<Unexpected<'static>> {
    match plain.trim_start_matches(['+', '-']).as_bytes() {
        [b'0', b'0'..=b'9', ..] => None,
        [b'0', b'x', ..] => u64::from_str_radix(plain.strip_prefix("0x")?, 16).ok().map(Unexpected::Unsigned),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
            let whole = plain.parse().map(Unexpected::Unsigned).or_else(|_| plain.parse().map(Unexpected::Signed));
            whole.ok().or_else(|| plain.parse().ok().filter(|real: &f64| real.is_finite()).map(Unexpected::Float))
        }
        b".inf" | b".Inf" | b".INF" | b".nan" | b".NaN" | b".NAN" => {
            plain.replace('.', "").parse().ok().map(Unexpected::Float)
        }
        _ => None,
    }
}

impl<'t> Tree<'t, '_> {
    fn is_null(self) -> bool {
        self.root().kind == NodeKind::Plain && is_null(&self.root().text)
    }

    /// What the node is where no type says.
    fn meaning(self) -> Unexpected<'t> {
        let text = &*self.root().text;
        match self.root().kind {
            NodeKind::List => Unexpected::Seq,
            NodeKind::Map => Unexpected::Map,
            NodeKind::Quoted => Unexpected::Str(text),
            NodeKind::Plain if is_null(text) => Unexpected::Unit,
            NodeKind::Plain if text.eq_ignore_ascii_case("true") => Unexpected::Bool(true),
            NodeKind::Plain if text.eq_ignore_ascii_case("false") => Unexpected::Bool(false),
            NodeKind::Plain => number(text).unwrap_or(Unexpected::Str(text)),
        }
    }

    fn mismatch(self, expected: &dyn Expected) -> Mismatch {
        de::Error::invalid_type(if self.is_null() { Unexpected::Other("null") } else { self.meaning() }, expected)
    }

    fn text(self, expected: &dyn Expected) -> Result<&'t str, Mismatch> {
        let is_text = matches!(self.root().kind, NodeKind::Plain | NodeKind::Quoted) && !self.is_null();
        if is_text { Ok(&self.root().text) } else { Err(self.mismatch(expected)) }
    }

    /// A key with nothing after it has an empty list or map.
    fn members(self, kind: NodeKind, expected: &dyn Expected) -> Result<Children<'t, 't>, Mismatch> {
        if self.root().kind == kind || self.is_null() { Ok(self.children()) } else { Err(self.mismatch(expected)) }
    }
}

impl<'t> Deserializer<'t> for Tree<'t, 't> {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'t>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match self.meaning() {
            Unexpected::Seq => self.deserialize_seq(visitor),
            Unexpected::Map => self.deserialize_map(visitor),
            Unexpected::Unit => visitor.visit_unit(),
            Unexpected::Bool(truth) => visitor.visit_bool(truth),
            Unexpected::Unsigned(number) => visitor.visit_u64(number),
            Unexpected::Signed(number) => visitor.visit_i64(number),
            Unexpected::Float(number) => visitor.visit_f64(number),
            _ => self.deserialize_str(visitor),
        }
    }

    fn deserialize_str<V: Visitor<'t>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        let text = self.text(&visitor)?;
        visitor.visit_borrowed_str(text)
    }

    fn deserialize_string<V: Visitor<'t>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        self.deserialize_str(visitor)
    }

    fn deserialize_identifier<V: Visitor<'t>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        self.deserialize_str(visitor)
    }

    fn deserialize_enum<V: Visitor<'t>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Mismatch> {
        let text = self.text(&visitor)?;
        visitor.visit_enum(BorrowedStrDeserializer::new(text))
    }

    fn deserialize_option<V: Visitor<'t>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        if self.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'t>>(self, _: &str, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'t>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        let rest = self.members(NodeKind::List, &visitor)?;
        visitor.visit_seq(Items { rest, taken: 0 })
    }

    fn deserialize_tuple<V: Visitor<'t>>(self, length: usize, visitor: V) -> Result<V::Value, Mismatch> {
        match self.members(NodeKind::List, &visitor)?.count() {
            found if found == length => self.deserialize_seq(visitor),
            found => Err(de::Error::invalid_length(found, &visitor)),
        }
    }

    fn deserialize_map<V: Visitor<'t>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        let mut entries = Entries { rest: self.members(NodeKind::Map, &visitor)?, key: self };
        // While entries are left, the fault is with the last key. After them it is with the map.
        visitor.visit_map(&mut entries).map_err(|error| match entries.rest.next() {
            Some(_) => error.leaving(entries.key, format_args!("")),
            None => error,
        })
    }

    fn deserialize_struct<V: Visitor<'t>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Mismatch> {
        self.deserialize_map(visitor)
    }

    fn deserialize_ignored_any<V: Visitor<'t>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any! {
        <W: Visitor<'t>>
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char bytes byte_buf unit unit_struct tuple_struct
    }
}

struct Items<'t> {
    rest: Children<'t, 't>,
    taken: usize,
}

impl<'t> SeqAccess<'t> for Items<'t> {
    type Error = Mismatch;

    fn next_element_seed<T: DeserializeSeed<'t>>(&mut self, seed: T) -> Result<Option<T::Value>, Mismatch> {
        let (Some(item), position) = (self.rest.next(), self.taken) else { return Ok(None) };
        self.taken += 1;
        seed.deserialize(item).map(Some).map_err(|error| error.leaving(item, format_args!("[{position}]")))
    }
}

struct Entries<'t> {
    rest: Children<'t, 't>,
    /// The last that was taken.
    key: Tree<'t, 't>,
}

impl<'t> MapAccess<'t> for Entries<'t> {
    type Error = Mismatch;

    fn next_key_seed<K: DeserializeSeed<'t>>(&mut self, seed: K) -> Result<Option<K::Value>, Mismatch> {
        let Some(key) = self.rest.next() else { return Ok(None) };
        self.key = key;
        seed.deserialize(key).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'t>>(&mut self, seed: V) -> Result<V::Value, Mismatch> {
        let value = self.rest.next().expect("every key has a value");
        seed.deserialize(value).map_err(|error| error.leaving(value, format_args!(".{}", self.key.root().text)))
    }
}
