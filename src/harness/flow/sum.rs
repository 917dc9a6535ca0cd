//! Values as sums of unknowns, and the conditions on them that branches test.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::ops::{Add, Mul, Sub};

use iced_x86::{ConditionCode, Register};

use crate::sorted::SortedMap;

/// A value that the code does not fix. The flow knows where each comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Unknown(pub usize);

/// A constant, plus some unknowns that are each multiplied by a factor.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Sum {
    pub terms: SortedMap<Unknown, i64>,
    pub constant: i64,
}

impl Sum {
    pub fn constant(constant: i64) -> Self {
        Self { terms: SortedMap::new(), constant }
    }

    pub fn unknowns(&self) -> impl DoubleEndedIterator<Item = Unknown> + Clone {
        self.terms.keys().copied()
    }

    pub fn factor(&self, unknown: Unknown) -> i64 {
        self.terms.get(&unknown).copied().unwrap_or(0)
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// Its one unknown, if it is that plus a constant.
    pub fn sole(&self) -> Option<Unknown> {
        self.terms.iter().next().filter(|(_, factor)| self.terms.len() == 1 && **factor == 1).map(|(sole, _)| *sole)
    }

    pub fn evaluate(&self, mut value: impl FnMut(Unknown) -> i64) -> i64 {
        self.terms
            .iter()
            .fold(self.constant, |sum, (&unknown, &factor)| sum.wrapping_add(value(unknown).wrapping_mul(factor)))
    }
}

impl From<Unknown> for Sum {
    fn from(unknown: Unknown) -> Self {
        Self { terms: [(unknown, 1)].into(), constant: 0 }
    }
}

impl Add<&Self> for Sum {
    type Output = Self;
    fn add(mut self, other: &Self) -> Self {
        for (&unknown, &factor) in &other.terms {
            let own = self.terms.entry(unknown).or_default();
            *own = own.wrapping_add(factor);
        }
        self.terms.retain(|_, factor| *factor != 0);
        Self { constant: self.constant.wrapping_add(other.constant), ..self }
    }
}

impl Add<i64> for Sum {
    type Output = Self;
    fn add(self, constant: i64) -> Self {
        self + &Self::constant(constant)
    }
}

impl Mul<i64> for Sum {
    type Output = Self;
    fn mul(mut self, by: i64) -> Self {
        self.terms.values_mut().for_each(|factor| *factor = factor.wrapping_mul(by));
        self.terms.retain(|_, factor| *factor != 0);
        Self { constant: self.constant.wrapping_mul(by), ..self }
    }
}

impl Sub<&Self> for Sum {
    type Output = Self;
    fn sub(self, other: &Self) -> Self {
        self + &(other.clone() * -1)
    }
}

/// What set the flags: `left` compared with `right`, in so many bytes.
#[derive(Clone, Debug, Default)]
pub struct Comparison {
    pub left: Sum,
    pub right: Sum,
    pub size: usize,
    /// The registers that the two stood in, if they did.
    pub registers: [Register; 2],
    /// The flags are those of an addition, whose carry is the opposite of a subtraction's.
    pub is_addition: bool,
}

impl Comparison {
    pub fn difference(&self) -> Sum {
        self.left.clone() - &self.right
    }
}

/// How the left of a comparison stands to its right, or does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relation {
    ordering: Ordering,
    is_negated: bool,
    pub is_signed: bool,
}

impl Relation {
    /// None for overflow and parity.
    pub fn of(condition: ConditionCode, is_addition: bool) -> Option<Self> {
        use ConditionCode as C;
        let (ordering, is_negated, is_signed) = match condition {
            C::e | C::ne => (Equal, condition == C::ne, true),
            C::b | C::ae if is_addition => (Less, condition == C::b, true),
            C::b | C::ae => (Less, condition == C::ae, false),
            C::l | C::s | C::ge | C::ns => (Less, matches!(condition, C::ge | C::ns), true),
            C::a | C::be => (Greater, condition == C::be, false),
            C::g | C::le => (Greater, condition == C::le, true),
            _ => return None,
        };
        Some(Self { ordering, is_negated, is_signed })
    }

    pub fn negated(self) -> Self {
        Self { is_negated: !self.is_negated, ..self }
    }

    pub fn allows(self, ordering: Ordering) -> bool {
        (ordering == self.ordering) != self.is_negated
    }

    pub fn holds(self, left: i64, right: i64, size: usize) -> bool {
        let [left, right] = [left, right].map(|value| value << (64 - 8 * size.clamp(1, 8)));
        self.allows(if self.is_signed { left.cmp(&right) } else { (left as u64).cmp(&(right as u64)) })
    }

    pub fn is_equality(self) -> bool {
        self.ordering == Equal && !self.is_negated
    }

    /// A difference, as near to 0 as can be, for which it holds.
    pub fn nearest_difference(self) -> i64 {
        [Equal, Greater].into_iter().find(|&ordering| self.allows(ordering)).unwrap_or(Less) as i64
    }

    /// Whether it must stop holding, if the difference keeps changing by `step`.
    pub fn is_ended_by(self, step: i64) -> bool {
        step != 0 && if self.ordering == Equal { self.is_negated } else { !self.allows(step.cmp(&0)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_condition_holds_and_ends_as_its_name_says() {
        use ConditionCode as C;
        // Whether it holds for -1, 0 and 1 against 0, its nearest difference, and the steps that end it.
        for (condition, holds, nearest, ending) in [
            (C::e, [false, true, false], 0, &[][..]),
            (C::ne, [true, false, true], 1, &[-1, 1]),
            (C::l, [true, false, false], -1, &[1]),
            (C::le, [true, true, false], 0, &[1]),
            (C::g, [false, false, true], 1, &[-1]),
            (C::ns, [false, true, true], 0, &[-1]),
            (C::a, [true, false, true], 1, &[-1]),
            (C::b, [false; 3], -1, &[1]),
        ] {
            let relation = Relation::of(condition, false).unwrap();
            assert_eq!([-1, 0, 1].map(|left| relation.holds(left, 0, 4)), holds, "{condition:?}");
            assert_eq!([-1, 0, 1].map(|left| !relation.negated().holds(left, 0, 4)), holds, "{condition:?}");
            assert_eq!(relation.nearest_difference(), nearest, "{condition:?}");
            assert_eq!(Vec::from_iter((-1..=1).filter(|&step| relation.is_ended_by(step))), ending, "{condition:?}");
        }
    }
}
