//! Names for forms that print alike.

use std::collections::HashMap;

use crate::catalog::Form;
use crate::record::Record;
use crate::sorted::SortedSet;
use crate::text::one_line;

/// Each record's printed form. Where others print alike, the shortest tag that tells them apart.
pub fn labels(records: &[&Record]) -> Vec<String> {
    let tags: [fn(&str) -> String; 3] = [
        |id| if id.starts_with("EVEX") { " (EVEX)" } else { "" }.into(),
        |id| Form::with_id(id).map(|form| format!(" ({:02X})", form.code.op_code().op_code())).unwrap_or_default(),
        |id| format!(" ({})", id.split('.').next().unwrap_or(id)),
    ];
    let mut ids: HashMap<&str, SortedSet<&str>> = HashMap::new();
    records.iter().for_each(|record| _ = ids.entry(&record.form).or_default().insert(&record.id));
    let label = |record: &&Record| {
        let alike = &ids[&*record.form];
        let tells_apart =
            |tag: &&fn(&str) -> String| alike.iter().map(|id| tag(id)).collect::<SortedSet<_>>().len() == alike.len();
        let tag = tags.iter().filter(|_| alike.len() > 1).find(tells_apart).map(|tag| tag(&record.id));
        let typed = record.typed.as_ref().map(|typed| format!(" ({})", one_line(typed)));
        format!("{}{}{}", one_line(&record.form), tag.unwrap_or_default(), typed.unwrap_or_default())
    };
    records.iter().map(label).collect()
}
