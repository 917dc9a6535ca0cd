//! The weights and the limits of the search for ports, by what they are for.

/// Finding the width.
pub mod discover {
    /// NOPs that go this much faster than another filler share their slots.
    pub const FUSED_NOPS: f64 = 1.4;
}

/// Placing a blocker among the others.
pub mod place {
    /// The share of its width that a front end may fall to on mixed code. A mix that slow shows no shared port.
    pub const SUSTAINED_WIDTH: f64 = 0.85;
    /// A mix can be this much faster than its ports allow through noise alone.
    pub const NOISE: f64 = 0.03;
    /// And this much slower, plus this share of what a blind scheduler would lose, since a port is
    /// chosen at dispatch, before it is known to be full.
    pub const IMBALANCE: f64 = 0.08;
    pub const BLINDNESS: f64 = 0.25;
    /// A candidate whose best placement is off by more of those on any mix is not one plain micro-op.
    pub const MOST_MISFIT: f64 = 3.0;
    /// Placements whose summed squares of those are within this of the best are its rivals.
    pub const RIVALRY: f64 = 1.5;
    /// Two placements differ if some mix takes this much longer in one.
    pub const TELLING: f64 = 1.06;
}

/// The mixes of one form.
pub mod resolve {
    /// One micro-op is lost in the noise of a mix that gives each copy more cycles than this.
    pub const SLOWEST: f64 = 24.0;
    /// A mix leaves each copy this many times the cycles that it needs alone.
    pub const HEADROOM: f64 = 1.6;
    pub const HEADROOM_FOR_SLOTS: f64 = 1.2;
    pub const FEWEST_CYCLES_A_COPY: f64 = 3.0;
    /// With fewer micro-ops than this confined to a set, none is confined to a part of it.
    pub const NONE_CONFINED: f64 = 0.35;
    /// Beside a load, a micro-op can read as nearly this much on a set that it is not confined to.
    pub const MOST_SPILL: f64 = 0.95;
    /// A slot's micro-op can take its port twice, as the halves of a wide vector do.
    pub const MOST_IN_A_SLOT: f64 = 2.0;
    /// A usage that is barely better than another, or slots this far from whole, are worth timing again.
    pub const CLEAR_LEAD: f64 = 0.5;
    pub const NO_LEAD: f64 = 0.15;
    pub const WHOLE_SLOTS: f64 = 0.3;
    /// Further from whole, they could be either count.
    pub const TIED_SLOTS: f64 = 0.4;
    /// No decoder makes more micro-ops than this without microcode.
    pub const MOST_DECODED: u32 = 4;
}

/// The cost of a usage.
pub mod fit {
    /// The cost of each micro-op by which a count is above the usage, and below it, squared.
    pub const SPILL: f64 = 1.0;
    pub const SHORTFALL: f64 = 6.0;
    /// The cost of each micro-op, and of one on a set that has no blocker of its own.
    pub const MICRO_OP: f64 = 0.05;
    pub const UNBLOCKED: f64 = 0.6;
    /// The cost of leaving all of the form's throughput unexplained.
    pub const UNEXPLAINED: f64 = 2.0;
    /// A throughput can read this much too low.
    pub const THROUGHPUT_NOISE: f64 = 1.08;
}
