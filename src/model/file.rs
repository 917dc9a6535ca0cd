//! The model file: what prediction needs of a sweep, small enough to commit.
//!
//! It is a YAML map with one key on each line and JSON for each value. So a change of one form is a change
//! of one line, and a reader need parse only the forms of its own code.

use std::collections::HashMap;
use std::io::Write;

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tiny_sort::stable::sort_by_key;

use super::costs::Costs;
use crate::catalog::Form;
use crate::record::{Clock, Conditions, Cpu, Release};
use crate::text::{Line, Source};

const VERSION_KEY: &str = "opcycles_model";
const VERSION: u32 = 1;
const REMEDY: &str = "make the file again with `opcycles model SWEEP -o FILE`";

#[derive(Serialize, Deserialize)]
struct Origin {
    cpu: Cpu,
    clock: Clock,
    release: Release,
}

fn entries(source: &Source) -> impl Iterator<Item = (Line, &str, &str)> {
    let lines = source.lines().map(|(line, text)| (line, text.trim()));
    let lines = lines.filter(|(_, text)| !text.is_empty() && !text.starts_with('#') && *text != "---");
    lines.map(|(line, text)| text.split_once(':').map_or((line, text, ""), |(key, value)| (line, key.trim(), value)))
}

pub fn is_model_file(source: &Source) -> bool {
    entries(source).next().is_some_and(|(_, key, _)| key.eq_ignore_ascii_case(VERSION_KEY))
}

impl Costs {
    pub fn write(&self, out: &mut dyn Write) -> Result<()> {
        let Conditions { cpu, clock, release, .. } = self.conditions.clone();
        writeln!(out, "# A model of one CPU for `opcycles predict --model`. Latencies are one-way, in core cycles.")?;
        writeln!(out, "{VERSION_KEY}: {VERSION}")?;
        writeln!(out, "origin: {}", serde_json::to_string(&Origin { cpu, clock, release })?)?;
        writeln!(out, "core: {}", serde_json::to_string(&self.core)?)?;
        let mut forms = Vec::from_iter(&self.forms);
        sort_by_key(&mut forms, |(form, _)| **form);
        for (form, cost) in forms {
            writeln!(out, "{}: {}", form.id(), serde_json::to_string(cost)?)?;
        }
        // Last, so that a file that is cut short is seen to be.
        Ok(writeln!(out, "end: true")?)
    }

    /// With only the `wanted` forms.
    pub fn read(source: &Source, wanted: impl IntoIterator<Item = Form>) -> Result<Self> {
        let lines: HashMap<String, (Line, &str)> =
            entries(source).map(|(line, key, value)| (key.to_ascii_lowercase(), (line, value))).collect();
        fn value<T: DeserializeOwned>(source: &Source, (line, text): (Line, &str)) -> Result<T> {
            serde_json::from_str(text)
                .map_err(|error| source.error(line, format!("{error}; {REMEDY}").replace(" at line 1", " at")))
        }
        let needed = |key: &str| {
            let last = Line(source.text.lines().count());
            lines.get(key).copied().ok_or_else(|| source.error(last, format!("the model has no `{key}`; {REMEDY}")))
        };
        let version = needed(VERSION_KEY)?;
        if value::<u32>(source, version)? != VERSION {
            let why = format!("this opcycles reads only version {VERSION} of a model; upgrade opcycles");
            return Err(source.error(version.0, why));
        }
        needed("end")?;
        let Origin { cpu, clock, release } = value(source, needed("origin")?)?;
        let found = wanted.into_iter().filter_map(|form| Some((form, *lines.get(&form.id().to_ascii_lowercase())?)));
        Ok(Self {
            conditions: Conditions { cpu, clock, aggregate: None, release, seed: 0 },
            core: value(source, needed("core")?)?,
            forms: found.map(|(form, entry)| Ok((form, value(source, entry)?))).collect::<Result<_>>()?,
        })
    }
}
