//! The nodes of any YAML document, with its aliases written out, within limits that no result comes near.

use std::collections::{HashMap, HashSet};

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, Tag};

use super::read::ParseError;
use super::stream::Document;
use super::tree::{DEEPEST, Node, NodeKind, Tree, close};

const MOST_ALIASES: usize = 10_000;
/// How many times its own size aliases may make a document.
const MOST_GROWTH: usize = 8;
/// About how many bytes a node takes, beside its text, when it is written out.
const BYTES_PER_NODE: usize = 4;

enum Limit {
    Depth,
    Aliases,
}

impl Limit {
    fn passed(self, document: &Document, line: usize) -> ParseError {
        let complaint = match self {
            Self::Depth => format!("nested deeper than the limit of {DEEPEST} levels, which no result is"),
            Self::Aliases => format!(
                "past the limit of {MOST_ALIASES} aliases that make a document {MOST_GROWTH} times as large; \
                 write them out, as `yq 'explode(.)'` does"
            ),
        };
        ParseError { is_past_limit: true, ..ParseError::new(document, line, &complaint) }
    }
}

/// The library's number for an anchor, or 0 for none.
type AnchorId = usize;

#[derive(Default)]
struct Builder<'a> {
    nodes: Vec<Node<'a>>,
    /// Where each list or map that has not ended starts.
    open: Vec<(usize, AnchorId)>,
    anchored: HashMap<AnchorId, Vec<Node<'a>>>,
    aliases: usize,
    /// The bytes that may still be copied, to an anchor or from one.
    room: usize,
}

impl<'a> Builder<'a> {
    fn open(&mut self, node: Node<'a>, anchor: AnchorId) {
        self.open.push((self.nodes.len(), anchor));
        self.nodes.push(node);
    }

    fn close(&mut self) -> Result<(), Limit> {
        let (start, anchor) = self.open.pop().expect("the parser ends only what it started");
        close(&mut self.nodes, start);
        if let Some(merged) = merged(&self.nodes[start..]) {
            self.nodes.truncate(start);
            self.nodes.extend(merged);
        }
        if anchor != 0 {
            self.room = room_after(self.room, &self.nodes[start..])?;
            self.anchored.insert(anchor, self.nodes[start..].to_vec());
        }
        Ok(())
    }

    /// An alias within its own anchor would never end.
    fn alias(&mut self, anchor: AnchorId) -> Result<(), Limit> {
        let nodes = self.anchored.get(&anchor).filter(|_| self.aliases < MOST_ALIASES).ok_or(Limit::Aliases)?;
        (self.room, self.aliases) = (room_after(self.room, nodes)?, self.aliases + 1);
        if self.open.len() + depth(Tree(nodes)) > DEEPEST {
            return Err(Limit::Depth);
        }
        self.nodes.extend_from_slice(nodes);
        Ok(())
    }

    fn take(&mut self, event: Event<'a>, line: u32) -> Result<(), Limit> {
        match event {
            Event::SequenceStart { .. } | Event::MappingStart { .. } if self.open.len() == DEEPEST => {
                return Err(Limit::Depth);
            }
            Event::SequenceStart { anchor_id, .. } => self.open(Node::new(NodeKind::List, "", line), anchor_id),
            Event::MappingStart { anchor_id, .. } => self.open(Node::new(NodeKind::Map, "", line), anchor_id),
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.close()?,
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let is_quoted = !matches!(style, ScalarStyle::Plain { .. });
                let is_text = tag.as_deref().and_then(Tag::core_suffix).map_or(is_quoted, |named| named == "str");
                self.open(Node::new(if is_text { NodeKind::Quoted } else { NodeKind::Plain }, value, line), anchor_id);
                self.close()?;
            }
            Event::Alias { anchor_id, .. } => self.alias(anchor_id)?,
            _ => {}
        }
        Ok(())
    }
}

fn room_after(room: usize, copied: &[Node]) -> Result<usize, Limit> {
    room.checked_sub(copied.iter().map(|node| BYTES_PER_NODE + node.text.len()).sum()).ok_or(Limit::Aliases)
}

fn depth(tree: Tree) -> usize {
    tree.children().map(|child| 1 + depth(child)).max().unwrap_or(0)
}

/// If it is a map with the merge key `<<`: its own entries, and then those that the maps under that key add.
fn merged<'a>(nodes: &[Node<'a>]) -> Option<Vec<Node<'a>>> {
    let is_merge = |key: &Tree| key.root().kind == NodeKind::Plain && key.root().text == "<<";
    let is_map = |tree: &Tree| tree.root().kind == NodeKind::Map;
    let map = Some(Tree(nodes)).filter(is_map)?;
    let (_, sources) = map.entries().find(|(key, _)| is_merge(key))?;
    let sources = if is_map(&sources) { vec![sources] } else { Vec::from_iter(sources.children().filter(is_map)) };
    let mut keys: HashSet<&str> = map.entries().map(|(key, _)| &*key.root().text).collect();
    let added = sources.into_iter().flat_map(Tree::entries).filter(|(key, _)| keys.insert(&key.root().text));
    let mut merged = vec![nodes[0].clone()];
    for (key, value) in map.entries().filter(|(key, _)| !is_merge(key)).chain(added) {
        merged.extend_from_slice(key.0);
        merged.extend_from_slice(value.0);
    }
    close(&mut merged, 0);
    Some(merged)
}

pub fn nodes<'a>(document: &Document<'a>) -> Result<Vec<Node<'a>>, ParseError> {
    let mut builder = Builder { room: MOST_GROWTH * document.text.len(), ..Builder::default() };
    for event in Parser::new_from_str(document.text) {
        let (event, span) = event.map_err(|error| match error.kind() {
            ErrorKind::RecursionLimitExceeded => Limit::Depth.passed(document, error.marker().line()),
            _ => ParseError::new(document, error.marker().line(), &error.info()),
        })?;
        let line = span.start.line();
        if matches!(event, Event::DocumentStart { .. }) && !builder.nodes.is_empty() {
            return Err(ParseError::new(document, line, "a document must start with `---`"));
        }
        builder.take(event, line as u32).map_err(|limit| limit.passed(document, line))?;
    }
    if builder.nodes.is_empty() {
        builder.nodes.push(Node::new(NodeKind::Plain, "", 1));
    }
    Ok(builder.nodes)
}
