//! The nodes of a document, in one vector: each list or map is followed by all that is in it.

use std::borrow::Cow;

/// How many lists and maps may be within one another.
pub const DEEPEST: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeKind {
    /// A bare scalar, which may be a number, a truth value or null.
    Plain,
    /// A scalar that can only be text.
    Quoted,
    List,
    /// Its keys and values alternate.
    Map,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node<'a> {
    pub kind: NodeKind,
    pub text: Cow<'a, str>,
    /// The document's first is 1.
    pub line: u32,
    /// How many nodes are in it, at any depth.
    pub descendants: u32,
}

impl<'a> Node<'a> {
    pub fn new(kind: NodeKind, text: impl Into<Cow<'a, str>>, line: u32) -> Self {
        Self { kind, text: text.into(), line, descendants: 0 }
    }
}

/// Ends the list or map at `start` with the last of the nodes.
pub fn close(nodes: &mut [Node], start: usize) {
    nodes[start].descendants = (nodes.len() - start - 1) as u32;
}

/// A node, and then its descendants.
#[derive(Clone, Copy)]
pub struct Tree<'t, 'a>(pub &'t [Node<'a>]);

impl<'t, 'a> Tree<'t, 'a> {
    pub fn root(self) -> &'t Node<'a> {
        &self.0[0]
    }

    pub fn children(self) -> Children<'t, 'a> {
        Children(&self.0[1..])
    }

    /// Each key of a map, with its value.
    pub fn entries(self) -> impl Iterator<Item = (Self, Self)> {
        let mut children = self.children();
        std::iter::from_fn(move || children.next().zip(children.next()))
    }
}

pub struct Children<'t, 'a>(&'t [Node<'a>]);

impl<'t, 'a> Iterator for Children<'t, 'a> {
    type Item = Tree<'t, 'a>;

    fn next(&mut self) -> Option<Self::Item> {
        let size = self.0.first()?.descendants as usize + 1;
        self.0.split_off(..size).map(Tree)
    }
}
