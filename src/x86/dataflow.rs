//! Dependencies that a loop carries from one pass to the next.

use super::effects::Effects;
use super::location::{Location, Locations};

/// The longest dependency that a loop carries from pass to pass.
#[derive(Clone, Debug, Default)]
pub struct Recurrence {
    /// For one pass.
    pub cycles: f64,
    /// The index of each instruction on it, with what that adds.
    pub links: Vec<(usize, f64)>,
}

#[derive(Clone, Copy)]
enum Event {
    /// A location's value at the top of the loop.
    Top(Location),
    /// The result of the instruction at an index, and its delay.
    Result(usize, f64),
}

/// When a value is ready, and the value that it waited for last.
#[derive(Clone, Copy)]
struct Arrival {
    time: f64,
    event: Event,
    after: Option<usize>,
}

/// On a machine of unlimited width. `delay` gives the time from an input to an output of the
/// instruction at an index.
///
/// This is Karp's algorithm for the greatest cycle mean, with a pass for a step. It is exact after as
/// many passes as there are locations that a pass hands to the next.
pub fn recurrence(body: &[Effects], delay: impl Fn(usize, Location, Location) -> f64) -> Recurrence {
    let (mut live_in, mut written, mut edges) = (Locations::NONE, Locations::NONE, Vec::new());
    let ever_read: Locations = body.iter().map(|effects| effects.reads).collect();
    for (index, effects) in body.iter().enumerate() {
        live_in |= effects.reads - written;
        written |= effects.writes;
        let into = |output| effects.sources(output).iter().map(move |input| (input, output));
        let pairs = (effects.writes & ever_read).iter().flat_map(into);
        edges.push(Vec::from_iter(pairs.map(|(input, output)| (input, output, delay(index, input, output)))));
    }
    let handed_on = Vec::from_iter((live_in & written).iter());
    let mut arrivals =
        Vec::from_iter(handed_on.iter().map(|&at| Arrival { time: 0.0, event: Event::Top(at), after: None }));
    let mut tops = vec![Vec::from_iter((0..handed_on.len()).map(Some))];
    for pass in 0..handed_on.len() {
        let (mut latest, mut results) = ([None::<usize>; Location::COUNT], [None::<Arrival>; Location::COUNT]);
        handed_on.iter().zip(&tops[pass]).for_each(|(location, top)| latest[location.index()] = *top);
        for (index, (effects, edges)) in body.iter().zip(&edges).enumerate() {
            for &(input, output, delay) in edges {
                let Some(from) = latest[input.index()] else { continue };
                let (time, result) = (arrivals[from].time + delay, &mut results[output.index()]);
                if result.is_none_or(|other| other.time < time) {
                    *result = Some(Arrival { time, event: Event::Result(index, delay), after: Some(from) });
                }
            }
            for output in effects.writes.iter().map(Location::index) {
                latest[output] = results[output].take().map(|result| append(&mut arrivals, result));
            }
        }
        let top = |&location: &Location| {
            let from = latest[location.index()]?;
            let arrival = Arrival { time: arrivals[from].time, event: Event::Top(location), after: Some(from) };
            Some(append(&mut arrivals, arrival))
        };
        tops.push(handed_on.iter().map(top).collect());
    }
    let passes = handed_on.len();
    let mean = |position: usize| {
        let end = tops[passes][position]?;
        let since =
            |pass: usize| Some((arrivals[end].time - arrivals[tops[pass][position]?].time) / (passes - pass) as f64);
        Some(((0..passes).filter_map(since).reduce(f64::min)?, end))
    };
    let longest = (0..passes).filter_map(mean).max_by(|a, b| a.0.total_cmp(&b.0));
    longest.map_or_else(Recurrence::default, |(cycles, end)| Recurrence { cycles, links: cycle_before(&arrivals, end) })
}

fn append(arrivals: &mut Vec<Arrival>, arrival: Arrival) -> usize {
    arrivals.push(arrival);
    arrivals.len() - 1
}

/// The way back from `end` has more tops than there are locations, and what lies between two of one
/// location is a longest cycle.
fn cycle_before(arrivals: &[Arrival], end: usize) -> Vec<(usize, f64)> {
    let (mut links, mut seen_at) = (Vec::new(), [None; Location::COUNT]);
    for arrival in std::iter::successors(Some(&arrivals[end]), |arrival| Some(&arrivals[arrival.after?])) {
        match arrival.event {
            Event::Result(index, delay) => links.push((index, delay)),
            Event::Top(location) => {
                if let Some(start) = seen_at[location.index()].replace(links.len()) {
                    return links.drain(start..).rev().collect();
                }
            }
        }
    }
    Vec::new()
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
        assert_eq!(recurrence(&body("48f7e34863c2"), |index, _, _| [4.0, 1.0][index]).cycles, 5.0);
        // mov eax, 1; mul rbx
        assert_eq!(recurrence(&body("b80100000048f7e3"), |_, _, _| 1.0).cycles, 0.0);
    }

    #[test]
    fn a_cycle_may_span_passes_and_what_hangs_off_it_is_no_part_of_it() {
        // mov rcx, rax; mov rax, rbx; mov rbx, rdx; mov rdx, rcx; add rsi, rdx
        let found = recurrence(&body("4889c14889d84889d34889ca4801d6"), |index, _, _| [3.0, 3.0, 3.0, 1.0, 2.0][index]);
        assert_eq!(found.cycles, 10.0 / 3.0);
        let mut on_it = Vec::from_iter(found.links.iter().map(|(index, _)| *index));
        on_it.sort();
        assert_eq!(on_it, [0, 1, 2, 3]);
    }

    #[test]
    fn only_locations_on_a_cycle_are_carried() {
        // imul rax, rbx; mov rcx, rax
        assert_eq!(carried(&body("480fafc34889c1")), Locations::register(Register::RAX));
        // xor eax, eax; add eax, ebx
        assert_eq!(carried(&body("31c001d8")), Locations::NONE);
    }
}
