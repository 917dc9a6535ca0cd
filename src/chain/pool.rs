//! The registers that a loop has not used yet, in a seeded random order.

use anyhow::{Context, Result};
use iced_x86::Register;
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;

use crate::x86::{Class, File, Locations};

#[derive(Clone, Debug)]
pub struct Pool(Vec<Register>);

impl Pool {
    /// `stream` keeps one form's choices apart from another's.
    pub fn new(seed: u64, stream: u64, taken: Locations) -> Self {
        use Register::{R8, R9, R10, R11, R12, R13, R14, R15, RAX, RBP, RBX, RDI, RDX, RSI};
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        random.set_stream(stream);
        // RCX is left for the loop counter, k0 cannot mask, and the upper sixteen vector registers
        // are out of reach for the VEX instructions that cut and partner.
        let mut free = vec![RAX, RDX, RBX, RSI, RDI, R8, R9, R10, R11, R14, R15];
        free.extend((0..16).map(|number| Class::Zmm.register(number)));
        free.extend((1..8).map(|number| Class::K.register(number)));
        free.extend((0..8).map(|number| Class::Mm.register(number)));
        free.shuffle(&mut random);
        // As a base these need an extra displacement or index byte, which can change the timing.
        free.extend([R12, R13, RBP]);
        free.retain(|&register| !taken.meets(Locations::register(register)));
        Self(free)
    }

    pub fn take(&mut self, class: Class) -> Result<Register> {
        let position = self.0.iter().position(|&register| File::of(register) == Some(class.file()));
        Ok(class.view(self.0.remove(position.with_context(|| format!("no {class} register is left"))?)))
    }

    /// An even mask register, and with it the next.
    pub fn take_pair(&mut self) -> Option<Register> {
        let first = *self.0.iter().find(|r| r.is_k() && r.number() % 2 == 0 && self.0.contains(&(**r + 1u32)))?;
        self.0.retain(|&register| register != first && register != first + 1u32);
        Some(first)
    }

    pub fn left(&self, file: File) -> usize {
        self.0.iter().filter(|&&register| File::of(register) == Some(file)).count()
    }
}
