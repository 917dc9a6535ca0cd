//! Measures snippets together with what a prediction of them needs.

use anyhow::{Result, ensure};

use super::{Bench, Job, Watch};
use crate::catalog::Form;
use crate::model::Model;
use crate::predict::{Pass, Predictor};
use crate::probe::Scope;
use crate::record::{Mode, Record};
use crate::sorted::SortedSet;

impl Bench {
    /// A ports record has a throughput, but only of one case.
    fn modes_for(&self, form: Form) -> impl Iterator<Item = Mode> {
        let has_cases = form.has_own_loops() || self.generator(form).throughput_cases().len() > 1;
        let modes =
            [(Mode::Latency, !form.is_branch()), (Mode::Ports, !form.has_own_loops()), (Mode::Throughput, has_cases)];
        modes.into_iter().filter(|(_, is_wanted)| *is_wanted).map(|(mode, _)| mode)
    }

    fn measure_model(&self, forms: SortedSet<Form>, watch: Watch) -> Result<Predictor> {
        let runs = forms.into_iter().filter(|form| self.calibration.features.runs(form.code));
        let wanted: SortedSet<(Form, Mode)> =
            runs.flat_map(|form| self.modes_for(form).map(move |mode| (form, mode))).collect();
        let jobs = wanted.iter().map(|&(form, mode)| Job::Form(form, mode)).chain([Job::Core(Scope::Quick)]);
        let mut records = self.measure(&Vec::from_iter(jobs), watch)?;
        let unresolved = wanted.iter().zip(&records).filter(|((form, mode), record)| {
            *mode == Mode::Ports && record.cycles.is_none() && !wanted.contains(&(*form, Mode::Throughput))
        });
        let slow = Vec::from_iter(unresolved.map(|((form, _), _)| Job::Form(*form, Mode::Throughput)));
        records.extend(self.measure(&slow, watch)?);
        Ok(Predictor { costs: Model::of(&records).costs(self.conditions.clone()), file: None })
    }

    /// The record of each job, with what a model says about it. Without one, as much is measured as they need.
    pub fn measure_and_explain(&self, jobs: &[Job], model: Option<Predictor>, watch: Watch) -> Result<Vec<Record>> {
        if let Some(Predictor { costs, file: Some(file) }) = &model {
            let (theirs, ours) = (&costs.conditions.cpu, &self.conditions.cpu);
            let file = file.display();
            ensure!(
                theirs.is_same_model(ours),
                "{file} is of {theirs}, but this is {ours}; `opcycles predict` takes any model"
            );
        }
        let snippets =
            || jobs.iter().filter_map(|job| if let Job::Snippet(snippet, _) = job { Some(*snippet) } else { None });
        // The snippets go first and alone, so that their forms cannot use up their patience.
        let mut records = self.measure(jobs, watch)?;
        let forms = || snippets().filter_map(Pass::of_snippet).flat_map(|pass| pass.forms()).collect();
        let model = model.map_or_else(|| self.measure_model(forms(), watch), Ok)?;
        snippets().zip(&mut records).for_each(|(snippet, record)| model.account_for(snippet, record));
        Ok(records)
    }
}
