//! Result files to records, as opcycles, `yq` or `jq` wrote them.

use std::fmt;
use std::marker::PhantomData;

use anyhow::Result;
use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{DeserializeOwned, Deserializer, MapAccess, SeqAccess, Visitor};

use super::header::Record;
use super::keys::Schema;
use super::words::{Mode, Status};
use super::yaml::{self, Document, ParseError};
use crate::parallel;
use crate::text::{Line, MiB, Source};

pub const LARGEST_FILE: MiB = MiB(2048);
/// Documents are read in parallel, this many at a time, so that a bad one is soon reported.
const BATCH: usize = 1024;

const NOT_OURS: &str = "this is not an opcycles result; give a file that `opcycles sweep -o FILE` wrote";

#[derive(Deserialize)]
#[serde(try_from = "Record")]
struct Complete(Record);

impl TryFrom<Record> for Complete {
    type Error = &'static str;

    fn try_from(record: Record) -> Result<Self, Self::Error> {
        let lack = match record.mode() {
            Mode::Latency | Mode::Throughput | Mode::Ports | Mode::Snippet => {
                record.cycles.is_none().then_some("a measured record has no `cycles`")
            }
            Mode::Core => {
                record.core().is_none_or(|core| core.facts.is_empty()).then_some("a measured core has no `facts`")
            }
            Mode::Prediction | Mode::Unknown => None,
        };
        lack.filter(|_| record.status == Status::Measured).map_or(Ok(Self(record)), Err)
    }
}

/// One map, or a list of them.
struct Several<T>(Vec<T>);

struct SeveralVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for SeveralVisitor<T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a record, or a list of records")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Vec<T>, A::Error> {
        Ok(vec![T::deserialize(MapAccessDeserializer::new(map))?])
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Vec<T>, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(list))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Several<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(SeveralVisitor(PhantomData)).map(Self)
    }
}

/// JSON quotes its first key, which YAML's flow style has no reason to.
fn is_json(document: &Document) -> bool {
    let body = document.body().trim_start();
    body.starts_with(['[', '{']) && body.trim_start_matches(['[', ']', '{', ' ', '\t', '\n']).starts_with('"')
}

/// The maps in a document. JSON may have any number of objects and arrays, one after another.
pub fn items<T: DeserializeOwned>(document: &Document) -> Result<Vec<T>, ParseError> {
    if !is_json(document) {
        return document.read().map(|Several(items)| items);
    }
    let mut items = Vec::new();
    for value in serde_json::Deserializer::from_str(document.body()).into_iter() {
        let Several(more) = value.map_err(|error| {
            // The library's line counts from the start of the document.
            let (complaint, place) =
                (error.to_string(), format!(" at line {} column {}", error.line(), error.column()));
            ParseError::new(document, error.line(), complaint.trim_end_matches(&place))
        })?;
        items.extend(more);
    }
    Ok(items)
}

fn explain(source: &Source, document: &Document, error: ParseError) -> anyhow::Error {
    #[derive(Deserialize)]
    struct Versioned {
        schema: u32,
    }
    if error.is_past_limit {
        return source.error(error.line, error.message);
    } else if !document.text.contains("schema") && !document.has_key("id") {
        return source.error(document.line, NOT_OURS);
    }
    // A newer format may fail anywhere, and its version is then the thing to report.
    let mut versions = items::<Versioned>(document).into_iter().flatten();
    match versions.find_map(|found| Schema::try_from(found.schema).err()) {
        Some(newer) => source.error(document.line, newer),
        None => source.error(
            error.line,
            format!("{}; mend or delete this record (`sweep --resume` drops a torn last one)", error.message),
        ),
    }
}

