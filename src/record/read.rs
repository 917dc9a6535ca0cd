//! Result files to records.

use anyhow::{Result, anyhow};
use rayon::prelude::*;
use serde::Deserialize;

use super::keys::Schema;
use super::model::Record;
use super::words::{Mode, Status};
use super::yaml::{self, Document};
use crate::text::{Line, MiB, Source};

pub const LARGEST_FILE: MiB = MiB(2048);

const NOT_OURS: &str = "this is not an opcycles result; give a file that `opcycles sweep -o FILE` wrote";

fn complete(record: Record) -> Result<Record, &'static str> {
    match (record.status, record.cycles) {
        (Status::Measured, None) if record.mode() != Mode::Unknown => Err("a measured record has no `cycles`"),
        _ => Ok(record),
    }
}

pub fn parse_document(source: &Source, document: &Document) -> Result<Record> {
    #[derive(Deserialize)]
    struct Versioned {
        schema: u32,
    }
    let parsed = document.parse(source);
    parsed.and_then(|record| complete(record).map_err(|why| source.error(document.line, why))).map_err(|error| {
        // A newer format may fail anywhere, and its version is then the thing to report.
        match document.parse(source).map(|Versioned { schema }| Schema::try_from(schema)) {
            Ok(Err(newer)) => source.error(document.line, newer),
            Err(_) if !document.has_key("schema") && !document.has_key("id") => source.error(document.line, NOT_OURS),
            _ => anyhow!("{error}; mend or delete this record (`sweep --resume` drops a torn last one)"),
        }
    })
}

/// One array, or several one after another.
fn parse_json(source: &Source) -> Result<Vec<Record>> {
    let mut records = Vec::new();
    for array in serde_json::Deserializer::from_str(&source.text).into_iter::<Vec<Record>>() {
        let array = array.map_err(|error| {
            source.error(Line(error.line()), format!("{error}; expected an array of opcycles results"))
        })?;
        for record in array {
            records.push(complete(record).map_err(|why| source.error(Line(1), why))?);
        }
    }
    Ok(records)
}

/// The records of a YAML or JSON file, which must have at least one.
pub fn parse(source: &Source) -> Result<Vec<Record>> {
    let records = if source.text.trim_start().starts_with('[') {
        parse_json(source)?
    } else {
        let documents = yaml::documents(&source.text);
        let parsed: Vec<_> = documents.par_iter().map(|document| parse_document(source, document)).collect();
        parsed.into_iter().collect::<Result<_>>()?
    };
    if records.is_empty() {
        return Err(source.error(Line(1), "the file has no records; `opcycles sweep -o FILE` writes some"));
    }
    Ok(records)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::samples;

    fn refusal(text: &str) -> String {
        parse(&Source::new("r.yaml", text)).unwrap_err().to_string()
    }

    #[test]
    fn records_survive_yaml_and_json() {
        let records = samples::records();
        let stream: String = records.iter().map(|record| yaml::document(record).unwrap()).collect();
        assert_eq!(parse(&Source::new("r", stream.replace('\n', "\r\n"))).unwrap(), records);
        assert_eq!(parse(&Source::new("r", serde_json::to_string(&records).unwrap())).unwrap(), records);
    }

    #[test]
    fn words_are_read_in_any_case() {
        let text = yaml::document(&samples::records()[0]).unwrap();
        let shouted = ["latency", "measured", "quiet", "self", "op1", "tsc"]
            .iter()
            .fold(text, |text, word| text.replace(word, &word.to_uppercase()));
        assert_eq!(parse(&Source::new("r", shouted)).unwrap(), samples::records()[..1]);
    }

    #[test]
    fn unknown_keys_are_ignored() {
        let text = yaml::document(&samples::records()[0]).unwrap() + "later: {a: [1]}\n";
        assert_eq!(parse(&Source::new("r", text)).unwrap(), samples::records()[..1]);
    }

    #[test]
    fn words_of_a_later_release_are_read_and_written_back() {
        let text = yaml::document(&samples::records()[0]).unwrap();
        let words =
            text.replacen("  strategy: self\n", "  strategy: new_way\n  case: new_case\n  effect: new_effect\n", 1);
        let mode = text.replace("mode: latency", "mode: energy").replace("\ncycles: 3.0", "");
        let read = parse(&Source::new("r", words + &mode)).unwrap();
        let written: String = read.iter().map(|record| yaml::document(record).unwrap()).collect();
        for word in ["strategy: new_way", "case: new_case", "effect: new_effect", "mode: energy"] {
            assert!(written.contains(word), "{word}");
        }
        assert_eq!(read[1].mode(), Mode::Unknown);
    }

    #[test]
    fn only_a_warning_that_the_figure_will_not_repeat_counts_against_it() {
        let repeats = |more: &str| {
            let text = yaml::document(&samples::records()[0]).unwrap() + "warnings: [mind]\n" + more;
            parse(&Source::new("r", text)).unwrap()[0].repeats()
        };
        assert!(repeats("warning_kinds: [throttled]\n"));
        assert!(!repeats("warning_kinds: [off_core]\n") && !repeats(""));
    }

    #[test]
    fn a_bad_file_is_blamed_by_line() {
        let good = yaml::document(&samples::records()[0]).unwrap();
        let second = good.lines().count() + 1;
        assert!(refusal("").starts_with("r.yaml:1: the file has no records"));
        assert!(refusal("name: x\n").starts_with("r.yaml:1: this is not an opcycles result"));
        let newer = refusal(&format!("{good}---\nid: [1]\nschema: 2\n"));
        assert!(newer.starts_with(&format!("r.yaml:{second}: schema 2 is newer")), "{newer}");
        let damaged = refusal(&format!("{good}---\nschema: 1\nid: x\nstatus: 7up\n"));
        assert!(damaged.starts_with(&format!("r.yaml:{}: status", second + 3)), "{damaged}");
    }
}
