//! Set arithmetic for a newtype of bits.

/// Union (also of an iterator of sets), intersection and difference.
macro_rules! bit_set_operators {
    ($set:ty) => {
        impl std::ops::BitOr for $set {
            type Output = Self;
            fn bitor(self, other: Self) -> Self {
                Self(self.0 | other.0)
            }
        }

        impl std::ops::BitAnd for $set {
            type Output = Self;
            fn bitand(self, other: Self) -> Self {
                Self(self.0 & other.0)
            }
        }

        impl std::ops::Sub for $set {
            type Output = Self;
            fn sub(self, other: Self) -> Self {
                Self(self.0 & !other.0)
            }
        }

        impl FromIterator<$set> for $set {
            fn from_iter<I: IntoIterator<Item = Self>>(sets: I) -> Self {
                sets.into_iter().fold(Self(0), std::ops::BitOr::bitor)
            }
        }
    };
}

pub(crate) use bit_set_operators;
