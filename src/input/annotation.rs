//! Comments that mean something: llvm-exegesis's, llvm-mca's, OSACA's and our own.

use iced_x86::Register;
use strum::{Display, EnumIter, EnumMessage, EnumString, IntoEnumIterator};

use super::view::{View, integer};
use crate::sys::memory::PAGE;
use crate::text::{counted, joined};
use crate::x86::register_named;

/// User addresses end here with four-level paging.
const ADDRESS_LIMIT: u64 = (1 << 47) - PAGE;

/// Each with the arguments that it must have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, EnumMessage, EnumString)]
enum Keyword {
    #[strum(serialize = "LLVM-EXEGESIS-DEFREG", message = "REGISTER HEX")]
    DefReg,
    #[strum(serialize = "LLVM-EXEGESIS-LIVEIN", message = "REGISTER")]
    LiveIn,
    #[strum(serialize = "LLVM-EXEGESIS-MEM-DEF", message = "NAME SIZE HEX")]
    MemDef,
    #[strum(serialize = "LLVM-EXEGESIS-MEM-MAP", message = "NAME ADDRESS")]
    MemMap,
    #[strum(serialize = "LLVM-EXEGESIS-SNIPPET-ADDRESS", message = "HEX")]
    SnippetAddress,
    #[strum(serialize = "LLVM-EXEGESIS-LOOP-REGISTER", message = "REGISTER")]
    LoopRegister,
    #[strum(serialize = "LLVM-MCA-BEGIN")]
    Begin,
    #[strum(serialize = "LLVM-MCA-END")]
    End,
    #[strum(serialize = "OSACA-BEGIN")]
    OsacaBegin,
    #[strum(serialize = "OSACA-END")]
    OsacaEnd,
    #[strum(serialize = "OPCYCLES-SET", message = "REGISTER:TYPE VALUE...")]
    Set,
    #[strum(serialize = "OPCYCLES-SETUP-BEGIN")]
    SetupBegin,
    #[strum(serialize = "OPCYCLES-SETUP-END")]
    SetupEnd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Register(Register),
    Flags,
    Direction,
    Mxcsr,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Annotation {
    /// With the value's bytes, lowest first.
    Define(Target, Vec<u8>),
    LiveIn(Target),
    Block {
        name: String,
        length: u64,
        pattern: Vec<u8>,
    },
    Map {
        name: String,
        address: u64,
    },
    Address(u64),
    LoopRegister(Register),
    /// With the bytes of the values, which repeat to fill the view.
    Set(View, Vec<u8>),
    /// An array in memory of its own, which starts so many bytes past a cache line. Only `--set` gives one.
    Array {
        register: Register,
        misalignment: u64,
        bytes: Vec<u8>,
    },
    Begin(String),
    End(String),
    SetupBegin,
    SetupEnd,
}

pub fn number(bytes: &[u8]) -> u64 {
    bytes.iter().take(8).rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

fn hex_bytes(text: &str) -> Result<Vec<u8>, String> {
    let digits = text.strip_prefix("0x").or(text.strip_prefix("0X")).unwrap_or(text);
    let bytes = hex::decode(format!("{}{digits}", "0".repeat(digits.len() % 2))).ok().filter(|bytes| !bytes.is_empty());
    Ok(bytes.ok_or_else(|| format!("`{text}` is not a hex number"))?.into_iter().rev().collect())
}

fn target(name: &str) -> Result<Target, String> {
    let is_usable = |found: &Register| !found.is_segment_register() || matches!(found, Register::FS | Register::GS);
    match name.to_uppercase().as_str() {
        "EFLAGS" | "RFLAGS" => Ok(Target::Flags),
        "DF" => Ok(Target::Direction),
        "MXCSR" => Ok(Target::Mxcsr),
        // LLVM has two names for each x87 register.
        upper => register_named(&upper.replace("FP", "ST"))
            .filter(is_usable)
            .map(Target::Register)
            .ok_or_else(|| format!("`{name}` is not a register; write RAX, XMM0, K1 or the like")),
    }
}

fn define(name: &str, value: &str) -> Result<Annotation, String> {
    let (target, mut bytes) = (target(name)?, hex_bytes(value)?);
    let (size, most) = match target {
        Target::Register(segment) if segment.is_segment_register() => (8, ADDRESS_LIMIT - 1),
        Target::Register(register) => (register.size(), u64::MAX),
        Target::Flags => (4, u64::MAX),
        Target::Direction => (1, 1),
        Target::Mxcsr => (2, u64::MAX),
    };
    if bytes.iter().skip(size).any(|&byte| byte != 0) || number(&bytes) > most {
        return Err(format!("`{value}` does not fit {name}"));
    }
    bytes.resize(size, 0);
    Ok(Annotation::Define(target, bytes))
}

fn page_address(text: &str, address: Option<u64>) -> Result<u64, String> {
    match address {
        Some(address @ PAGE..ADDRESS_LIMIT) if address % PAGE == 0 => Ok(address),
        Some(address @ PAGE..ADDRESS_LIMIT) => {
            Err(format!("`{text}` is not page-aligned; {} ({:#x}) is", address & !(PAGE - 1), address & !(PAGE - 1)))
        }
        _ => Err(format!("`{text}` is not an address that a program can map")),
    }
}

fn keyword(word: &str) -> Result<Option<Keyword>, String> {
    const MOST_SLIPS: usize = 2;
    let upper = word.to_uppercase();
    let distance = |keyword: Keyword| {
        let name = Some(keyword.to_string()).filter(|name| name.len().abs_diff(upper.chars().count()) <= MOST_SLIPS)?;
        Some((strsim::osa_distance(&upper, &name), keyword))
    };
    if upper.len() > 64 || !upper.contains(['-', '_']) {
        return Ok(None);
    }
    if let Ok(keyword) = upper.parse() {
        return Ok(Some(keyword));
    }
    match Keyword::iter().filter_map(distance).min_by_key(|(slips, _)| *slips) {
        Some((1..=MOST_SLIPS, nearest)) => Err(format!("`{word}` is not an annotation; did you mean {nearest}?")),
        _ if upper.starts_with("LLVM-EXEGESIS-") || word.starts_with("OPCYCLES-") => {
            Err(format!("`{word}` is not an annotation; these are: {}", joined(Keyword::iter(), ", ")))
        }
        _ => Ok(None),
    }
}

/// `None` for an ordinary comment.
pub fn parse(comment: &str) -> Result<Option<Annotation>, String> {
    let comment = comment.trim_start_matches(['#', '/', ' ', '\t']);
    let mut words =
        comment.split('#').next().unwrap_or_default().split([' ', '\t', ',']).filter(|word| !word.is_empty());
    let Some(keyword) = words.next().map(keyword).transpose()?.flatten() else { return Ok(None) };
    let unsigned = |text| integer(text).and_then(|number| u64::try_from(number).ok());
    Ok(Some(match (keyword, &words.collect::<Vec<_>>()[..]) {
        (Keyword::DefReg, [name, value]) => define(name, value)?,
        (Keyword::LiveIn, [name]) => Annotation::LiveIn(target(name)?),
        (Keyword::MemDef, [name, size, value]) => Annotation::Block {
            name: name.to_lowercase(),
            length: unsigned(size)
                .filter(|&size| size > 0)
                .ok_or_else(|| format!("`{size}` is not a size in bytes"))?,
            pattern: hex_bytes(value)?,
        },
        (Keyword::MemMap, [name, address]) => {
            Annotation::Map { name: name.to_lowercase(), address: page_address(address, unsigned(address))? }
        }
        (Keyword::SnippetAddress, [address]) => {
            let bytes = hex_bytes(address)?;
            let fits = bytes.iter().skip(8).all(|&byte| byte == 0);
            Annotation::Address(page_address(address, fits.then(|| number(&bytes)))?)
        }
        (Keyword::LoopRegister, [name]) => {
            let register =
                register_named(name).filter(|register| register.is_gpr() && register.full_register() != Register::RSP);
            Annotation::LoopRegister(
                register.ok_or_else(|| format!("`{name}` is not a general register that can count"))?.full_register(),
            )
        }
        (Keyword::Set, [view, values @ ..]) if !values.is_empty() => {
            let view: View = view.parse()?;
            let bytes = values.iter().map(|value| view.scalar.write(value)).collect::<Result<Vec<_>, _>>()?.concat();
            if bytes.len() > view.byte_count() {
                return Err(format!(
                    "{view} has room for {}, and a comma or a space starts another",
                    counted(view.byte_count() / view.scalar.size(), "value")
                ));
            }
            Annotation::Set(view, bytes)
        }
        (Keyword::Begin | Keyword::OsacaBegin, name) => Annotation::Begin(name.join(" ")),
        (Keyword::End | Keyword::OsacaEnd, name) => Annotation::End(name.join(" ")),
        (Keyword::SetupBegin, []) => Annotation::SetupBegin,
        (Keyword::SetupEnd, []) => Annotation::SetupEnd,
        _ => return Err(format!("write {keyword} {}", keyword.get_message().unwrap_or("with nothing after it"))),
    }))
}

/// The words of an `OPCYCLES-SET`, without the keyword.
pub fn parse_set(words: &str) -> Result<Annotation, String> {
    let parsed = parse(&format!("{} {words}", Keyword::Set));
    parsed.map_err(|why| why.replace(&format!("{} ", Keyword::Set), ""))?.ok_or_else(String::new)
}
