//! Changes to what many opcodes share: a read advance or a class takes the figure that most of its measured users have.

use strum::VariantArray;

use super::edit::Edit;
use super::figures::{Figures, WriteField};
use super::resources::Resources;
use super::target::Target;
use crate::llvm::tree::{AdvanceSetting, Amendment, Cost, SchedModel, Sources};
use crate::schedule::commonest;
use crate::sorted::{SortedMap, SortedSet};

/// Only where most users are wrong and were asked about, since it moves every load form.
pub fn advances(targets: &[Target], model: &SchedModel, sources: &Sources) -> Vec<Edit> {
    let setting = |read: &String| Some((read.clone(), sources.advance_setting(model, read)?));
    let settings: SortedMap<String, AdvanceSetting> = model.advances.keys().filter_map(setting).collect();
    let mut votes = SortedMap::<(&AdvanceSetting, i32), Vec<i32>>::new();
    for target in targets.iter().filter(|target| !target.is_alias) {
        // A figure beside an address. The others are relative to the latency, which is the class's to set.
        let beside_load = target.paths.iter().flat_map(|paths| paths.main_inputs()).filter(|(_, advance)| *advance > 0);
        for (input, measured) in beside_load {
            let read = model.opcodes[target.opcode].reads.get(input);
            let Some(setting) = read.and_then(|read| settings.get(read)) else { continue };
            let (old, is_due) = (target.original.advances[input], target.is_mendable(WriteField::Latency));
            votes.entry((setting, old)).or_default().push(if is_due && target.is_chosen { measured } else { old });
        }
    }
    let edit = |((setting, old), votes): ((&AdvanceSetting, i32), Vec<i32>)| {
        let new = commonest(votes.iter().copied()).filter(|new| *new != old)?;
        let has_most = 2 * votes.iter().filter(|vote| **vote == new).count() > votes.len();
        has_most.then(|| Edit::Advance { setting: setting.clone(), old, new })
    };
    votes.into_iter().filter_map(edit).collect()
}

/// One field of one write, and its measured users with their figures.
struct Ballot<'b, 'h, 'a> {
    model: &'b SchedModel,
    resources: &'b Resources<'b>,
    write: &'b str,
    field: WriteField,
    users: Vec<(&'b Target<'h, 'a>, &'b Figures)>,
}

impl Ballot<'_, '_, '_> {
    /// An input's advance is no matter of the class, and an override can set it alone.
    fn suits(&self, target: &Target, figures: &Figures) -> bool {
        let advanced = target.paths.as_ref().filter(|_| self.field == WriteField::Latency && target.can_be_overridden);
        target.accepts(self.field, figures, self.resources)
            || advanced.is_some_and(|paths| target.accepts(self.field, &paths.with_advances(figures), self.resources))
    }

    /// What the write would have to be for this user.
    fn wish(&self, target: &Target, now: &Figures) -> Option<Amendment> {
        let (own, mended) = (&self.model.writes[self.write].cost, target.mended(now, self.resources));
        let moved = |figure: u32, from: u32, to: u32| (figure + to).checked_sub(from);
        match self.field {
            WriteField::Latency => {
                let results = &self.model.opcodes[target.opcode].results;
                let result = results.iter().position(|writes| writes.iter().any(|write| write == self.write))?;
                moved(own.latency, *now.latencies.get(result)?, mended.latencies[result]).map(Amendment::Latency)
            }
            WriteField::MicroOps if own.micro_ops > 0 => {
                moved(own.micro_ops, now.cost.micro_ops, mended.cost.micro_ops).map(Amendment::MicroOps)
            }
            WriteField::Resources if own.usage == now.cost.usage => Some(Amendment::Usage(mended.cost.usage)),
            WriteField::MicroOps | WriteField::Resources => None,
        }
    }

    fn is_wanting(&self, target: &Target, now: &Figures) -> bool {
        target.needs(self.field, now, self.resources) && !self.suits(target, now)
    }

    /// How many more users the amendment mends than it spoils, if it suits most of them.
    fn gain(&self, amendment: &Amendment) -> Option<usize> {
        let amended =
            |name: &str, cost: &Cost| if name == self.write { amendment.applied_to(cost) } else { cost.clone() };
        let (mut suited, mut mended, mut spoilt) = (0, 0_usize, 0);
        for (target, now) in &self.users {
            if self.suits(target, &Figures::with(self.model, target.opcode, amended)?) {
                suited += 1;
                mended += usize::from(self.is_wanting(target, now));
            } else if self.suits(target, now) {
                spoilt += target.can_be_overridden.then_some(1)?;
            }
        }
        mended.checked_sub(spoilt).filter(|gain| *gain > 0 && 2 * suited > self.users.len())
    }

    fn winner(&self) -> Option<Amendment> {
        let wanting = self.users.iter().filter(|(target, now)| self.is_wanting(target, now));
        let wishes: SortedSet<Amendment> = wanting.filter_map(|(target, now)| self.wish(target, now)).collect();
        let gains = wishes.into_iter().rev().filter_map(|wish| Some((self.gain(&wish)?, wish)));
        gains.max_by_key(|(gain, _)| *gain).map(|(_, wish)| wish)
    }
}

