//! Dependencies that a loop carries from one pass to the next.

use super::effects::Effects;
use super::location::{Location, Locations};

/// The length of the longest dependency cycle, for one pass, on a machine of unlimited width.
/// `delay` gives the time from an input to an output of the instruction at an index.
pub fn growth(body: &[Effects], delay: impl Fn(usize, Location, Location) -> u64) -> u64 {
    // Past the start-up passes, this many cover a whole number of turns of any cycle that spans up
    // to four passes.
    const START_UP: u64 = 4;
    const COUNTED: u64 = 12;
    let mut ready = [0u64; Location::COUNT];
    let mut before = ready;
    let mut written = Vec::new();
    for pass in 0..START_UP + COUNTED {
        if pass == START_UP {
            before = ready;
        }
        for (index, effects) in body.iter().enumerate() {
            written.extend(effects.writes.iter().map(|output| {
                let arrivals = effects.sources(output).iter();
                (output, arrivals.map(|input| ready[input.index()] + delay(index, input, output)).max())
            }));
            for (output, time) in written.drain(..) {
                ready[output.index()] = time.unwrap_or(0);
            }
        }
    }
    let gains = ready.iter().zip(before).map(|(now, then)| now.saturating_sub(then));
    gains.max().unwrap_or(0) / COUNTED
}

/// The locations whose value at the top of the loop depends on their own value in an earlier pass.
pub fn carried(body: &[Effects]) -> Locations {
    let pass = |tainted: Locations| {
        body.iter().fold(tainted, |tainted, effects| {
            let reached = effects.writes.iter().filter(|&output| effects.sources(output).meets(tainted));
            (tainted - effects.writes) | reached.map(Locations::from).collect()
        })
    };
    let returns = |start: &Locations| {
        let mut reached = pass(*start);
        loop {
            let further = reached | pass(reached);
            if further == reached {
                return reached.meets(*start);
            }
            reached = further;
        }
    };
    let written: Locations = body.iter().map(|effects| effects.writes).collect();
    written.iter().map(Locations::from).filter(returns).collect()
}

#[cfg(test)]
mod tests {
    use iced_x86::Register;

    use super::*;
    use crate::x86::{Start, decode, trace};

    fn body(hex: &str) -> Vec<Effects> {
        trace(&decode(&hex::decode(hex).unwrap(), 0), &Start::default())
    }

    #[test]
    fn a_cycle_is_as_long_as_the_instructions_on_it() {
        // mul rbx; movsxd rax, edx
        assert_eq!(growth(&body("48f7e34863c2"), |index, _, _| [4, 1][index]), 5);
        // mov eax, 1; mul rbx
        assert_eq!(growth(&body("b80100000048f7e3"), |_, _, _| 1), 0);
    }

    #[test]
    fn only_locations_on_a_cycle_are_carried() {
        // imul rax, rbx; mov rcx, rax
        assert_eq!(carried(&body("480fafc34889c1")), Locations::register(Register::RAX));
        // xor eax, eax; add eax, ebx
        assert_eq!(carried(&body("31c001d8")), Locations::NONE);
    }
}
