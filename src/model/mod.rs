//! One CPU as plain data, built once from records. Only here is it decided what a record is good for.

mod costs;
mod file;
mod form;
mod latency;

use std::collections::HashMap;

pub use self::costs::{CoreCosts, Costs, FormCost, PathKey, PortsKey};
pub use self::file::is_model_file;
use self::form::FormRecords;
pub use self::form::{Doubt, FormModel, Judged, SerialResource};
use self::latency::Ceilings;
pub use self::latency::{Basis, PathModel, bypass};
use crate::catalog::Form;
use crate::parallel;
use crate::record::{Bypass, Fact, Mode, Outcome, Record};
use crate::sorted::SortedMap;

#[derive(Debug, Default)]
pub struct Model {
    /// Rename slots in a cycle.
    pub width: Option<u32>,
    /// Those that are quiet.
    pub facts: SortedMap<Fact, f64>,
    pub bypass: Bypass,
    forms: HashMap<Form, FormModel>,
}

impl Model {
    /// The records must be of one CPU, with at most one for each form and mode.
    pub fn of<'a>(records: impl IntoIterator<Item = &'a Record>) -> Self {
        let (mut by_form, mut width) = (HashMap::<Form, FormRecords>::new(), None);
        let (mut facts, mut bypass) = (SortedMap::new(), None);
        for record in records {
            match &record.outcome {
                Outcome::Core(core) => {
                    facts.extend(core.facts.keys().filter_map(|&fact| Some((fact, core.value(fact)?))))
                }
                Outcome::Latency(found) if !found.domains.is_empty() && record.standing().is_final() => {
                    bypass = Some(&found.bypass)
                }
                _ => {}
            }
            // A typed instruction has operands of its own, and does not speak for its form.
            let Some(form) = Form::with_id(&record.id).filter(|_| record.typed.is_none()) else { continue };
            match record.mode() {
                Mode::Latency => by_form.entry(form).or_default().latency = Some(record),
                Mode::Throughput => by_form.entry(form).or_default().throughput = Some(record),
                Mode::Ports => by_form.entry(form).or_default().ports = Some(record),
                Mode::Snippet | Mode::Prediction | Mode::Core | Mode::Unknown => {}
            }
            width = width.or(record.ports().and_then(|ports| ports.width));
        }
        let ceilings = Ceilings::of(by_form.iter().filter_map(|(form, records)| Some((*form, records.latency?))));
        let by_form = Vec::from_iter(by_form);
        let forms = parallel::map(&by_form, |&(form, records)| (form, FormModel::of(form, records, &ceilings)));
        Self { width, facts, bypass: bypass.cloned().unwrap_or_default(), forms: forms.collect() }
    }

    /// It is empty if nothing is known of the form.
    pub fn form(&self, form: Option<Form>) -> &FormModel {
        static UNKNOWN: FormModel = FormModel::UNKNOWN;
        form.and_then(|form| self.forms.get(&form)).unwrap_or(&UNKNOWN)
    }
}