/// Changes to those writes of the `model` that `is_due` passes. The `sources` are those that it was read from.
pub fn writes(
    targets: &[Target],
    model: &SchedModel,
    sources: &Sources,
    resources: &Resources,
    is_due: impl Fn(&str) -> bool,
) -> Vec<Edit> {
    let measured = targets.iter().filter(|target| !target.is_alias);
    let figures = Vec::from_iter(measured.filter_map(|target| Some((target, Figures::of(model, target.opcode)?))));
    let mut users = SortedMap::<&str, Vec<(&Target, &Figures)>>::new();
    for (target, now) in &figures {
        for write in model.opcodes[target.opcode].writes().filter(|write| is_due(write)) {
            users.entry(write).or_default().push((target, now));
        }
    }
    let mut edits = Vec::new();
    for (write, users) in users {
        for &field in WriteField::VARIANTS {
            let users = users.iter().copied().filter(|(target, _)| target.is_measured(field)).collect();
            let (old, winner) = (&model.writes[write].cost, Ballot { model, resources, write, field, users }.winner());
            let possible = winner.filter(|amendment| sources.amended(model, write, old, amendment).is_some());
            let edit = |amendment| Edit::Class { write: write.into(), field, old: old.clone(), amendment };
            edits.extend(possible.map(edit));
        }
    }
    edits
}

/// The writes whose figures each write's are made from, by its own statement or as the load form of a pair.
pub struct Derivations<'m>(SortedMap<&'m str, Vec<&'m str>>);

impl<'m> Derivations<'m> {
    pub fn of(model: &'m SchedModel, sources: &Sources) -> Self {
        let ingredients = |write: &str| {
            let statement = sources.statement(&model.writes[write].site).unwrap_or_default();
            let words = statement.split(|c: char| !c.is_alphanumeric() && !"_.".contains(c));
            let named = words.filter_map(|word| word.split_once('.')).map(|(record, _)| record);
            let plain = write.strip_suffix("Ld").filter(|_| model.is_folded(write));
            let known = named.chain(plain).filter_map(|name| model.writes.get_key_value(name));
            known.map(|(name, _)| name.as_str()).filter(|name| *name != write).collect()
        };
        Self(model.writes.keys().map(|write| (write.as_str(), ingredients(write))).collect())
    }

    pub fn is_derived(&self, write: &str) -> bool {
        self.0.get(write).is_some_and(|ingredients| !ingredients.is_empty())
    }

    /// The writes, and then all that they are made from.
    pub fn behind<'w>(&'w self, writes: impl Iterator<Item = &'w String>) -> Vec<&'w str> {
        let (mut reached, mut next) = (Vec::from_iter(writes.map(String::as_str)), 0);
        while let Some(write) = reached.get(next) {
            for ingredient in self.0.get(write).into_iter().flatten() {
                if !reached.contains(ingredient) {
                    reached.push(ingredient);
                }
            }
            next += 1;
        }
        reached
    }
}