/// Checks every record of `documents`, and gives what `map` makes of those of each.
pub fn map_documents<'a, T: Send>(
    source: &Source,
    documents: &[Document<'a>],
    map: impl Fn(&Document<'a>, Vec<Record>) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let read = |document: &Document<'a>| {
        let records = items(document).map_err(|error| explain(source, document, error))?;
        map(document, records.into_iter().map(|Complete(record)| record).collect())
    };
    let mut mapped = Vec::with_capacity(documents.len());
    for batch in documents.chunks(BATCH) {
        for result in parallel::map(batch, read) {
            mapped.push(result?);
        }
    }
    Ok(mapped)
}

/// What `keep` makes of each record of a YAML or JSON file, which must have at least one.
pub fn parse_with<T: Send>(source: &Source, keep: impl Fn(Record) -> T + Sync) -> Result<Vec<T>> {
    let keep_each = |_: &Document, records: Vec<Record>| Ok(Vec::from_iter(records.into_iter().map(&keep)));
    let kept: Vec<T> =
        map_documents(source, &yaml::documents(&source.text), keep_each)?.into_iter().flatten().collect();
    if kept.is_empty() {
        return Err(source.error(Line(1), "the file has no records; `opcycles sweep -o FILE` writes some"));
    }
    Ok(kept)
}

pub fn parse(source: &Source) -> Result<Vec<Record>> {
    parse_with(source, |record| record)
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

    #[test]
    fn what_yq_and_jq_write_is_read() {
        let records = samples::records();
        let each = |write: &dyn Fn(&Record) -> String| records.iter().map(write).collect::<String>();
        let list = yaml::document(&records).unwrap();
        for text in [
            each(&|record| serde_json::to_string(record).unwrap() + "\n"),
            each(&|record| serde_json::to_string_pretty(record).unwrap()),
            each(&|record| format!("[]\n{}", serde_json::to_string(&[record]).unwrap())),
            each(&|record| format!("---\n{}\n", serde_json::to_string(record).unwrap())),
            each(&|record| format!("%YAML 1.1\n{}...\n", yaml::document(record).unwrap())),
            serde_json::to_string(&records).unwrap().replace("\"schema\":", "schema: "),
            list.replace("---\n", "# all of them\n"),
            list.replace("schema: 1", "schema: !!int '1'").replace("bytes: '90'", "bytes: !!str 90"),
            list,
        ] {
            assert_eq!(parse(&Source::new("r", &text)).unwrap(), records, "{text}");
        }
    }

    #[test]
    fn any_name_survives_yaml() {
        let names = [
            "a\nb",
            "x: 1e5\ny",
            "- 2e3\n\n",
            "\n---\nseed: 1",
            " a\n b",
            "a\u{2028}b",
            "\u{85}",
            "\u{1b}[2J\r",
            "null",
            "a: |",
        ];
        for name in names {
            let warnings = vec![crate::record::WarningKind::Request.saying(name)];
            let record = Record { id: name.into(), form: name.into(), warnings, ..samples::records().remove(3) };
            assert_eq!(parse(&Source::new("r", yaml::document(&record).unwrap())).unwrap(), [record]);
        }
    }

    #[test]
    fn aliases_and_nesting_are_read_up_to_a_stated_limit() {
        let good = yaml::document(&samples::records()[0]).unwrap();
        let aliased = |anchor: &str, times| format!("{good}x: &a {anchor}\ny: [{}]\n", "*a,".repeat(times));
        assert_eq!(parse(&Source::new("r", aliased("[1, 2]", 100))).unwrap(), samples::records()[..1]);
        let (long_text, long_list) = ("x".repeat(100_000), format!("[{}]", "[],".repeat(1000)));
        for text in [aliased("1", 20_000), aliased(&long_text, 100), aliased(&long_list, 100)] {
            assert!(refusal(&text).contains("limit of 10000 aliases"), "{}", refusal(&text));
        }
        for endless in ["&a [*a]".into(), format!("{}{long_list}{}", "&a [".repeat(50), "]".repeat(50))] {
            assert!(refusal(&format!("{good}x: {endless}\n")).contains("limit of 10000 aliases"));
        }
        let stacked = format!("{good}x: &a {0}1{1}\ny: {0}*a{1}\n", "[".repeat(40), "]".repeat(40));
        assert!(refusal(&stacked).contains("limit of 64 levels"));
        let deep = ["[", "{a: ", "- "].map(|opening| opening.repeat(100_000));
        for text in deep.iter().map(|deep| format!("{good}x:\n  {deep}1\n")).chain([deep[0].clone()]) {
            assert!(refusal(&text).contains("limit of 64 levels"), "{}", refusal(&text));
        }
        assert!(refusal(&format!("{{\"schema\": 1, \"x\": {}", deep[0])).contains("limit"));
    }

    #[test]
    fn a_merge_key_adds_only_the_keys_that_a_map_lacks() {
        let good = yaml::document(&samples::records()[0]).unwrap();
        let merged = good.replacen("status: measured\n", "x: &a {status: measured, id: other}\n<<: [*a]\n", 1);
        assert_eq!(parse(&Source::new("r", merged)).unwrap(), samples::records()[..1]);
    }

    #[test]
    fn records_that_run_together_are_refused() {
        let good = yaml::document(&samples::records()[0]).unwrap();
        let (second, body) = (good.lines().count() + 1, good.trim_start_matches("---\n"));
        let twice = refusal(&format!("{good}{body}"));
        assert!(twice.starts_with(&format!("r.yaml:{second}: duplicate field `schema`")), "{twice}");
        assert!(refusal(&format!("{good}...\n{body}")).contains("must start with `---`"));
    }

    #[test]
    fn a_key_that_comes_twice_in_a_map_is_refused() {
        let good = yaml::document(&samples::records()[0]).unwrap();
        let twice = refusal(&format!("{good}conventions:\n  memory: a\n  memory: b\n"));
        assert!(twice.contains("conventions: a key comes twice"), "{twice}");
    }

    #[test]
    fn a_value_cannot_pass_for_the_place_of_its_error() {
        let text = "---\nschema: 1\nid: x\nstatus: x at line 9, column 1\n";
        assert!(refusal(text).starts_with("r.yaml:4: status"), "{}", refusal(text));
    }

    #[test]
    fn damage_deep_in_a_record_is_blamed_on_its_own_line() {
        let good = yaml::document(&samples::records()[0]).unwrap();
        for (right, wrong) in [("min: 3.0", "min: -3"), ("bytes: '90'", "bytes: 9z"), ("from: op1", "from: up")] {
            let line = good.lines().position(|line| line.ends_with(right)).unwrap() + 1;
            let refusal = refusal(&good.replacen(right, wrong, 1));
            assert!(refusal.starts_with(&format!("r.yaml:{line}: paths[")), "{line}: {refusal}");
        }
    }
}
